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

func (t *tree[T]) last() (last T, found bool) {
	if t.nodes == nil {
		return last, false
	}
	return t.nodes.Max()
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

// share returns a copy that later changes do not reach.
func (t *tree[T]) share() tree[T] {
	if t.len() == 0 {
		return tree[T]{}
	}
	return tree[T]{t.nodes.Clone()}
}

// shareTree puts a tree among a snapshot's parts. The messages that refsOf visits stay on disk. It may be nil.
func shareTree[T ordered[T]](a *archive, t *tree[T], code func(*T, *wire.Coder), refsOf func(T, func(message.Ref))) {
	filled := t.len() > 0
	if wire.Bool(a.Coder, &filled); !filled {
		return
	}
	shared := t.share()
	visitRefs := noRefs
	if refsOf != nil {
		visitRefs = func(visit func(message.Ref)) {
			for value := range shared.all() {
				refsOf(value, visit)
			}
		}
	}
	a.parts = append(a.parts, part{func(a *archive) {
		codeEach(a, shared.len(), shared.all(), func(value *T) { code(value, a.Coder) }, t.add)
	}, visitRefs})
}
