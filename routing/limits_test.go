package routing

import (
	"strings"
	"testing"
)

func TestLimitsRefuseWhatIsSlow(t *testing.T) {
	unequal := func(tests int) string { return strings.Repeat("a <> 1 AND ", tests-1) + "b <> @" }
	for _, test := range []struct {
		workload
		most int
		says string
	}{
		{workload{name: "unindexed", kind: Fanout, rule: selectorRule("", unequal(10))}, 2500, "one by one"},
		{workload{name: "alike", kind: Headers, rule: selectorRule("", "app = 'shop' AND "+unequal(9))}, 2500, "one by one"},
		{workload{name: "open-ended", kind: Fanout, rule: selectorRule("", strings.Repeat("a <> 1 AND ", 9)+"b > @")}, 2500, "one by one"},
		{workload{name: "nested ranges", kind: Fanout, rule: selectorRule("", strings.Repeat("a <> 1 AND ", 9)+"b BETWEEN 0 AND 1@")}, 2500, "one by one"},
		{workload{name: "either range", kind: Fanout, rule: selectorRule("", strings.Repeat("a <> 1 AND ", 8)+"(b < -1@ OR b > 1@)")}, 2500, "one by one"},
		{workload{name: "scans", kind: Direct, rule: selectorRule("", "id = @ AND a CONTAINS 'x'")}, 2500, "costly"},
		{workload{name: "huge", kind: Topic, rule: selectorRule("", "id = @ AND "+unequal(1015))}, 25, "costly"},
		{workload{name: "hashes", kind: Topic, rule: keyRule("#.a.#.b.#.c.#.d.#.@")}, 6000, "patterns"},
	} {
		router := New[int](test.kind)
		if n := test.admitted(router, 2*test.most); n != test.most {
			t.Fatalf("%s: admitted %d, want %d", test.name, n, test.most)
		}
		next := test.rule(test.most)
		if err := router.Admit(next, 0); err == nil || !strings.Contains(err.Error(), test.says) {
			t.Errorf("%s: one more gives %v", test.name, err)
		}
		router.Remove(test.rule(0), 0)
		if err := router.Admit(next, 0); err != nil {
			t.Errorf("%s: removing one makes no room: %v", test.name, err)
		}
		router.Add(test.rule(0), 0) // Now it is past the limit.
		if err := router.Admit(next, -1); err != nil {
			t.Errorf("%s: another target for a rule adds no cost, and is refused: %v", test.name, err)
		}
	}
}

func TestVariedPatternsAreLimited(t *testing.T) {
	for _, words := range [][]string{{"#", "*", "a", "b"}, {"*.*.*", "a.a.a", "a.*.a"}} {
		if n := (workload{rule: wildRule(words...)}).admitted(New[int](Topic), 20_000); n < 1000 || n == 20_000 {
			t.Errorf("admitted %d patterns of %q, want some thousands", n, words)
		}
	}
}

func TestLimitsAdmitWhatUsersBring(t *testing.T) {
	noEcho := func(i int) Rule {
		return Rule{Key: numbered("device@", i), Selector: Selector{SQL: numbered("from <> @", i)}}
	}
	oneSelector := func(i int) Rule { return Rule{Key: numbered("k@", i), Selector: Selector{SQL: "a CONTAINS 'x'"}} }
	for _, w := range []workload{
		{name: "two gaps", kind: Topic, rule: keyRule("#.eu.#.@.#")},
		{name: "run of hashes", kind: Topic, rule: keyRule("#.#.#.#.#.#.x@")},
		{name: "one wild pattern", kind: Topic, rule: keyRule("#.a.#.b.#.c.#.d")},
		{name: "told apart by key", kind: Direct, rule: noEcho},
		{name: "told apart by range", kind: Fanout, rule: selectorRule("", "age BETWEEN @ AND @ AND a <> 1")},
		{name: "neighbouring ranges", kind: Fanout, rule: selectorRule("", "age >= @0 AND age < @9 AND a <> 1")},
		{name: "nested ranges alone", kind: Fanout, rule: selectorRule("", "item = 'tea' AND price BETWEEN 0 AND @")},
		{name: "thresholds", kind: Fanout, rule: selectorRule("a || b", "item = 'tea' AND price > @")},
		{name: "one selector", kind: Direct, rule: oneSelector},
	} {
		if n := w.admitted(New[int](w.kind), 30_000); n != 30_000 {
			t.Errorf("%s: admitted only %d", w.name, n)
		}
	}
}
