package fsm

import (
	"iter"

	"github.com/google/btree"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

const (
	treeDegree = 32
	// spareNodes is few, since every queue may have trees.
	spareNodes = 2
)

type ordered[T any] interface{ before(T) bool }

// A tree is a sorted set that a snapshot clones in constant time. It takes no memory until it is first used.
type tree[T ordered[T]] struct{ nodes *btree.BTreeG[T] }

func (t *tree[T]) len() int {
	if t.nodes == nil {
		return 0
	}
	return t.nodes.Len()
}

func (t *tree[T]) add(value T) {
	if t.nodes == nil {
		t.nodes = btree.NewWithFreeListG(treeDegree, T.before, btree.NewFreeListG[T](spareNodes))
	}
	t.nodes.ReplaceOrInsert(value)
}

func (t *tree[T]) first() (first T, found bool) {
	if t.nodes == nil {
		return first, false
	}
	return t.nodes.Min()
}

func (t *tree[T]) get(like T) (value T, found bool) {
	if t.nodes == nil {
		return value, false
	}
	return t.nodes.Get(like)
}

func (t *tree[T]) remove(like T) (removed T, found bool) {
	if t.nodes == nil {
		return removed, false
	}
	return t.nodes.Delete(like)
}

// from yields the values that are not before start. The tree must not change meanwhile.
func (t *tree[T]) from(start T) iter.Seq[T] {
	return func(yield func(T) bool) {
		if t.nodes != nil {
			t.nodes.AscendGreaterOrEqual(start, yield)
		}
	}
}

func (t *tree[T]) all() iter.Seq[T] {
	return func(yield func(T) bool) {
		if t.nodes != nil {
			t.nodes.Ascend(yield)
		}
	}
}

// removeFrom removes the first count doomed values that are not before start.
func (t *tree[T]) removeFrom(start T, count uint64, doomed func(T) bool) {
	var found []T
	for value := range t.from(start) {
		if uint64(len(found)) == count {
			break
		}
		if doomed(value) {
			found = append(found, value)
		}
	}
	for _, value := range found {
		t.remove(value)
	}
}

// shareTree puts a tree among a snapshot's shared parts. With refOf, its values' messages stay on disk.
func shareTree[T ordered[T]](a *archive, t *tree[T], code func(*T, *wire.Coder), refOf func(T) message.Ref) {
	if !a.Reading() {
		shared := &tree[T]{}
		if t.len() > 0 {
			shared.nodes = t.nodes.Clone()
		}
		t = shared
	}
	a.parts = append(a.parts, part{
		code: func(c *wire.Coder) {
			var value T
			codeValue := func() {
				record := c.Begin()
				code(&value, c)
				c.End(record)
			}
			if !c.Reading() {
				for value = range t.all() {
					codeValue()
				}
			}
			for c.More() {
				codeValue()
				t.add(value)
			}
		},
		visitRefs: func(visit func(message.Ref)) {
			if refOf != nil {
				for value := range t.all() {
					visit(refOf(value))
				}
			}
		},
	})
}
