package client_test

import (
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestEachMessageIsStoredOnceAndInOrderAcrossTheLossOfItsNode(t *testing.T) {
	t.Parallel()
	cluster := proctest.StartCluster(t, 3)
	for _, fault := range []struct {
		name         string
		past         int // How far past the leader the client's node is.
		strike, heal func(int)
	}{
		{"killed leader", 0, cluster.Kill, cluster.Restart},
		{"killed follower", 1, cluster.Kill, cluster.Restart},
		{"frozen leader", 0, cluster.Freeze, cluster.Thaw},
	} {
		t.Run(fault.name, func(t *testing.T) {
			node := (cluster.Leader() + fault.past) % 3
			conn := dial(t, cluster.NodeURL(node))
			streamThrough(t, conn, declare(t, conn, fault.name), func() { fault.strike(node) })
			fault.heal(node)
			cluster.AwaitReady(node)
		})
	}
}

// streamThrough publishes and consumes numbered messages, and strikes while some are unconfirmed.
func streamThrough(t *testing.T, conn *client.Conn, q client.Queue, strike func()) {
	const total, unconfirmed = 12_000, 200
	ctx := bounded(t)
	var next atomic.Uint64
	running := consume(t, q, func(_ context.Context, msg *client.Message) error {
		switch n := binary.BigEndian.Uint64(msg.Body); {
		case n == next.Load():
			next.Add(1)
		case n > next.Load() || !msg.Redelivered():
			t.Errorf("got message %d, with %d redeliveries; want %d", n, msg.Redeliveries, next.Load())
			next.Store(n + 1)
		}
		return nil
	})
	// Nothing consumes the copy, so its length shows any duplicate that a redelivery would hide.
	copied := declare(t, conn, q.Name()+" copy")
	x, err := conn.DeclareExchange(ctx, q.Name(), client.Fanout)
	ok(t, err)
	ok(t, q.Bind(ctx, x.Name(), ""))
	ok(t, copied.Bind(ctx, x.Name(), ""))

	confirmations, body := make([]*client.Confirmation, total), make([]byte, 256)
	halfway := make(chan struct{})
	var publisher sync.WaitGroup
	publisher.Go(func() {
		for n := range confirmations {
			binary.BigEndian.PutUint64(body, uint64(n))
			confirmations[n] = x.PublishAsync(ctx, "", body)
			if n >= unconfirmed {
				_ = confirmations[n-unconfirmed].Wait(ctx) // Checked below.
			}
			if n == total/2 {
				close(halfway)
			}
		}
	})
	receive(t, halfway)
	eventually(t, "half are stored", func() bool { return info(t, copied).Ready >= total/2 })
	strike()
	publisher.Wait()
	for _, confirmation := range confirmations {
		ok(t, confirmation.Wait(ctx))
	}
	eventually(t, "all are consumed", func() bool { return next.Load() == total })
	ok(t, running.drain())
	equal(t, info(t, q), client.QueueInfo{Name: q.Name()})
	equal(t, info(t, copied).Ready, total)
}

func TestFrozenNodeLeavesOutcomesUnknown(t *testing.T) {
	t.Parallel()
	cluster := proctest.StartCluster(t, 1)
	ctx, conn := bounded(t), dial(t, cluster.URL())
	hasty, err := client.DialWithAnswerLimit(ctx, cluster.URL(), 2*time.Second)
	ok(t, err)
	q, other := declare(t, hasty, "q"), declare(t, conn, "other")
	ok(t, q.Publish(ctx, []byte("before")))
	ok(t, other.Publish(ctx, nil))
	handling, proceed := make(chan struct{}), make(chan error)
	running := consume(t, other, func(context.Context, *client.Message) error {
		close(handling)
		return <-proceed
	})
	receive(t, handling)

	cluster.Freeze(0)
	overdue := q.PublishAsync(ctx, []byte("overdue"))
	fails(t, other.Publish(lasting(t, 500*time.Millisecond), nil), context.DeadlineExceeded, client.ErrOutcomeUnknown)
	running.cancel()
	proceed <- nil
	fails(t, errOf(other.Purge(ctx)), client.ErrOutcomeUnknown)
	fails(t, running.wait(), client.ErrOutcomeUnknown)
	fails(t, overdue.Wait(ctx), client.ErrOutcomeUnknown)

	cluster.Thaw(0)
	ok(t, errOf(q.Info(ctx)))
	ok(t, q.Publish(ctx, []byte("after")))
	count := map[string]int{}
	for _, body := range contents(t, q) {
		count[body]++
	}
	if count["before"] != 1 || count["overdue"] > 1 || count["after"] != 1 {
		t.Fatalf("stored %v; want before and after once, and overdue at most once", count)
	}
	ok(t, hasty.Close())
}
