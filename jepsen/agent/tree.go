package agent

import (
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A tree mirrors a data folder, with what is not synced yet. Whatever is removed waits in a trash folder until that is.
type tree struct {
	folder      string
	root, trash *inode
	trashed     int
}

// An inode is a folder if it has names, and otherwise a file.
type inode struct {
	parent *inode
	name   string // The whole path, if there is no parent.

	names, syncedNames map[string]*inode
	// One of these has what is not synced, and synced counts those that came before.
	renames    []rename
	overwrites []overwrite
	synced     int
}

// A rename also stands for a creation, with nothing in from, and for a removal, with nothing in to.
type rename struct {
	from, to      string
	node, removed *inode
}

func (r rename) apply(names map[string]*inode) {
	if r.from != "" && names[r.from] != r.node {
		return // It needs an earlier change that was lost.
	}
	if delete(names, r.from); r.to != "" {
		names[r.to] = r.node
	}
}

func newFolder() *inode { return &inode{names: map[string]*inode{}, syncedNames: map[string]*inode{}} }

func scan(folder string) *tree {
	t := &tree{folder: folder, root: newFolder(), trash: &inode{name: folder + ".trash"}}
	t.root.name = folder
	check(errors.Join(os.MkdirAll(folder, 0o700), os.RemoveAll(t.trash.name), os.Mkdir(t.trash.name, 0o700)))
	check(filepath.WalkDir(folder, func(path string, _ fs.DirEntry, err error) error {
		if !errors.Is(err, fs.ErrNotExist) {
			t.adopt(path)
		}
		return nil
	}))
	return t
}

func (n *inode) path() string {
	if n.parent == nil {
		return n.name
	}
	return filepath.Join(n.parent.path(), n.name)
}

// find returns nil for a path that the tree does not have.
func (t *tree) find(path string) *inode {
	n := t.root
	inside, _ := filepath.Rel(t.folder, path)
	for name := range strings.SplitSeq(inside, string(filepath.Separator)) {
		if n != nil && name != "." {
			n = n.names[name]
		}
	}
	return n
}

// adopt is find for something that exists. If it was not made through the tree, it counts as synced.
func (t *tree) adopt(path string) *inode {
	n := t.find(path)
	if n == nil {
		n = &inode{}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			n = newFolder()
		}
		n.parent, n.name = t.adopt(filepath.Dir(path)), filepath.Base(path)
		n.parent.names[n.name], n.parent.syncedNames[n.name] = n, n
	}
	return n
}

func (n *inode) note(r rename) {
	r.apply(n.names)
	n.renames = append(n.renames, r)
}

func (t *tree) add(path string, n *inode) *inode {
	n.parent, n.name = t.adopt(filepath.Dir(path)), filepath.Base(path)
	n.parent.note(rename{to: n.name, node: n})
	return n
}

func (t *tree) addFolders(path string) {
	if t.find(path) == nil && strings.HasPrefix(path, t.folder) {
		t.addFolders(filepath.Dir(path))
		t.add(path, newFolder())
	}
}

func (n *inode) move(parent *inode, name string) error {
	if err := os.Rename(n.path(), filepath.Join(parent.path(), name)); err != nil {
		return err
	}
	n.parent, n.name = parent, name
	return nil
}

// discard moves n to the trash. It may be missing, since damage deletes files behind the node's back.
func (t *tree) discard(n *inode) {
	t.trashed++
	name := strconv.Itoa(t.trashed)
	if err := n.move(t.trash, name); errors.Is(err, fs.ErrNotExist) {
		n.parent, n.name = t.trash, name
	} else {
		check(err)
	}
}

func (t *tree) rename(from, to string) error {
	if _, err := os.Stat(from); err != nil {
		return err
	}
	n := t.adopt(from)
	r := rename{from: n.name, to: filepath.Base(to), node: n, removed: t.find(to)}
	if r.removed != nil && r.removed.names == nil {
		t.discard(r.removed)
	}
	if err := n.move(n.parent, r.to); err != nil {
		return err
	}
	n.parent.note(r)
	return nil
}

// remove empties a folder one name at a time, as the system does.
func (t *tree) remove(path string) error {
	n := t.find(path)
	if n == nil {
		return os.RemoveAll(path)
	}
	for _, name := range slices.Sorted(maps.Keys(n.names)) {
		if err := t.remove(filepath.Join(path, name)); err != nil {
			return err
		}
	}
	n.parent.note(rename{from: n.name, node: n, removed: n})
	t.discard(n)
	return nil
}

// beginSync returns the function that makes durable all that n has now.
func (n *inode) beginSync() (settle func()) {
	end := n.synced + len(n.renames) + len(n.overwrites)
	return func() {
		count := max(0, end-n.synced)
		if n.synced += count; n.names == nil {
			n.overwrites = slices.Delete(n.overwrites, 0, count)
			return
		}
		for _, r := range n.renames[:count] {
			if r.apply(n.syncedNames); r.removed != nil {
				r.removed.purge()
			}
		}
		n.renames = slices.Delete(n.renames, 0, count)
	}
}

// purge deletes for good what is in the trash, with all that was removed from it.
func (n *inode) purge() {
	for _, r := range n.renames {
		if r.removed != nil {
			r.removed.purge()
		}
	}
	check(os.RemoveAll(n.path()))
}

// losePower leaves on the disk what is synced, and whatever else survives.
func (t *tree) losePower(survives func() bool) (lostSectors int) { return t.undo(t.root, survives) }

func (t *tree) undo(n *inode, survives func() bool) (lostSectors int) {
	lostSectors = n.undoWrites(survives)
	names := maps.Clone(n.syncedNames)
	for _, r := range n.renames {
		if survives() {
			r.apply(names)
		}
	}
	for name, child := range n.names {
		if names[name] != child {
			t.discard(child)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if child := names[name]; exists(child.path()) {
			if child.parent != n {
				check(child.move(n, name))
			}
			lostSectors += t.undo(child, survives)
		}
	}
	return lostSectors
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}
