package main

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// consumeFlags are those of consume.
type consumeFlags struct {
	limits
	prefetch     int
	maxExtension time.Duration
	priority     int32
	exclusive    bool
	then         settleFlags
}

func (c *cli) consumeCommand() *cobra.Command {
	var f consumeFlags
	cmd := &cobra.Command{
		Use:   "consume QUEUE",
		Short: "Print a queue's messages as they come, a body a line",
		Long: `Print a queue's messages as they come, a body a line, until --count, --idle or Ctrl-C.
A message is acknowledged once it is written to standard output. The rest keep their places in the queue.`,
		Example: `  ferry consume orders --count 10 --idle 2s
  ferry consume orders --json | jq .headers`,
		ValidArgsFunction: c.completeArgs(queueNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			switch err := f.check(cmd); {
			case err != nil:
				return err
			case f.prefetch < 1:
				return fmt.Errorf("--prefetch is %d; give 1 or more", f.prefetch)
			case f.count > 0:
				f.prefetch = min(f.prefetch, f.count)
			}
			return c.connect(cmd.Context(), args, func(ctx context.Context, conn *client.Conn, args []string) error {
				return c.consume(ctx, conn.Queue(args[0]), f)
			})
		},
	}
	flags := cmd.Flags()
	f.addFlags(cmd)
	numberVar(flags, &f.prefetch, "prefetch", 2000, "the most messages to hold unacknowledged")
	numberVar(flags, &f.priority, "priority", 0, "get messages only while consumers of a higher priority are full")
	flags.BoolVar(&f.exclusive, "exclusive", false, "be the queue's only consumer, or fail")
	durationVar(flags, &f.maxExtension, "max-extension", 10*time.Second, "how long a blocked write may hold off the queue's consumer timeout")
	addSettleFlags(cmd, &f.then)
	return cmd
}

func (c *cli) consume(ctx context.Context, queue client.Queue, f consumeFlags) error {
	result := f.then.result()
	return follow(ctx, c, f.limits, c.queueDrained(queue), c.messageWriter(), "that message and the rest are still in the queue",
		func(ctx context.Context, handler func(context.Context, *client.Message) error, subscribed client.ConsumeOption) error {
			return queue.Consume(ctx, func(ctx context.Context, message *client.Message) error {
				return cmp.Or(handler(ctx, message), result)
			}, append(when(f.exclusive, client.ExclusiveConsumer()),
				client.Prefetch(f.prefetch), client.ConsumerPriority(f.priority), client.MaxExtension(f.maxExtension), subscribed)...)
		})
}

// queueDrained takes what is unacknowledged, in a queue with no other consumer, to be on its way here.
// If that stays as it is for --timeout, it is held under leases of get.
func (c *cli) queueDrained(queue client.Queue) drainedFunc {
	unacked, since := 0, time.Now()
	return func(ctx context.Context) (bool, error) {
		info, err := queue.Info(ctx)
		if info.Unacked != unacked {
			unacked, since = info.Unacked, time.Now()
		}
		inTransit := unacked > 0 && info.Consumers <= 1 && time.Since(since) < c.timeout
		return (info.Ready == 0 || info.Paused) && !inTransit, err
	}
}
