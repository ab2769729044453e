package main

import (
	"os"
	"strings"
	"testing"
)

func TestSpread(t *testing.T) {
	rates := []float64{30, 10, 100, 20}
	for rounds, want := range map[int]spread{1: {30, 30, 30}, 3: {10, 30, 100}, 4: {10, 25, 100}} {
		if got := spreadOf(rounds, func(round int) float64 { return rates[round] }); got != want {
			t.Errorf("over %d rounds, got %v, want %v", rounds, got, want)
		}
	}
}

func TestLabReportsANodeThatDiesAndStopsTheRest(t *testing.T) {
	lab, err := newLab(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	for _, script := range []string{"echo ready; exec sleep 600", "echo no room"} {
		if _, err := lab.start(strings.Fields(script)[1], nil, "sh", "-c", script); err != nil {
			t.Error(err)
		}
	}
	if err := awaitLog(t.Context(), lab.processes, "ready\n"); err == nil || !strings.Contains(err.Error(), "no room") {
		t.Errorf("got %v", err)
	}
	if err := lab.close(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(lab.folder); !os.IsNotExist(err) {
		t.Errorf("the folder is still there: %v", err)
	}
}
