// Package disktest is a file system in memory that can lose power and fail calls.
package disktest

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/ferrymq/ferry/node/disk"
)

// An Op is a kind of call.
type Op string

// The calls that a Hook sees.
const (
	Create     Op = "create"
	Open       Op = "open"
	Read       Op = "read"
	Write      Op = "write"
	Resize     Op = "resize"
	Sync       Op = "sync"
	MakeFolder Op = "make folder"
	Rename     Op = "rename"
	Remove     Op = "remove"
	SyncFolder Op = "sync folder"
)

// A Hook runs before a call, which fails with any error that it returns. It may block, or call Crash or Clone.
type Hook func(op Op, path string) error

// An FS is a disk.FS that tracks what has not been synced. Its paths all start at one root.
type FS struct {
	mu        sync.Mutex
	root      *node
	hook      Hook
	openFiles int
}

var _ disk.FS = (*FS)(nil)

// A node is a folder if it has names, and otherwise a file.
type node struct {
	names, syncedNames map[string]*node
	renames            []rename // Since the last sync.

	data, syncedData []byte
	writes           []write // Since the last sync.
}

// A rename also stands for a creation, with nothing in from, and for a removal, with nothing in to.
type rename struct {
	from, to string
	node     *node
}

func (r rename) apply(names map[string]*node) {
	if names[r.from] == r.node {
		delete(names, r.from)
	}
	if r.to != "" {
		names[r.to] = r.node
	}
}

func (n *node) rename(r rename) {
	r.apply(n.names)
	n.renames = append(n.renames, r)
}

func newFolder() *node { return &node{names: map[string]*node{}, syncedNames: map[string]*node{}} }

// New returns an empty file system.
func New() *FS { return &FS{root: newFolder()} }

// SetHook replaces the hook. Nil removes it.
func (f *FS) SetHook(hook Hook) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.hook = hook
}

// OpenFiles returns how many files are open.
func (f *FS) OpenFiles() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.openFiles
}

// do runs the hook, and then call with the lock held.
func (f *FS) do(op Op, path string, call func() error) (err error) {
	f.mu.Lock()
	hook := f.hook
	f.mu.Unlock()
	if hook != nil {
		err = hook(op, path)
	}
	if err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		err = call()
	}
	if err != nil {
		return &fs.PathError{Op: string(op), Path: path, Err: err}
	}
	return nil
}

func split(path string) []string {
	return strings.FieldsFunc(filepath.ToSlash(path), func(r rune) bool { return r == '/' })
}

// find returns nil if there is nothing at path.
func (f *FS) find(path string) *node {
	n := f.root
	for _, name := range split(path) {
		if n != nil && name != "." {
			n = n.names[name]
		}
	}
	return n
}

// Create implements disk.FS.
func (f *FS) Create(path string) (opened disk.File, err error) {
	err = f.do(Create, path, func() error {
		folder := f.find(filepath.Dir(path))
		if folder == nil {
			return fs.ErrNotExist
		}
		if f.find(path) != nil {
			return fs.ErrExist
		}
		folder.rename(rename{to: filepath.Base(path), node: &node{}})
		opened = f.open(path)
		return nil
	})
	return opened, err
}

// Open implements disk.FS.
func (f *FS) Open(path string) (opened disk.File, err error) {
	err = f.do(Open, path, func() error {
		if f.find(path) == nil {
			return fs.ErrNotExist
		}
		opened = f.open(path)
		return nil
	})
	return opened, err
}

// Append implements disk.FS.
func (f *FS) Append(path string, offset int64, _ disk.Caching) (disk.Appender, error) {
	opened, err := f.Open(path)
	if err != nil {
		return nil, err
	}
	return &appender{opened.(*file), int(offset)}, nil
}

// MakeFolder implements disk.FS.
func (f *FS) MakeFolder(path string) error {
	return f.do(MakeFolder, path, func() error {
		folder := f.root
		for _, name := range split(path) {
			if folder.names[name] == nil {
				folder.rename(rename{to: name, node: newFolder()})
			}
			folder = folder.names[name]
		}
		return nil
	})
}

// List implements disk.FS.
func (f *FS) List(path string) ([]disk.Entry, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	folder := f.find(path)
	if folder == nil {
		return nil, &fs.PathError{Op: "list", Path: path, Err: fs.ErrNotExist}
	}
	var entries []disk.Entry
	for _, name := range slices.Sorted(maps.Keys(folder.names)) {
		entries = append(entries, disk.Entry{Name: name, Size: int64(len(folder.names[name].data))})
	}
	return entries, nil
}

// Rename implements disk.FS. It never replaces what is at to.
func (f *FS) Rename(from, to string) error {
	return f.do(Rename, from, func() error {
		switch {
		case filepath.Dir(from) != filepath.Dir(to):
			return fs.ErrInvalid
		case f.find(from) == nil:
			return fs.ErrNotExist
		case f.find(to) != nil:
			return fs.ErrExist
		}
		f.find(filepath.Dir(from)).rename(rename{filepath.Base(from), filepath.Base(to), f.find(from)})
		return nil
	})
}

// Remove implements disk.FS. Like the real one, it empties a folder one name at a time.
func (f *FS) Remove(path string) error {
	entries, _ := f.List(path)
	for _, entry := range entries {
		if err := f.Remove(filepath.Join(path, entry.Name)); err != nil {
			return err
		}
	}
	return f.do(Remove, path, func() error {
		if n := f.find(path); n != nil {
			f.find(filepath.Dir(path)).rename(rename{from: filepath.Base(path), node: n})
		}
		return nil
	})
}

// SyncFolder implements disk.FS.
func (f *FS) SyncFolder(path string) error {
	return f.do(SyncFolder, path, func() error {
		folder := f.find(path)
		if folder == nil {
			return fs.ErrNotExist
		}
		folder.syncedNames, folder.renames = maps.Clone(folder.names), nil
		return nil
	})
}

// Space implements disk.FS. The disk never fills.
func (*FS) Space(string) (free, total int64, err error) { return 1 << 40, 1 << 40, nil }
