package selector

import (
	"encoding/binary"
	"math"
	"slices"
)

// A Range is what a fact of the form formRange says: that a property is a number between two ranks, both included.
// The facts that a message lists have its own number's rank for both.
type Range struct {
	Property  string // The same for all ranges of one name.
	Low, High uint64
}

const rangeBytes = 16

// rank orders numbers as their nearest floats are ordered. Large integers may share a rank, and a range always includes
// its bounds, so a number that satisfies a comparison is in its range, and one in the range may still not satisfy it.
func rank(number value) uint64 {
	f := number.float()
	if f < 0 {
		return ^math.Float64bits(f)
	}
	return math.Float64bits(f) | 1<<63 // Zero of either sign too.
}

func appendRanks(buf []byte, low, high uint64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(buf, low), high)
}

// Range returns f's range, if it is one.
func (f Fact) Range() (_ Range, ok bool) {
	_, form, ranks := f.split()
	if form&^ofBuiltIn != formRange {
		return Range{}, false
	}
	return Range{string(f[:len(f)-rangeBytes]), binary.BigEndian.Uint64([]byte(ranks[:8])), binary.BigEndian.Uint64([]byte(ranks[8:]))}, true
}

// Range returns the range that is all of n, if there is one.
func (n Need) Range() (_ Range, ok bool) {
	if len(n) != 1 {
		return Range{}, false
	}
	return n[0].Range()
}

// inRange compares the contents of two range facts, of which the first is a message's.
func inRange(number, bounds string) bool { return bounds[:8] <= number[:8] && number[8:] <= bounds[8:] }

func rangeFact(n name, low, high uint64) Fact {
	var ranks [rangeBytes]byte
	return Fact(appendFact(nil, n, formRange, string(appendRanks(ranks[:0], low, high))))
}

// appendAtMost appends the need of lesser <= greater, if one is a name and the other a literal.
func appendAtMost(needs []Need, lesser, greater *Expression) []Need {
	switch {
	case lesser.op == opName && greater.op == opLiteral:
		return append(needs, Need{rangeFact(lesser.name, 0, rank(greater.literal))})
	case lesser.op == opLiteral && greater.op == opName:
		return append(needs, Need{rangeFact(greater.name, rank(lesser.literal), math.MaxUint64)})
	}
	return needs
}

// joinRanges replaces the ranges of each property with their overlap, and puts them after the other needs.
func joinRanges(needs []Need) []Need {
	var overlaps []Range
	places := map[string]int{}
	needs = slices.DeleteFunc(needs, func(need Need) bool {
		r, isRange := need.Range()
		if i, known := places[r.Property]; known {
			overlaps[i].Low, overlaps[i].High = max(overlaps[i].Low, r.Low), min(overlaps[i].High, r.High)
		} else if isRange {
			places[r.Property], overlaps = len(overlaps), append(overlaps, r)
		}
		return isRange
	})
	for _, r := range overlaps {
		needs = append(needs, Need{Fact(appendRanks([]byte(r.Property), r.Low, r.High))})
	}
	return needs
}
