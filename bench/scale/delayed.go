package main

import (
	"context"
	"crypto/rand"
	"errors"
	mathrand "math/rand/v2"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/wake"
)

const delayedMessages = 1_000_000

// delayed stores messages that fall due at random within one second, and watches other queues as they do.
func delayed(withIDs bool) func(context.Context, *cluster) error {
	return func(ctx context.Context, c *cluster) error {
		count, body := c.sized(delayedMessages), randomBody(smallBody)
		send := func(ctx context.Context, conn *client.Conn, options ...client.PublishOption) *client.Confirmation {
			if withIDs {
				options = append(options, client.ID(rand.Text()))
			}
			return conn.Queue("due").PublishAsync(ctx, body, options...)
		}
		if err := c.declare(ctx, "due"); err != nil {
			return err
		}
		// As many that are not delayed show what the traffic alone costs, and how long it takes.
		took, err := timed(ctx, c.flow("due", count, 0, func(ctx context.Context, conn *client.Conn, _ int) *client.Confirmation {
			return send(ctx, conn)
		}))
		if err != nil {
			return err
		}
		before, err := c.read(peakResident)
		if err != nil {
			return err
		}
		due := time.Now().Add(2*took + time.Second)
		if err := c.fill(count, func(ctx context.Context, conn *client.Conn, _ int) *client.Confirmation {
			return send(ctx, conn, client.DeliverAt(due.Add(mathrand.N(time.Second))))
		})(ctx); err != nil {
			return err
		}
		if c.share >= 1 && time.Now().After(due) {
			return errors.New("messages fell due before all were stored; run it on a quieter machine")
		}
		if !wake.Sleep(ctx, time.Until(due)-100*time.Millisecond) {
			return context.Cause(ctx)
		}
		wait, err := c.longestWait(ctx, c.awaitQueue("due", func(q client.QueueInfo) bool { return q.Ready == count }))
		if err != nil {
			return err
		}
		released := time.Since(due)
		grown, err := c.growth(peakResident, before)
		if err != nil {
			return err
		}
		c.note("Peak memory before, under the same traffic", slices.Max(before)/mib, mebibytes)
		c.atMost("Peak memory added for each", grown/float64(count), 64, bytesEach)
		c.note("From the first one's time until all are in their queue", inMillis(released), millis)
		c.atMost("Longest wait on other queues meanwhile", inMillis(wait), inMillis(maxPause), millis)
		return c.drain("due", count, new(atomic.Int64))(ctx)
	}
}

func (c *cluster) awaitQueue(name string, holds func(client.QueueInfo) bool) step {
	return func(ctx context.Context) error {
		for {
			info, err := c.conns[0].Queue(name).Info(ctx)
			if err != nil || holds(info) {
				return err
			}
			time.Sleep(20 * time.Millisecond)
		}
	}
}
