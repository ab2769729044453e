package main

import (
	"os/exec"
	"strings"
	"testing"
)

// The run is a process of its own, without the race detector, because RocketMQ's Go client has data races.
func TestRocketMQLosesNothingWhenNodesAreKilled(t *testing.T) {
	t.Parallel()
	o := short(3, "rocketmq", "all", "kill-leader,kill-follower", 2)
	o.Insist = true
	args := append(strings.Fields(strings.TrimPrefix(o.command(), "go run ./jepsen")), "--out", t.TempDir())
	run := exec.CommandContext(t.Context(), "go", append([]string{"run", "."}, args...)...)
	run.Stdout, run.Stderr = t.Output(), t.Output()
	if err := run.Run(); err != nil {
		t.Errorf("%s: %v", o.command(), err)
	}
}
