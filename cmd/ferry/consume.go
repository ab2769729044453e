package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

// consumeFlags are those of consume.
type consumeFlags struct {
	count, prefetch    int
	idle, maxExtension time.Duration
	priority           int32
	exclusive          bool
	then               settleFlags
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
			switch err := checkCount(cmd, f.count); {
			case err != nil:
				return err
			case cmd.Flags().Changed("idle") && f.idle <= 0:
				return fmt.Errorf("--idle is %s; give a positive time, or leave it out for no limit", f.idle)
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
	flags.IntVar(&f.count, "count", 0, "stop after this many messages")
	durationVar(flags, &f.idle, "idle", 0, "stop once the queue has had no message for this long")
	flags.IntVar(&f.prefetch, "prefetch", 2000, "the most messages to hold unacknowledged")
	flags.Int32Var(&f.priority, "priority", 0, "get messages only while consumers of a higher priority are full")
	flags.BoolVar(&f.exclusive, "exclusive", false, "be the queue's only consumer, or fail")
	durationVar(flags, &f.maxExtension, "max-extension", 10*time.Second, "how long a blocked write may hold off the queue's consumer timeout")
	addSettleFlags(cmd, &f.then)
	return cmd
}

// errFinished is why consuming stops when nothing is wrong.
var errFinished = errors.New("finished")

func (c *cli) consume(ctx context.Context, queue client.Queue, f consumeFlags) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var seen activity
	// The far end of a pipe usually prints too.
	defer showProgress(!isFile(os.Stdout), func() string { return counted(int(seen.written.Load()), "message") })()
	subscribed := func() {}
	if f.idle > 0 {
		subscribed = func() { go func() { stop(c.awaitIdle(ctx, queue, f.idle, &seen)) }() }
	}

	write, result := c.messageWriter(), f.then.result()
	err := queue.Consume(ctx, func(handling context.Context, message *client.Message) error {
		seen.received.Add(1)
		if begun, err := write(message); err != nil {
			stop(fmt.Errorf("%w; that message and the rest are still in the queue", err))
			if !begun {
				return client.ErrRelease
			}
			return err
		}
		if seen.written.Add(1) == int64(f.count) || handling.Err() != nil {
			stop(errFinished) // After a timeout, going on would print messages twice without a word.
		}
		return result
	}, append(when(f.exclusive, client.ExclusiveConsumer()),
		client.Prefetch(f.prefetch), client.ConsumerPriority(f.priority), client.MaxExtension(f.maxExtension), client.OnSubscribed(subscribed))...)

	if cause := context.Cause(ctx); !errors.Is(cause, errFinished) && !errors.Is(cause, errInterrupted) {
		return errors.Join(cause, err)
	}
	return err
}

// activity counts messages before and after their write, so that a slow reader of the output is not taken for an idle queue.
type activity struct{ received, written atomic.Int64 }

// awaitIdle returns errFinished once no message has come for the idle time.
// It then asks the cluster, so that an outage or a failover is not taken for an empty queue.
func (c *cli) awaitIdle(ctx context.Context, queue client.Queue, idle time.Duration, seen *activity) error {
	ticks := time.Tick(min(max(idle/10, time.Millisecond), 100*time.Millisecond))
	for written, since := int64(0), time.Now(); ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return nil
		}
		if seen.received.Load() != written {
			written, since = seen.written.Load(), time.Now()
		} else if time.Since(since) >= idle {
			var info client.QueueInfo
			err := c.within(ctx, func(ctx context.Context) (err error) {
				info, err = queue.Info(ctx)
				return err
			})
			if err != nil {
				return err
			}
			if (info.Ready == 0 || info.Paused) && seen.received.Load() == written {
				return errFinished
			}
			since = time.Now()
		}
	}
}
