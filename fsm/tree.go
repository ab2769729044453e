package fsm

import "github.com/google/btree"

// treeDegree is the branching of the B-trees, which are used because a snapshot clones one in constant time.
const treeDegree = 32

// items returns a tree's items in order. A nil tree has none.
func items[T any](tree *btree.BTreeG[T]) []T {
	if tree == nil {
		return nil
	}
	all := make([]T, 0, tree.Len())
	tree.Ascend(func(item T) bool {
		all = append(all, item)
		return true
	})
	return all
}

// deleteWhere looks no further once it has found count items.
func deleteWhere[T any](tree *btree.BTreeG[T], count uint64, doomed func(T) bool) {
	var found []T
	tree.Ascend(func(item T) bool {
		if doomed(item) {
			found = append(found, item)
		}
		return uint64(len(found)) < count
	})
	for _, item := range found {
		tree.Delete(item)
	}
}
