package routing

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/ferrymq/ferry/message"
)

func newHashed(input HashInput, weights ...int) Router[int] {
	router := NewHashed(input, strconv.Itoa)
	for target, weight := range weights {
		router.Add(weighing(weight), target)
	}
	return router
}

func weighing(weight int) Rule { return Rule{Key: strconv.Itoa(weight)} }

// choices returns where each of some keys goes.
func choices(router Router[int], keys int) (targets []int) {
	for key := range keys {
		targets = router.Match(targets, &message.Envelope{Key: strconv.Itoa(key)})
	}
	return targets
}

func TestHashSharesFollowWeights(t *testing.T) {
	const keys = 100_000
	for _, weights := range [][]int{{7}, {1, 1}, {1, 3}, {1, 2, 3, 4}, {MaxWeight, MaxWeight / 10}, slices.Repeat([]int{10}, 16)} {
		counts, total := make([]int, len(weights)), 0
		for _, target := range choices(newHashed(HashInput{}, weights...), keys) {
			counts[target]++
		}
		for _, weight := range weights {
			total += weight
		}
		for target, weight := range weights {
			if want := keys * float64(weight) / float64(total); math.Abs(float64(counts[target])/want-1) > 0.07 {
				t.Errorf("with the weights %v, target %d has %d keys, want about %.0f", weights, target, counts[target], want)
			}
		}
	}
}

func TestHashDependsOnBindingsAloneAndMovesOnlyWhatItMust(t *testing.T) {
	type bound struct{ target, weight int }
	random, router := rand.New(rand.NewPCG(1, 2)), newHashed(HashInput{})
	var all []bound
	var before []int
	for range 60 {
		changed := bound{random.IntN(4), 1 + random.IntN(2)*random.IntN(3)}
		if i := slices.Index(all, changed); i >= 0 {
			all = slices.Delete(all, i, i+1)
			router.Remove(weighing(changed.weight), changed.target)
		} else {
			all = append(all, changed)
			router.Add(weighing(changed.weight), changed.target)
		}
		heaviest, fresh := map[int]int{}, newHashed(HashInput{})
		for _, b := range all {
			heaviest[b.target] = max(heaviest[b.target], b.weight)
		}
		for target, weight := range heaviest {
			fresh.Add(weighing(weight), target)
		}
		after := choices(router, 1000)
		if !slices.Equal(after, choices(fresh, 1000)) {
			t.Fatalf("the bindings %v route otherwise when they are added afresh", all)
		}
		for key := range min(len(before), len(after)) {
			if before[key] != after[key] && before[key] != changed.target && after[key] != changed.target {
				t.Fatalf("a change to %d has moved key %d from %d to %d", changed.target, key, before[key], after[key])
			}
		}
		before = after
	}
}

// Every node, and every release, has to choose alike.
func TestHashChoicesStay(t *testing.T) {
	if got, want := choices(newHashed(HashInput{}, 1, 2, 3, 4), 16), []int{1, 1, 3, 2, 1, 3, 1, 0, 2, 1, 3, 3, 3, 2, 3, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestHashInputs(t *testing.T) {
	setters := map[HashInput]func(*message.Message, int){
		{}:                        func(m *message.Message, n int) { m.Key = strconv.Itoa(n) },
		{Property: MessageID}:     func(m *message.Message, n int) { m.ID = strconv.Itoa(n) },
		{Property: CorrelationID}: func(m *message.Message, n int) { m.CorrelationID = strconv.Itoa(n) },
		{Property: Timestamp}:     func(m *message.Message, n int) { m.Timestamp = uint64(n) },
		{Header: "n"}:             func(m *message.Message, n int) { m.Headers = message.Table{{Name: "n", Value: message.Int(int64(n))}} },
		{Header: "t"}: func(m *message.Message, n int) {
			m.Headers = message.Table{{Name: "t", Value: message.Text(strconv.Itoa(n))}}
		},
	}
	for input := range setters {
		router := newHashed(input, 1, 1, 1)
		for varied, set := range setters {
			reached, want := map[int]bool{}, 1
			for n := range 50 {
				var m message.Message
				set(&m, n)
				reached[router.Match(nil, new(message.Encoded(m.Append(nil)).Envelope()))[0]] = true
			}
			if varied == input {
				want = 3
			}
			if len(reached) != want {
				t.Errorf("hashing %+v, messages that differ in %+v reach %d targets, want %d", input, varied, len(reached), want)
			}
		}
	}
}

func TestHashMatchAllocatesNothing(t *testing.T) {
	router, matched := newHashed(HashInput{}, 1, 2), make([]int, 1)
	envelope := &message.Envelope{Key: string(make([]byte, message.MaxNameBytes))}
	if n := testing.AllocsPerRun(10, func() { router.Match(matched[:0], envelope) }); n != 0 {
		t.Errorf("a match allocates %v times", n)
	}
}

func TestHashRefusals(t *testing.T) {
	for key, good := range map[string]bool{"1": true, "+07": true, "1000000": true, "1000001": false, "0": false, "-1": false, "": false, "1.5": false, "1e3": false} {
		if err := ConsistentHash.CheckRule(Rule{Key: key}); (err == nil) != good {
			t.Errorf("the weight %q gives %v", key, err)
		}
	}
	full := &hashed[int]{claimants: make([]claimant[int], MaxHashDestinations)}
	if err := full.Admit(weighing(1), 1); err == nil {
		t.Error("a destination past the limit was admitted")
	}
}
