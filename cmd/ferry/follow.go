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

// limits say when to stop printing messages. Zero is no limit.
type limits struct {
	count int
	idle  time.Duration
}

func (l *limits) addFlags(cmd *cobra.Command) {
	numberVar(cmd.Flags(), &l.count, "count", 0, "stop after this many messages")
	durationVar(cmd.Flags(), &l.idle, "idle", 0, "stop once there has been no message for this long")
}

func (l *limits) check(cmd *cobra.Command) error {
	if cmd.Flags().Changed("idle") && l.idle <= 0 {
		return fmt.Errorf("--idle is %s; give a positive time, or leave it out for no limit", l.idle)
	}
	return checkCount(cmd, l.count)
}

// checkCount judges the value of --count, whose absence means no limit.
func checkCount(cmd *cobra.Command, count int) error {
	if cmd.Flags().Changed("count") && count < 1 {
		return fmt.Errorf("--count is %d; give 1 or more", count)
	}
	return nil
}

// errFinished is why following stops when nothing is wrong.
var errFinished = errors.New("finished")

// A drainedFunc asks the cluster whether nothing is left to print.
type drainedFunc func(context.Context) (bool, error)

// follow writes what receive passes to its handler, until a limit, an interrupt or a failure.
// If a write fails, the error ends with unwritten.
func follow[M any](
	ctx context.Context, c *cli, until limits, drained drainedFunc, write func(M) (begun bool, err error), unwritten string,
	receive func(ctx context.Context, handler func(context.Context, M) error, subscribed client.ConsumeOption) error,
) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var seen activity
	// The far end of a pipe usually prints too.
	defer showProgress(!isFile(os.Stdout), func() string { return counted(int(seen.written.Load()), "message") })()
	subscribed := func() {}
	if until.idle > 0 {
		subscribed = func() { go func() { stop(c.awaitIdle(ctx, drained, until.idle, &seen)) }() }
	}

	var failure error
	err := receive(ctx, func(handling context.Context, message M) error {
		seen.received.Add(1)
		if begun, err := write(message); err != nil {
			stop(fmt.Errorf("%w; %s", err, unwritten))
			if failure = err; !begun {
				failure = client.ErrRelease
			}
			return failure
		}
		if seen.written.Add(1) == int64(until.count) || handling.Err() != nil {
			stop(errFinished) // After a timeout, going on would print messages twice without a word.
		}
		return nil
	}, client.OnSubscribed(subscribed))
	if errors.Is(err, failure) {
		err = nil // The cause says more.
	}

	if cause := context.Cause(ctx); !errors.Is(cause, errFinished) && !errors.Is(cause, errInterrupted) {
		return errors.Join(cause, err)
	}
	return err
}

// activity counts messages before and after their write, so that a slow reader of the output is not taken for an idle queue.
type activity struct{ received, written atomic.Int64 }

// awaitIdle returns errFinished once no message has come for the idle time.
// It then asks the cluster, so that an outage or a failover is not taken for the end of the messages.
func (c *cli) awaitIdle(ctx context.Context, drained drainedFunc, idle time.Duration, seen *activity) error {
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
			var empty bool
			err := c.within(ctx, func(ctx context.Context) (err error) {
				empty, err = drained(ctx)
				return err
			})
			if err != nil {
				return err
			}
			if empty && seen.received.Load() == written {
				return errFinished
			}
			since = time.Now()
		}
	}
}
