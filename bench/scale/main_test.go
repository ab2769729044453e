//go:build linux

package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestEveryCaseGivesItsFigures(t *testing.T) {
	var out strings.Builder
	if err := measure(t.Context(), options{share: 0.001, folder: t.TempDir()}, &report{out: &out}); err != nil {
		t.Fatalf("%v, after:\n%s", err, &out)
	}
	for name, want := range map[string]int{
		"backlog": 8, "delayed": 2, "delayed-ids": 2, "queues": 6, "connections-amqp": 1, "connections-ferry": 1, "written": 3, "stragglers": 1, "pause": 3,
		"catch-up-log": 2, "catch-up-snapshot": 2,
	} {
		judged := regexp.MustCompile(`(?m)^\| ` + name + ` \|[^|]+\| -?\d[^|]*\| at (most|least) \d[^|]*\| (yes|NO) \|$`)
		if got := len(judged.FindAllString(out.String(), -1)); got != want {
			t.Errorf("%s has %d figures with targets, want %d, in:\n%s", name, got, want, &out)
		}
	}
}

func TestAMissedTargetFailsTheRun(t *testing.T) {
	var out strings.Builder
	r := &report{out: &out, trial: "case"}
	if r.atMost("low", 2, 2, millis); r.err() != nil {
		t.Errorf("a met target gives %v", r.err())
	}
	r.atMost("high", 3, 2, millis)
	r.atLeast("slow", 1, 2, perSecond)
	want := "| case | low | 2 ms | at most 2 ms | yes |\n| case | high | 3 ms | at most 2 ms | NO |\n| case | slow | 1 a second | at least 2 a second | NO |\n"
	if out.String() != want || r.err() == nil {
		t.Errorf("got %v and\n%s", r.err(), &out)
	}
}
