package agent

import (
	"errors"
	"io"
	"os"
	"slices"
	"syscall"

	"github.com/ferrymq/ferry/node/disk"
)

const sectorBytes = 512

// An overwrite is what it takes to undo a write or a change of size.
type overwrite struct {
	offset     int64
	before     []byte // Zeros where the file did not reach.
	sizeBefore int64
	resized    bool
}

type file struct {
	disk.File
	disk  *Disk
	inode *inode
}

func (f *file) path() string {
	f.disk.mu.Lock()
	defer f.disk.mu.Unlock()
	return f.inode.path()
}

// write runs a call that changes some bytes, and the file's size. The plan says which, and to what, given the size now.
func (f *file) write(op string, plan func(size int64) (from, to, newSize int64), do func() error) error {
	return f.disk.change(op, f.path(), func() error {
		size, err := f.Size()
		if err != nil {
			return err
		}
		from, to, newSize := plan(size)
		if f.disk.orders.Full && newSize > size {
			return syscall.ENOSPC
		}
		undo := overwrite{from, make([]byte, to-from), size, newSize != size}
		if _, err := f.ReadAt(undo.before, from); err != nil && !errors.Is(err, io.EOF) {
			return err
		}
		f.inode.overwrites = append(f.inode.overwrites, undo)
		return do()
	})
}

func (f *file) WriteAt(data []byte, offset int64) (n int, err error) {
	end := offset + int64(len(data))
	err = f.write("write", func(size int64) (_, _, _ int64) { return offset, end, max(size, end) }, func() (err error) {
		n, err = f.File.WriteAt(data, offset)
		return err
	})
	return n, err
}

func (f *file) Allocate(to int64) error {
	return f.write("allocate", func(size int64) (_, _, _ int64) { return 0, 0, max(size, to) }, func() error { return f.File.Allocate(to) })
}

func (f *file) Truncate(to int64) error {
	return f.write("truncate", func(size int64) (_, _, _ int64) { return to, max(size, to), to }, func() error { return f.File.Truncate(to) })
}

func (f *file) Sync() error { return f.disk.sync(f.inode, f.path(), f.inode.beginSync, f.File.Sync) }

// An appender's bytes can be undone until Append returns, as a write's can until its sync. Those of other writes stay so.
type appender struct {
	inner  disk.Appender
	file   *file
	offset int64
}

func (a *appender) Append(parts ...[]byte) error {
	from, f := a.offset, a.file
	for _, part := range parts {
		a.offset += int64(len(part))
	}
	plan := func(size int64) (_, _, _ int64) { return from, a.offset, max(size, a.offset) }
	var settle func()
	if err := f.write("write", plan, func() error {
		settle = f.inode.beginSyncOfLast()
		return a.inner.Append(parts...)
	}); err != nil {
		return err
	}
	return f.disk.sync(f.inode, f.path(), func() func() { return settle }, func() error { return nil })
}

// beginSyncOfLast is beginSync for a file's last write alone.
func (n *inode) beginSyncOfLast() (settle func()) {
	last := n.synced + len(n.overwrites) - 1
	return func() {
		if last >= n.synced {
			n.overwrites[last-n.synced] = overwrite{}
		}
	}
}

func (a *appender) Close() error { return errors.Join(a.inner.Close(), a.file.Close()) }

// undoWrites decides each unsynced sector by itself, so writes are dropped, torn and reordered.
func (n *inode) undoWrites(survives func() bool) (lostSectors int) {
	if len(n.overwrites) == 0 || !exists(n.path()) {
		return 0
	}
	f := must(os.OpenFile(n.path(), os.O_RDWR, 0))
	size, sizeDecided := must(f.Stat()).Size(), false
	for _, w := range slices.Backward(n.overwrites) {
		for offset, rest := w.offset, w.before; len(rest) > 0; {
			part := rest[:min(int64(len(rest)), sectorBytes-offset%sectorBytes)]
			if !survives() {
				must(f.WriteAt(part, offset))
				lostSectors++
			}
			offset, rest = offset+int64(len(part)), rest[len(part):]
		}
		if w.resized && !sizeDecided {
			if sizeDecided = survives(); !sizeDecided {
				size = w.sizeBefore
			}
		}
	}
	check(errors.Join(f.Truncate(size), f.Close()))
	n.synced += len(n.overwrites)
	n.overwrites = nil
	return lostSectors
}

// check stops the node if the agent's own work fails, which would make the fault another than was meant.
func check(err error) {
	if err != nil {
		panic("agent: " + err.Error())
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
