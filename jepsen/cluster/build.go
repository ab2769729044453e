package cluster

import (
	"context"

	"github.com/ferrymq/ferry/internal/program"
)

// Build is program.Build with the agent.
func Build(ctx context.Context, binary string, flags ...string) error {
	return program.Build(ctx, binary, append([]string{"-tags=faults"}, flags...)...)
}
