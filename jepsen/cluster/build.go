package cluster

import (
	"context"
	"fmt"
	"os/exec"
	"runtime/debug"
	"slices"
)

// Build compiles this clone's ferry with the agent, and with the race detector if this program has it.
func Build(ctx context.Context, binary string, flags ...string) error {
	args := append([]string{"build", "-tags", "faults", "-o", binary}, flags...)
	if info, _ := debug.ReadBuildInfo(); slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		args = append(args, "-race")
	}
	if output, err := exec.CommandContext(ctx, "go", append(args, "github.com/ferrymq/ferry/cmd/ferry")...).CombinedOutput(); err != nil {
		return fmt.Errorf("build ferry (run this in its repository): %w\n%s", err, output)
	}
	return nil
}
