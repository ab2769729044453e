// Package folder is a node's data folder: who the node is, and Raft's term and vote.
package folder

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gofrs/flock"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/disk"
)

// Format is the version of the folder's layout and of its Record.
const Format = 1

// lockWait lets a process that has just been killed finish dying.
const lockWait = time.Second

// A Record is what a node remembers about itself.
type Record struct {
	Format int
	// ID is the node's name and a random suffix, so that a wiped node is never mistaken for its former self.
	ID fsm.NodeID
	// Epoch is raised for each session, and each start.
	Epoch uint64
	// Cluster is empty until the node has founded or joined one.
	Cluster string
	// Founders is set from when this node chose the cluster's id until it has written the first log entry.
	Founders []fsm.NodeID
	// HasLog says that the node has stored entries, so that losing them is noticed.
	HasLog bool
	// Peers is where other nodes were last seen, since gossip forgets the dead.
	Peers   map[fsm.NodeID]Addresses
	History History
	// Term and Vote are Raft's.
	Term uint64
	Vote Vote
	// Abstains is set from when the node drops damaged entries, which it may have acknowledged, until it has caught up.
	Abstains bool
	// Restoring is set while the folder is filled from a backup, and Restored from then on.
	Restoring, Restored bool
}

// History is what has been decided about a cluster for good. Nodes tell each other, so that one which was away learns it without the log.
type History struct {
	Version fsm.Version  // A program that does not support it may not run.
	Removed []fsm.NodeID // Sorted.
	Former  []string     // The clusters from which this one was recovered, sorted.
}

// Addresses are where a node listens for its peers.
type Addresses struct{ Link, Gossip string }

// A Folder is an open data folder. No other process can open it meanwhile.
type Folder struct {
	files disk.FS
	dir   string
	lock  *flock.Flock

	updating sync.Mutex
	record   atomic.Pointer[Record] // Reading takes no lock, so that a slow disk delays neither gossip nor the link.
}

// Open opens or creates a data folder. An empty name takes the folder's own, or fallback for a new folder.
func Open(files disk.FS, dir, name, fallback string) (*Folder, error) {
	if err := files.MakeFolder(dir); err != nil {
		return nil, fmt.Errorf("create the data folder: %w; give --data a folder that this user can write", err)
	}
	f := &Folder{files: files, dir: dir, lock: flock.New(filepath.Join(dir, "lock"))}
	f.record.Store(&Record{})
	waiting, cancel := context.WithTimeout(context.Background(), lockWait)
	defer cancel()
	if _, err := f.lock.TryLockContext(waiting, lockWait/50); errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("data folder %s is in use by another process; stop that one, or give --data another folder", dir)
	} else if err != nil {
		return nil, fmt.Errorf("open data folder %s: %w; give --data a folder that this user can write", dir, err)
	}
	if err := f.load(name, fallback); err != nil {
		return nil, errors.Join(fmt.Errorf("data folder %s: %w", dir, err), f.Close())
	}
	return f, nil
}

func (f *Folder) load(name, fallback string) error {
	record, err := f.readRecord()
	if errors.Is(err, errNoRecord) {
		return f.create(cmp.Or(name, fallback))
	} else if err != nil {
		return err
	}
	if record.Restoring {
		return errors.New("its restore was interrupted; empty the folder, and run `ferry restore` again")
	}
	if own := Name(record.ID); name != "" && name != own {
		return fmt.Errorf("it belongs to node %q, not %q; use --name %s, or give --data another folder", own, name, own)
	}
	f.record.Store(&record)
	return nil
}

// Remedy is what to do about a data folder that is beyond repair.
const Remedy = "if a majority of the nodes is healthy, move this data folder away and start the node again, and it will copy from them"

func (f *Folder) create(name string) error {
	if _, err := f.files.List(f.MessagesDir()); !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("it has messages, but %w; %s", errNoRecord, Remedy)
	}
	if near := f.findNeighbour(); near != "" {
		return fmt.Errorf("it has no node's data, but %s has; give --data that folder, or for a new node one that is neither in it nor around it", near)
	}
	id := fsm.NodeID(name + "/" + strings.ToLower(rand.Text()[:12]))
	if err := f.Update(func(r *Record) { *r = Record{Format: Format, ID: id} }); err != nil {
		return err
	}
	return errors.Join(f.files.SyncFolder(f.dir), f.files.SyncFolder(filepath.Join(f.dir, "..")))
}

// findNeighbour returns a data folder just above or below this one. A path that is one level out would found an empty cluster.
func (f *Folder) findNeighbour() string {
	near := []string{filepath.Join(f.dir, "..")}
	inside, _ := f.files.List(f.dir) // What cannot be read is not this user's node.
	for _, entry := range inside {
		near = append(near, filepath.Join(f.dir, entry.Name))
	}
	for _, dir := range near {
		if record, err := f.files.Open(filepath.Join(dir, recordFiles[0])); err == nil {
			_ = record.Close()
			return dir
		}
	}
	return ""
}

// Name returns the name in a node's id.
func Name(id fsm.NodeID) string {
	name, _, _ := strings.Cut(string(id), "/")
	return name
}

// Files returns the file system that the folder is on.
func (f *Folder) Files() disk.FS { return f.files }

// Dir returns the folder's path.
func (f *Folder) Dir() string { return f.dir }

// MessagesDir returns where the log is kept.
func (f *Folder) MessagesDir() string { return MessagesDir(f.dir) }

// MessagesDir returns where the log of the data folder at a path is kept.
func MessagesDir(dir string) string { return filepath.Join(dir, "messages") }

// SnapshotsDir returns where the snapshot is kept.
func (f *Folder) SnapshotsDir() string { return filepath.Join(f.dir, "snapshots") }

// Record returns the record, whose map and slice must not be changed.
func (f *Folder) Record() Record { return *f.record.Load() }

// Update changes the record, and returns once that is durable. The change must replace a map or slice, not edit it.
func (f *Folder) Update(change func(*Record)) error {
	f.updating.Lock()
	defer f.updating.Unlock()
	if !f.lock.Locked() {
		return fs.ErrClosed
	}
	changed := f.Record()
	change(&changed)
	if err := f.writeCopies(encodeRecord(changed), recordFiles[:]...); err != nil {
		return fmt.Errorf("%w; check the disk and its free space, then restart the node", err)
	}
	f.record.Store(&changed)
	return nil
}

// NextEpoch returns a number above any that it has returned before, whatever crashes came between.
func (f *Folder) NextEpoch() (epoch uint64, err error) {
	err = f.Update(func(r *Record) {
		r.Epoch++
		epoch = r.Epoch
	})
	return epoch, err
}

// Close releases the folder.
func (f *Folder) Close() error { return f.lock.Close() }
