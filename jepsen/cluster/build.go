package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"runtime/debug"
	"slices"
)

// Build compiles this clone's ferry with the agent, and with the race detector if this program has it and the flags allow.
func Build(ctx context.Context, binary string, flags ...string) error {
	args := []string{"build", "-tags", "faults", "-o", binary}
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	args = append(append(args, flags...), "github.com/ferrymq/ferry/cmd/ferry")
	if output, err := exec.CommandContext(ctx, "go", args...).CombinedOutput(); err != nil {
		return fmt.Errorf("build ferry (run this in its repository): %w\n%s", err, output)
	}
	return nil
}
