package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"

	"github.com/ferrymq/ferry/client"
)

const (
	// movePrefetch is the most commits that are under way.
	movePrefetch = 2000
	// movePasses is how many reconnects a move rides out.
	movePasses = 100
	// moveIdle is how soon a move notices that others have emptied its source.
	moveIdle = 200 * time.Millisecond
)

func (c *cli) queueMoveCommand() *cobra.Command {
	var count int
	cmd := &cobra.Command{
		Use:   "move SOURCE TARGET",
		Short: "Move a queue's ready messages to another, each exactly once",
		Long: `Move as many messages as the source has ready to another queue. Each leaves the one and enters the other in a single
atomic commit, so an interrupted move loses and repeats nothing. Headers and properties go along, and a history of deaths does not.
A user id goes along only if it is your own login.`,
		ValidArgsFunction: c.completeArgs(queueNames, queueNames),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := checkCount(cmd, count); err != nil {
				return err
			}
			if args[0] == args[1] {
				return misuse(cmd, "the source and the target are the same queue")
			}
			return c.connect(cmd.Context(), args, func(ctx context.Context, conn *client.Conn, args []string) error {
				m := &move{cli: c, conn: conn, source: conn.Queue(args[0]), target: conn.Queue(args[1])}
				return m.run(ctx, count)
			})
		},
	}
	numberVar(cmd.Flags(), &count, "count", 0, "move at most this many messages")
	return cmd
}

type move struct {
	*cli
	conn           *client.Conn
	source, target client.Queue
	moved          atomic.Int64
}

func (m *move) run(ctx context.Context, limit int) error {
	var source client.QueueInfo
	switch err := m.within(ctx, func(ctx context.Context) (err error) {
		source, err = m.source.Info(ctx)
		return err
	}); {
	case err != nil:
		return err
	case source.Paused:
		return fmt.Errorf("queue %q is paused, so it hands out no messages; run `ferry queue resume` first", source.Name)
	case source.AutoDelete && source.Consumers == 0:
		return fmt.Errorf("queue %q is auto-delete and has no consumer, so the end of the move would delete it; start a consumer first", source.Name)
	}
	total := source.Ready
	if limit > 0 {
		total = min(total, limit)
	}

	stopProgress := showProgress(false, func() string { return fmt.Sprintf("%d of %d moved", m.moved.Load(), total) })
	err := m.all(ctx, total)
	stopProgress()
	moved := int(m.moved.Load())
	if errors.Is(err, client.ErrUnroutable) {
		err = errors.New(err.Error()) // The hint for this kind names a flag of publish.
	}
	if err != nil {
		return fmt.Errorf("%w (%s moved)", err, counted(moved, "message"))
	}
	return m.print(map[string]int{"moved": moved}, "Moved "+counted(moved, "message")+".")
}

// all makes up for the commits whose deliveries a reconnect took away.
func (m *move) all(ctx context.Context, total int) (err error) {
	for range movePasses {
		left := total - int(m.moved.Load())
		if left == 0 {
			return nil
		}
		if err = m.pass(ctx, left); !errors.Is(err, client.ErrConflict) {
			break
		}
	}
	return err
}

// pass begins up to count commits, and stops at the first that fails.
func (m *move) pass(ctx context.Context, count int) (err error) {
	consuming, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	commits := make(chan *client.Confirmation, movePrefetch)
	var consumeErr error
	go func() {
		defer close(commits)
		var seen activity
		consumeErr = m.source.Consume(consuming, func(ctx context.Context, message *client.Message) error {
			seen.received.Add(1)
			commit := m.conn.Atomic()
			commit.Publish(m.target, message.Body, client.PropertiesOf(message))
			commit.Ack(message)
			commits <- commit.CommitAsync(ctx)
			if seen.written.Add(1) == int64(count) {
				stop(errFinished)
			}
			return client.ErrRelease // If the commit fails, the message keeps its place, unmarked.
		}, client.Prefetch(min(count, movePrefetch)), client.OnSubscribed(func() {
			go func() { stop(m.awaitIdle(consuming, m.queueDrained(m.source), moveIdle, &seen)) }()
		}))
	}()

	for commit := range commits {
		switch outcome := m.within(context.WithoutCancel(ctx), commit.Wait); {
		case outcome == nil:
			m.moved.Add(1)
		case errors.Is(outcome, client.ErrOutcomeUnknown):
			return outcome
		case err == nil:
			err = outcome
			stop(err)
		}
	}
	// Every commit has its answer, which settles any doubt that Consume has.
	if consumeErr != nil && !errors.Is(consumeErr, client.ErrOutcomeUnknown) {
		return consumeErr
	}
	if cause := context.Cause(consuming); err == nil && !errors.Is(cause, errFinished) {
		err = cause
	}
	return err
}
