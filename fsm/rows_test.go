package fsm

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"
)

func compareRows(a, b row) int {
	if a.before(b) {
		return -1
	} else if b.before(a) {
		return 1
	}
	return 0
}

func TestRowsAreASortedSet(t *testing.T) {
	for seed, spread := range []int64{1, 40, 1 << 20, math.MaxInt64} {
		random := rand.New(rand.NewPCG(uint64(seed), 0))
		var set, shared rows
		var want, wantShared []row
		for step := range 12_000 {
			r := row{random.Int64N(spread) - spread/2, random.Int64N(spread), random.Int64N(2000), random.Int64()}
			switch growing, way := step < 5000, random.IntN(8); {
			case len(want) == 0:
			case way == 0:
				r.key = min(want[len(want)-1].key, math.MaxInt64-1) + 1
			case way == 1:
				r = want[0]
			case way == 2 || !growing && way < 7:
				r = want[random.IntN(len(want))]
			}
			i, has := slices.BinarySearchFunc(want, r, compareRows)
			if got, found := set.get(r); found != has || has && got != want[i] {
				t.Fatalf("spread %d: looking for %v gives %v, %v", spread, r, got, found)
			}
			if set.remove(r); has {
				want = slices.Delete(want, i, i+1)
			} else {
				set.add(r)
				want = slices.Insert(want, i, r)
			}
			if first, found := set.first(); found != (len(want) > 0) || found && first != want[0] {
				t.Fatalf("spread %d: the first row is %v, %v", spread, first, found)
			}
			if step%200 == 0 {
				if !slices.Equal(slices.Collect(set.from(r)), want[i:]) || !slices.Equal(slices.Collect(shared.all()), wantShared) {
					t.Fatalf("spread %d: after %d steps, the set or an earlier copy has other rows", spread, step)
				}
				set.epoch++
				shared, wantShared = rows{runs: set.runs.share()}, slices.Clone(want)
			}
		}
	}
}
