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

func deleteWhere[T any](tree *btree.BTreeG[T], doomed func(T) bool) {
	for _, item := range items(tree) {
		if doomed(item) {
			tree.Delete(item)
		}
	}
}
