package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

func (c *cli) queueRedriveCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "redrive QUEUE",
		Short: "Move the dead letters in a queue back to the queues where they died",
		Example: `  ferry queue redrive failed --where "region = 'asia'"
  ferry queue redrive orders --parked`,
		ValidArgsFunction: c.completeArgs(queueNames),
	}
	selector := addSelectorFlags(cmd)
	parked := cmd.Flags().Bool("parked", false, "move the queue's parked messages back into it instead")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return c.connect(cmd.Context(), args, func(ctx context.Context, conn *client.Conn, args []string) error {
			return c.redrive(ctx, conn.Queue(args[0]), append(when[client.RedriveOption](*parked, client.FromParked()), *selector))
		})
	}
	return cmd
}

func (c *cli) redrive(ctx context.Context, queue client.Queue, options []client.RedriveOption) error {
	ctx, patience, cancel := c.patiently(ctx)
	defer cancel()
	var latest atomic.Pointer[client.RedriveProgress]
	latest.Store(&client.RedriveProgress{})
	stopProgress := showProgress(false, func() string {
		p := latest.Load()
		return fmt.Sprintf("%d of %d examined, %d moved", p.Examined, p.Total, p.Moved)
	})
	done, err := queue.Redrive(ctx, append(options, client.OnProgress(func(p client.RedriveProgress) {
		patience.Reset(c.timeout)
		latest.Store(&p)
	}))...)
	stopProgress()
	if err != nil && done.Moved > 0 {
		return fmt.Errorf("%w (%s moved before that)", explain(ctx, err), counted(done.Moved, "message"))
	} else if err != nil {
		return explain(ctx, err)
	}
	return c.print(done, append([]string{fmt.Sprintf("Moved %d of %s.", done.Moved, counted(done.Examined, "message"))},
		when(done.Skipped > 0, fmt.Sprintf("Skipped %d: not dead letters, or their queue is gone.", done.Skipped))...)...)
}
