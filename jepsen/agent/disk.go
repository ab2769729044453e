package agent

import (
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"regexp"
	"sync"
	"syscall"
	"time"

	"github.com/ferrymq/ferry/node/disk"
)

// DiskOrders are what is wrong with a disk.
type DiskOrders struct {
	Fault    Fault // That of the next three.
	Full     bool  // No file can be made or grow.
	FailSync bool  // A sync fails, and as on Linux, its writes are gone.
	HangSync bool
	Crash    *Crash
}

// A Crash ends the process: at once, or just before a chosen call to the disk.
type Crash struct {
	Fault Fault
	// These are patterns for a call, such as "rename messages/log". Calls that fit At count from the first that fits After.
	At, After string
	Skip      int // How many of them succeed first.
	// PowerLoss keeps each unsynced sector, change of size and change to a folder only with the chance Survival.
	PowerLoss bool
	Survival  float64
	Seed      uint64
}

// brownout is how long syncs hang before a sudden loss of power, so that it finds writes under way.
const brownout = 30 * time.Millisecond

// A Disk is a disk.FS that remembers how to undo what has not been synced.
type Disk struct {
	disk.FS
	witness *witness
	die     func()

	mu      sync.Mutex // Held during every change, and for good after a crash.
	changed sync.Cond
	orders  DiskOrders
	trap    *trap
	dimming bool
	tree    *tree
}

// A trap is a Crash that waits for its call.
type trap struct {
	at, after *regexp.Regexp
	armed     bool
	skip      int
}

func (t *trap) springs(call string) bool {
	if t.armed = t.armed || t.after.MatchString(call); t.armed && t.at.MatchString(call) {
		t.skip--
	}
	return t.skip < 0
}

func newDisk(w *witness, die func()) *Disk {
	d := &Disk{witness: w, die: die}
	d.changed.L = &d.mu
	return d
}

// Wrap puts the Disk in front of a file system. What is in the data folder by then counts as synced.
func (d *Disk) Wrap(files disk.FS, folder string) disk.FS {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.FS, d.tree = files, scan(folder)
	return d
}

func (d *Disk) obey(orders DiskOrders) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.changed.Broadcast()
	before, crash := d.orders.Crash, orders.Crash
	d.orders = orders
	switch {
	case crash == nil:
		d.trap = nil
	case before != nil && *before == *crash:
	case crash.At != "":
		d.trap = &trap{at: regexp.MustCompile(crash.At), after: regexp.MustCompile(crash.After), skip: crash.Skip}
	default:
		d.trap, d.dimming = nil, true
		time.AfterFunc(brownout, func() {
			d.mu.Lock()
			d.crash(*crash, "")
		})
	}
}

// crash needs the lock, and does not return.
func (d *Disk) crash(c Crash, where string) {
	b := Bite{Fault: c.Fault, What: "the process is killed" + where}
	if c.PowerLoss && d.tree != nil {
		random := rand.New(rand.NewPCG(c.Seed, 0))
		var lost, all int
		b.Sectors = d.tree.losePower(func() bool {
			survives := random.Float64() < c.Survival
			if all++; !survives {
				lost++
			}
			return survives
		})
		b.What = fmt.Sprintf("the power fails%s, with the loss of %d of %d unsynced sectors and changes", where, lost, all)
	}
	d.witness.bite(b)
	d.die()
}

// change runs a call that writes to the disk, with the lock held, unless the orders stop it.
func (d *Disk) change(op, path string, do func() error) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	inside, _ := filepath.Rel(d.tree.folder, path)
	call := op + " " + inside
	if d.trap != nil && d.trap.springs(call) {
		d.crash(*d.orders.Crash, " before "+call)
	}
	err := do()
	if errno, injected := err.(syscall.Errno); injected { //nolint:errorlint // The system's own errors come wrapped.
		d.witness.say("%s fails: %v", call, errno)
		d.witness.biteOnce(d.orders.Fault, "a call is refused")
		return &fs.PathError{Op: op, Path: path, Err: errno}
	}
	return err
}

// sync makes durable what begin picks of n when the call begins.
func (d *Disk) sync(n *inode, path string, begin func() (settle func()), flush func() error) error {
	var settle func()
	if err := d.change("sync", path, func() error {
		if d.orders.FailSync {
			d.witness.bite(Bite{d.orders.Fault, n.undoWrites(func() bool { return false }), "a sync drops its writes"})
			return syscall.EIO
		}
		settle = begin()
		return nil
	}); err != nil {
		return err
	}
	if err := flush(); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for d.orders.HangSync || d.dimming {
		if d.orders.HangSync {
			d.witness.biteOnce(d.orders.Fault, "a sync hangs")
		}
		d.changed.Wait()
	}
	settle()
	return nil
}

// Create implements disk.FS.
func (d *Disk) Create(path string) (opened disk.File, err error) {
	err = d.change("create", path, func() error {
		if d.orders.Full {
			return syscall.ENOSPC
		}
		f, err := d.FS.Create(path)
		if err == nil {
			opened = &file{f, d, d.tree.add(path, &inode{})}
		}
		return err
	})
	return opened, err
}

// Open implements disk.FS.
func (d *Disk) Open(path string) (disk.File, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	f, err := d.FS.Open(path)
	if err != nil {
		return nil, err
	}
	return &file{f, d, d.tree.adopt(path)}, nil
}

// Append implements disk.FS.
func (d *Disk) Append(path string, offset int64, caching disk.Caching) (disk.Appender, error) {
	f, err := d.Open(path)
	if err != nil {
		return nil, err
	}
	inner, err := d.FS.Append(path, offset, caching)
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return &appender{inner, f.(*file), offset}, nil
}

// MakeFolder implements disk.FS.
func (d *Disk) MakeFolder(path string) error {
	return d.change("mkdir", path, func() error {
		err := d.FS.MakeFolder(path)
		if err == nil {
			d.tree.addFolders(path)
		}
		return err
	})
}

// Rename implements disk.FS.
func (d *Disk) Rename(from, to string) error {
	return d.change("rename", to, func() error { return d.tree.rename(from, to) })
}

// Remove implements disk.FS.
func (d *Disk) Remove(path string) error {
	return d.change("remove", path, func() error { return d.tree.remove(path) })
}

// SyncFolder implements disk.FS.
func (d *Disk) SyncFolder(path string) error {
	d.mu.Lock()
	n := d.tree.find(path)
	d.mu.Unlock()
	if n == nil {
		return d.FS.SyncFolder(path)
	}
	return d.sync(n, path, n.beginSync, func() error { return d.FS.SyncFolder(path) })
}

// Space implements disk.FS.
func (d *Disk) Space(folder string) (free, total int64, err error) {
	free, total, err = d.FS.Space(folder)
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.orders.Full {
		free = 0
	}
	return free, total, err
}
