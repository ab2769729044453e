package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ferrymq/ferry/client"
)

const (
	vhost = "features"
	// batchSize is each publisher's unconfirmed messages, each consumer's prefetch, and the messages in a half-message.
	batchSize = 500
	pollPause = time.Millisecond
)

// A trial is one timed run of one feature, with a connection to each node.
type trial struct {
	admin   client.Admin
	conns   []*client.Conn
	count   int
	body    []byte
	elapsed time.Duration
}

// A step is one part of a trial.
type step func(ctx context.Context, t *trial) error

func (bed testbed) begin(ctx context.Context, count int) (*trial, error) {
	t := &trial{admin: bed.control.Admin(), count: count, body: make([]byte, bed.size)}
	_, _ = rand.Read(t.body) // It never fails.
	if err := t.admin.CreateVHost(ctx, vhost); err != nil {
		return nil, err
	}
	for _, url := range bed.nodeURLs {
		conn, err := client.Dial(ctx, url+"/"+vhost)
		if err != nil {
			return nil, errors.Join(err, t.end(ctx))
		}
		t.conns = append(t.conns, conn)
	}
	return t, nil
}

func (t *trial) end(ctx context.Context) (err error) {
	for _, conn := range t.conns {
		err = errors.Join(err, conn.Close())
	}
	return errors.Join(err, t.admin.DeleteVHost(ctx, vhost))
}

func (t *trial) checkNothingIsLeft(ctx context.Context) error {
	queues, err := t.conns[0].Queues(ctx)
	for _, q := range queues {
		if left := q.Ready + q.Retrying + q.Unacked + q.Parked + q.DeadLetters; left > 0 {
			return fmt.Errorf("queue %q is left with %d messages", q.Name, left)
		}
	}
	return err
}

// onEachNode runs work on every connection at once.
func (t *trial) onEachNode(ctx context.Context, work func(context.Context, *client.Conn) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, conn := range t.conns {
		group.Go(func() error { return work(ctx, conn) })
	}
	return group.Wait()
}

func steps(all ...step) step {
	return func(ctx context.Context, t *trial) (err error) {
		for i := 0; i < len(all) && err == nil; i++ {
			err = all[i](ctx, t)
		}
		return err
	}
}

// timed adds the time of some steps to the trial's.
func timed(all ...step) step {
	return func(ctx context.Context, t *trial) error {
		defer func(start time.Time) { t.elapsed += time.Since(start) }(time.Now())
		return steps(all...)(ctx, t)
	}
}

// A publisher sends a trial's message number i.
type publisher func(ctx context.Context, conn *client.Conn, body []byte, i int) *client.Confirmation

// fill publishes the trial's messages, and waits until each is answered as wanted.
func fill(publish publisher, want error) step {
	return func(ctx context.Context, t *trial) error {
		var next atomic.Int64
		return t.onEachNode(ctx, func(ctx context.Context, conn *client.Conn) error {
			var window [batchSize]*client.Confirmation
			for turn, idle := 0, 0; idle < len(window); turn++ {
				slot := &window[turn%len(window)]
				if *slot != nil {
					if err := (*slot).Wait(ctx); !errors.Is(err, want) {
						return errors.Join(err, fmt.Errorf("a publish was not answered with %v", fmt.Sprint(want)))
					}
				}
				if i := int(next.Add(1)) - 1; i < t.count {
					*slot = publish(ctx, conn, t.body, i)
				} else {
					*slot, idle = nil, idle+1
				}
			}
			return nil
		})
	}
}

// A consumption is a way to drain a queue.
type consumption struct {
	queue string
	// handle returns what a client.Handler would. By default it acknowledges.
	handle func(ctx context.Context, conn *client.Conn, msg *client.Message) error
	// passes is how often each message is delivered, if more than once.
	passes  int
	options func(node int) []client.ConsumeOption
}

// drain consumes on every node until all of the trial's messages have come, and their settlements are stored.
func (c consumption) drain(ctx context.Context, t *trial) error {
	consuming, stop := context.WithCancel(ctx)
	defer stop()
	var received, nodes atomic.Int64
	want := int64(t.count * max(c.passes, 1))
	err := t.onEachNode(consuming, func(consuming context.Context, conn *client.Conn) error {
		options := []client.ConsumeOption{client.Prefetch(batchSize)}
		if c.options != nil {
			options = append(options, c.options(int(nodes.Add(1)))...)
		}
		return conn.Queue(c.queue).Consume(consuming, func(ctx context.Context, msg *client.Message) (err error) {
			if c.handle != nil {
				err = c.handle(ctx, conn, msg)
			}
			if received.Add(1) == want {
				stop()
			}
			return err
		}, options...)
	})
	if err == nil && received.Load() != want {
		err = fmt.Errorf("%d messages came from queue %q, want %d", received.Load(), c.queue, want)
	}
	return err
}

// await polls a queue until a condition holds.
func await(queue string, holds func(q client.QueueInfo, count int) bool) step {
	return func(ctx context.Context, t *trial) error {
		for {
			info, err := t.conns[0].Queue(queue).Info(ctx)
			if err != nil || holds(info, t.count) {
				return err
			}
			time.Sleep(pollPause)
		}
	}
}
