package routing

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	"github.com/ferrymq/ferry/routing/selector"
)

// A plan is a binding's needs, in the order in which an index uses them.
type plan struct {
	path    []selector.Fact // It needs all of these,
	choices []selector.Need // one fact of each of these, of which the shortest is first,
	ranges  []selector.Fact // and all of these. They are last because a message can be in any number of ranges.
}

// mostRanges bounds the depth of the index below each fact of a choice.
const mostRanges = 4

func planOf(needs []selector.Need) (p plan) {
	for _, need := range needs {
		switch _, isRange := need.Range(); {
		case isRange:
			p.ranges = append(p.ranges, need[0])
		case len(need) == 1:
			p.path = append(p.path, need[0])
		default:
			p.choices = append(p.choices, need)
		}
	}
	slices.Sort(p.path)
	slices.SortStableFunc(p.choices, func(a, b selector.Need) int { return cmp.Compare(len(a), len(b)) })
	p.path, p.ranges = slices.Compact(p.path), narrowest(p.ranges)
	return p
}

// narrowest returns up to mostRanges of the ranges, the narrowest first.
func narrowest(ranges []selector.Fact) (best []selector.Fact) {
	width := func(fact selector.Fact) uint64 {
		r, _ := fact.Range()
		return r.High - min(r.Low, r.High)
	}
	for _, fact := range ranges {
		place := len(best)
		for own := width(fact); place > 0 && own < width(best[place-1]); {
			place--
		}
		best = slices.Insert(best, place, fact)
		best = best[:min(len(best), mostRanges)]
	}
	return best
}

// A fingerprint stands for a plan, and is the same on every node.
type fingerprint [16]byte

// fingerprint takes the number of the selector's tests. A message may be in any number of ranges that overlap, so if a test
// is left to fail after them, open-ended ones tell no selectors apart, and others do only by their middles.
func (p plan) fingerprint(tests int) fingerprint {
	testsLeft := tests > len(p.path)+min(len(p.choices), 1)+1
	if testsLeft {
		p.ranges = slices.DeleteFunc(slices.Clone(p.ranges), func(fact selector.Fact) bool {
			r, _ := fact.Range()
			return r.Low == 0 || r.High == math.MaxUint64
		})
	}
	hash, buf := sha256.New(), []byte(nil)
	for _, facts := range append([]selector.Need{p.path, p.ranges}, p.choices...) {
		for _, fact := range facts {
			known := []byte(fact)
			if r, isRange := fact.Range(); isRange && testsLeft {
				known = binary.BigEndian.AppendUint64([]byte(r.Property), middle(r.Low, r.High))
			}
			buf = append(binary.AppendUvarint(buf[:0], uint64(len(known))), known...)
			hash.Write(buf)
		}
		hash.Write([]byte{0})
	}
	return fingerprint(hash.Sum(nil))
}
