package main

import "testing"

func TestCollectorRunsSoonerOnlyWhereThatIsCheap(t *testing.T) {
	for _, test := range []struct {
		name                     string
		allocated, live, scanned uint64 // In MiB.
		want                     int
	}{
		{"starting", 0, 0, 0, 100},
		{"busy and small", 100, 45, 4, 100},
		{"busy with a backlog", 100, 96, 4, 50},
		{"busy with many queues", 100, 150, 100, 100},
		{"quiet with many queues", 1, 150, 100, 30},
		{"quiet and huge", 0, 4000, 4000, 10},
	} {
		if got := gcPercent(test.allocated<<20, test.live<<20, test.scanned<<20); got != test.want {
			t.Errorf("%s: GOGC is %d, want %d", test.name, got, test.want)
		}
	}
}
