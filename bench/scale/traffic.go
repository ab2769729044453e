package main

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// window is each publisher's unconfirmed messages, and each consumer's prefetch.
	window = 500
	// maxLead is how far publishers may be ahead of consumers in a flow.
	maxLead = 10_000
)

// A publisher sends message number i.
type publisher func(ctx context.Context, conn *client.Conn, i int) *client.Confirmation

func randomBody(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.Read(body) // It never fails.
	return body
}

func plainly(queue string, size int) publisher {
	body := randomBody(size)
	return func(ctx context.Context, conn *client.Conn, _ int) *client.Confirmation {
		return conn.Queue(queue).PublishAsync(ctx, body)
	}
}

// paced holds a publisher to a rate, counted from now.
func paced(perSecond int, publish publisher) publisher {
	start := time.Now()
	return func(ctx context.Context, conn *client.Conn, i int) *client.Confirmation {
		time.Sleep(time.Until(start.Add(time.Duration(i) * time.Second / time.Duration(perSecond))))
		return publish(ctx, conn, i)
	}
}

// fill publishes through every node, until all of the messages are confirmed.
func (c *cluster) fill(count int, publish publisher) step {
	var next atomic.Int64
	return c.onEachNode(func(ctx context.Context, _ int, conn *client.Conn) error {
		var unconfirmed [window]*client.Confirmation
		for turn, idle := 0, 0; idle < window; turn++ {
			slot := &unconfirmed[turn%window]
			if *slot != nil {
				if err := (*slot).Wait(ctx); err != nil {
					return err
				}
			}
			if i := int(next.Add(1)) - 1; i < count {
				*slot = publish(ctx, conn, i)
			} else {
				*slot, idle = nil, idle+1
			}
		}
		return nil
	})
}

// drain consumes through every node, until a count of messages has come and their acknowledgements are stored.
func (c *cluster) drain(queue string, count int, received *atomic.Int64) step {
	return func(ctx context.Context) error {
		ctx, stop := context.WithCancel(ctx)
		defer stop()
		err := c.onEachNode(func(ctx context.Context, _ int, conn *client.Conn) error {
			return conn.Queue(queue).Consume(ctx, func(context.Context, *client.Message) error {
				if received.Add(1) == int64(count) {
					stop()
				}
				return nil
			}, client.Prefetch(window))
		})(ctx)
		if err == nil && received.Load() != int64(count) {
			err = fmt.Errorf("%d messages came from queue %q, want %d", received.Load(), queue, count)
		}
		return err
	}
}

// flow publishes and consumes at once, so that the queue stays short. Of the messages, all but the strays reach it.
func (c *cluster) flow(queue string, count, strays int, publish publisher) step {
	var received atomic.Int64
	fill := c.fill(count, func(ctx context.Context, conn *client.Conn, i int) *client.Confirmation {
		for int64(i-i*strays/count)-received.Load() > maxLead && ctx.Err() == nil {
			time.Sleep(time.Millisecond)
		}
		return publish(ctx, conn, i)
	})
	return func(ctx context.Context) error { return together(ctx, fill, c.drain(queue, count-strays, &received)) }
}

// longestWait runs work while a client of each node sends itself one message after another, through a queue of its own.
// It returns the longest time from a publish to its delivery.
func (c *cluster) longestWait(ctx context.Context, work step) (time.Duration, error) {
	waits := make([]time.Duration, len(c.NodeURLs))
	var probes []step
	for node, url := range c.NodeURLs {
		conn, err := client.Dial(ctx, url)
		if err != nil {
			return 0, err
		}
		defer conn.Close() //nolint:errcheck // Its last message does not matter.
		queue, err := conn.DeclareQueue(ctx, "", client.Exclusive())
		if err != nil {
			return 0, err
		}
		probes = append(probes, probe(queue, &waits[node]))
	}
	err := during(ctx, work, probes...)
	return slices.Max(waits), err
}

// probeGap is short beside the pauses that matter.
const probeGap = 2 * time.Millisecond

func probe(queue client.Queue, longest *time.Duration) step {
	arrived := make(chan struct{}, 1)
	receive := func(ctx context.Context) error {
		return queue.Consume(ctx, func(context.Context, *client.Message) error {
			arrived <- struct{}{}
			return nil
		}, client.OnSubscribed(func() { arrived <- struct{}{} }))
	}
	send := func(ctx context.Context) error {
		await := func() {
			select {
			case <-arrived:
			case <-ctx.Done():
			}
		}
		for await(); wake.Sleep(ctx, probeGap); {
			sent := time.Now()
			if err := queue.Publish(ctx, nil); err != nil && ctx.Err() == nil {
				return err
			}
			await()
			*longest = max(*longest, time.Since(sent))
		}
		return nil
	}
	return func(ctx context.Context) error { return together(ctx, receive, send) }
}
