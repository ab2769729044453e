package main

import (
	"io"
	"strings"
	"testing"
	"text/tabwriter"
)

func TestANeedlessElectionFailsTheRun(t *testing.T) {
	v := verdicts{Writer: tabwriter.NewWriter(io.Discard, 0, 0, 0, ' ', 0)}
	v.noteElections(workload{name: "calm"}, 0)
	if err := v.finish(); err != nil {
		t.Error(err)
	}
	v.noteElections(workload{name: "stormy"}, 1)
	if err := v.finish(); err == nil || !strings.HasSuffix(err.Error(), `["stormy"]`) {
		t.Errorf("got %v", err)
	}
}
