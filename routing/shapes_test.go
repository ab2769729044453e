package routing

import (
	"strings"
	"testing"
)

func TestPatternsOfOneShapeCountTogether(t *testing.T) {
	for format, want := range map[string]int{"orders.@.*": 3, "#.@.#": 257, "#.eu.#.@.#": 16_641} {
		router := New[int](Topic)
		if (workload{rule: keyRule(format)}).admitted(router, 5000); router.(loaded[int]).load(Rule{}).patternWords != want {
			t.Errorf("%s: the load is %+v, want %d words", format, router.(loaded[int]).load(Rule{}), want)
		}
	}
}

func TestCeleryDelaysCountForLittle(t *testing.T) {
	var counted shapes
	for level := range 28 {
		for _, bit := range []string{"0", "1"} {
			counted.count(pathOf(strings.Repeat("*.", level)+bit+".#"), 1)
		}
	}
	for i := range 1000 {
		counted.count(pathOf(numbered("#.queue@", i)), 1)
	}
	if counted.words >= 1000 {
		t.Errorf("they count as %d words, want under 1000", counted.words)
	}
}
