package routing

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestIntervalsAgainstTryingEach(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 5))
	number := func() uint64 { return uint64(random.IntN(8))<<random.IntN(64) - uint64(random.IntN(3)) }
	set := newIntervals[[2]uint64]()
	var all [][2]uint64
	for step := range 5000 {
		if i := random.IntN(500); i < len(all) {
			set.remove(all[i][0], all[i][1])
			all = slices.Delete(all, i, i+1)
		} else if ends := [2]uint64{number(), number()}; !slices.Contains(all, ends) {
			set.add(ends[0], ends[1], ends)
			all = append(all, ends)
		}
		n, visits := number(), map[[2]uint64]int{}
		set.holding(n, func(ends [2]uint64) { visits[ends]++ })
		for _, ends := range all {
			if ends[0] <= n && n <= ends[1] {
				visits[ends]--
			}
		}
		for ends, extra := range visits {
			if extra != 0 {
				t.Fatalf("step %d: %d finds %d too often by %d", step, n, ends, extra)
			}
		}
	}
}
