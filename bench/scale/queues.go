package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/client"
)

const (
	manyQueues = 100_000
	// idleTime covers two rounds of the scrub, so that no figure turns on whether one falls in it.
	idleTime = time.Minute
	// binders is how many calls are under way at once, where their rate does not matter.
	binders = 64
)

func queueName(i int) string { return fmt.Sprintf("customer.%06d", i) }

// queues declares many queues, and then binds each and gives it a message.
func queues(ctx context.Context, c *cluster) error {
	count := c.sized(manyQueues)
	idleWithNone, err := c.idleShare(ctx, idleTime)
	if err != nil {
		return err
	}
	declare := func(ctx context.Context) (err error) {
		start := time.Now()
		for i := 0; i < count && err == nil; i++ {
			_, err = c.conns[i%len(c.conns)].DeclareQueue(ctx, queueName(i))
		}
		if err == nil {
			c.atLeast("Declared one by one", float64(count)/time.Since(start).Seconds(), 500, perSecond)
		}
		return err
	}
	idle := func(ctx context.Context) error {
		share, err := c.idleShare(ctx, idleTime)
		if err == nil {
			c.note("Idle with no queues, of a core", idleWithNone, percent)
			c.atMost("Idle with them, of a core", share, idleWithNone+0.5, percent)
		}
		return err
	}
	return inTurn(ctx, declare, c.awaitSnapshot, idle, c.weigh("Peak memory for each", count, 2*kib),
		func(ctx context.Context) error { return c.useQueues(ctx, count) },
		c.weigh("With a binding and a message in each", count, 0),
		func(ctx context.Context) error { return pause(ctx, c) })
}

// awaitSnapshot lets the nodes finish with what they were last asked. They take a snapshot within 30 s of a change.
func (c *cluster) awaitSnapshot(ctx context.Context) error {
	snapshots := c.watch(snapshotFiles)
	for range 31 {
		done := snapshots.fewest() > 0
		if err := c.rest(ctx, time.Second); err != nil || done {
			return err
		}
		snapshots.look()
	}
	return nil
}

// weigh shares the whole of a node's peak memory among some things. A target of zero is none.
func (c *cluster) weigh(figure string, count int, target float64) step {
	return func(context.Context) error {
		peak, err := c.highest(peakResident)
		if each := peak / float64(count); err == nil && target == 0 {
			c.note(figure, each/kib, kibibytes)
		} else if err == nil {
			c.atMost(figure, each/kib, target/kib, kibibytes)
		}
		return err
	}
}

func (c *cluster) useQueues(ctx context.Context, count int) error {
	var next atomic.Int64
	workers := make([]step, binders)
	for w := range workers {
		workers[w] = func(ctx context.Context) (err error) {
			for i := int(next.Add(1)) - 1; i < count && err == nil; i = int(next.Add(1)) - 1 {
				err = c.conns[i%len(c.conns)].Queue(queueName(i)).Bind(ctx, "amq.direct", queueName(i))
			}
			return err
		}
	}
	body := randomBody(smallBody)
	return inTurn(ctx, func(ctx context.Context) error { return together(ctx, workers...) },
		c.fill(count, func(ctx context.Context, conn *client.Conn, i int) *client.Confirmation {
			return conn.Exchange("amq.direct").PublishAsync(ctx, queueName(i), body)
		}))
}

// idleShare returns the percentage of a core that the busiest node takes while clients ask nothing.
func (c *cluster) idleShare(ctx context.Context, over time.Duration) (float64, error) {
	before, err := c.read(cpuSeconds)
	if err != nil {
		return 0, err
	}
	took, err := timed(ctx, func(ctx context.Context) error { return c.rest(ctx, over) })
	if err != nil {
		return 0, err
	}
	used, err := c.growth(cpuSeconds, before)
	return 100 * used / took.Seconds(), err
}
