package disktest

import (
	"maps"
	"math/rand/v2"
	"slices"
)

const sectorBytes = 512

// Crash returns what could be on the disk after a loss of power now. It leaves f as it is.
// Each unsynced sector, change of size and change to a folder survives or not, whatever became of earlier ones.
func (f *FS) Crash(random *rand.Rand) *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	chance := []float64{0, 0.5, 0.5, 0.9, 1}[random.IntN(5)]
	return &FS{root: f.root.crash(func() bool { return random.Float64() < chance })}
}

func (n *node) crash(survives func() bool) *node {
	if n.names == nil {
		data := slices.Clone(n.syncedData)
		for _, w := range n.writes {
			for _, sector := range w.sectors() {
				if survives() {
					data = sector.apply(data)
				}
			}
		}
		return &node{data: data, syncedData: slices.Clone(data)}
	}
	names := maps.Clone(n.syncedNames)
	for _, r := range n.renames {
		if survives() {
			r.apply(names)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		names[name] = names[name].crash(survives)
	}
	return &node{names: names, syncedNames: maps.Clone(names)}
}

// sectors splits a write into the parts that reach the disk whole.
func (w write) sectors() (parts []write) {
	if w.resizes {
		return []write{w}
	}
	for offset, rest := w.offset, w.data; len(rest) > 0; {
		size := min(len(rest), sectorBytes-offset%sectorBytes)
		parts = append(parts, write{offset: offset, data: rest[:size]})
		offset, rest = offset+size, rest[size:]
	}
	return parts
}

// Clone returns what a new process would find if this one were killed now: everything, but no more of it synced.
func (f *FS) Clone() *FS {
	f.mu.Lock()
	defer f.mu.Unlock()
	return &FS{root: f.root.clone(map[*node]*node{})}
}

func (n *node) clone(clones map[*node]*node) *node {
	if clones[n] != nil {
		return clones[n]
	}
	c := &node{
		names: maps.Clone(n.names), syncedNames: maps.Clone(n.syncedNames), renames: slices.Clone(n.renames),
		data: slices.Clone(n.data), syncedData: slices.Clone(n.syncedData), writes: slices.Clone(n.writes),
	}
	clones[n] = c
	for _, names := range []map[string]*node{c.names, c.syncedNames} {
		for name, child := range names {
			names[name] = child.clone(clones)
		}
	}
	for i, r := range c.renames {
		c.renames[i].node = r.node.clone(clones)
	}
	return c
}
