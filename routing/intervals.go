package routing

import (
	"math/bits"

	"github.com/google/btree"
)

// intervals finds the intervals that hold a number, in at most 65 searches and then one step for each that it finds.
//
// An interval's level is the highest bit in which its ends differ. So it lies within one aligned block of numbers, with
// its low end in the block's lower half and its high end in the upper. The intervals of that level that hold a number
// are then just those with an end between the number and the nearer edge of its block, and both ends are filed in order.
type intervals[V any] struct {
	ends   *btree.BTreeG[end[V]]
	levels uint64 // At least the levels in use.
}

type end[V any] struct {
	level     int
	at, other uint64
	value     V
}

func newIntervals[V any]() *intervals[V] {
	less := func(a, b end[V]) bool {
		if a.level != b.level {
			return a.level < b.level
		}
		return a.at < b.at || a.at == b.at && a.other < b.other
	}
	return &intervals[V]{ends: btree.NewWithFreeListG(16, less, btree.NewFreeListG[end[V]](0))}
}

// endsOf gives a single number level -1, where a block is one number, and an empty interval no ends.
func endsOf[V any](low, high uint64, value V) []end[V] {
	if low > high {
		return nil
	}
	level := bits.Len64(low^high) - 1
	return []end[V]{{level, low, high, value}, {level, high, low, value}}
}

// middle returns the first number in the upper half of an interval's block. Intervals with one middle all hold it,
// and those that hold any one number have at most 65 middles between them.
func middle(low, high uint64) uint64 {
	level := max(bits.Len64(low^high)-1, 0)
	return high >> level << level
}

// add takes an interval that is not there, with both ends included.
func (set *intervals[V]) add(low, high uint64, value V) {
	for _, e := range endsOf(low, high, value) {
		set.ends.ReplaceOrInsert(e)
		if e.level >= 0 {
			set.levels |= 1 << e.level
		}
	}
}

func (set *intervals[V]) remove(low, high uint64) {
	var none V
	for _, e := range endsOf(low, high, none) {
		set.ends.Delete(e)
	}
}

func (set *intervals[V]) empty() bool { return set.ends.Len() == 0 }

// holding visits the value of each interval that holds n, once.
func (set *intervals[V]) holding(n uint64, visit func(V)) {
	scan := func(level int, from, to uint64) {
		set.ends.AscendGreaterOrEqual(end[V]{level: level, at: from}, func(e end[V]) bool {
			if e.level != level || e.at > to {
				return false
			}
			visit(e.value)
			return true
		})
	}
	scan(-1, n, n)
	for levels := set.levels; levels != 0; levels &= levels - 1 {
		level := bits.TrailingZeros64(levels)
		if half := uint64(1) << level; n&half == 0 {
			scan(level, n&^(half-1), n)
		} else {
			scan(level, n, n|(half-1))
		}
	}
}
