package nemesis

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestASeedDealsEveryFaultAndNeverTwoOfAFamily(t *testing.T) {
	for overlap := 1; overlap <= len(Families)+1; overlap++ {
		deal := func(seed uint64) (dealt []string) {
			n, random := Nemesis{Faults: All, Overlap: overlap}, rand.New(rand.NewPCG(seed, 0))
			for range len(All) {
				families := map[Family]bool{}
				hand := n.deal(random)
				for _, f := range hand {
					dealt, families[f.Family] = append(dealt, f.Name), true
				}
				if len(hand) != min(overlap, len(Families)) || len(families) != len(hand) {
					t.Fatalf("with an overlap of %d, a round has %v", overlap, dealt[len(dealt)-len(hand):])
				}
			}
			return dealt
		}
		dealt := deal(1)
		if !slices.Equal(dealt, deal(1)) || slices.Equal(dealt, deal(2)) {
			t.Errorf("with an overlap of %d, the faults do not follow from the seed", overlap)
		}
		if kinds := slices.Compact(slices.Sorted(slices.Values(dealt))); len(kinds) != len(All) {
			t.Errorf("with an overlap of %d, only these were dealt: %v", overlap, kinds)
		}
	}
}
