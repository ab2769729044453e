package client_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

var errFailed = errors.New("failed")

func retriesWaitAndThenPark(s *scene) {
	later, q := s.declare("later"), s.declare("q", client.DeliveryLimit(2), client.RetryDelay(time.Hour))
	s.publish(later, "tomorrow")
	waiting := consume(s.T, later, func(context.Context, *client.Message) error { return client.RetryAfter(24*time.Hour, errFailed) })
	eventually(s.T, "it waits", func() bool { return info(s.T, later).Retrying == 1 })
	ok(s.T, waiting.drain())
	s.publish(q, "poison")
	ok(s.T, get(s.T, q).RetryAfter(s.ctx, time.Millisecond))
	s.changeLeader()

	if wait := time.Until(peek(s.T, later)[0].RetryAt); wait < 23*time.Hour || wait > 24*time.Hour {
		s.Errorf("the retry is in %v; want a day", wait)
	}
	ok(s.T, q.Update(s.ctx, client.RetryDelay(time.Millisecond)))
	var attempts atomic.Int32
	running := consume(s.T, q, func(context.Context, *client.Message) error {
		attempts.Add(1)
		return errFailed
	})
	eventually(s.T, "it is parked", func() bool { return info(s.T, q).Parked == 1 })
	ok(s.T, running.drain())
	equal(s.T, attempts.Load(), 2)
	equal(s.T, bodiesOf(peek(s.T, q, client.FromParked())), []string{"poison"})
	parked, err := s.conn.Admin().Parked(s.ctx)
	ok(s.T, err)
	equal(s.T, []string{parked[0].Queue, string(parked[0].Reason)}, []string{"q", "delivery_limit"})
	progress, err := q.Redrive(s.ctx, client.FromParked())
	ok(s.T, err)
	equal(s.T, progress, client.RedriveProgress{Total: 1, Examined: 1, Moved: 1})
	s.holds(q, "poison")
}

func nodeLossDoesNotCount(s *scene) { holdThrough(s.T, s.conn, s.changeLeader) }

// holdThrough has a handler hold a message through a fault, in a queue where one counted failure would park it.
func holdThrough(t *testing.T, conn *client.Conn, fault func()) {
	t.Helper()
	q := declare(t, conn, "q", client.DeliveryLimit(0))
	ok(t, q.Publish(bounded(t), nil))
	seen, proceed := make(chan int, 2), make(chan struct{})
	running := consume(t, q, func(_ context.Context, msg *client.Message) error {
		seen <- msg.Redeliveries
		<-proceed
		return nil
	})
	equal(t, receive(t, seen), 0)
	fault()
	close(proceed)
	equal(t, info(t, q).Parked, 0)
	equal(t, receive(t, seen), 1)
	ok(t, running.drain())
}

// The node lives, and would see the stream end if the client ended it before replacing the connection.
func TestGivingUpOnASilentNodeDoesNotCount(t *testing.T) {
	t.Parallel()
	cluster := proctest.StartCluster(t, 1)
	conn, relay := dialThroughRelay(t, cluster.URL())
	holdThrough(t, conn, func() {
		relay.deaf.Store(true)
		ok(t, errOf(conn.Queues(bounded(t))))
	})
}

func higherConsumerIsServedFirst(s *scene) {
	q := s.declare("q")
	low, toLow := forward()
	high, toHigh := forward()
	consume(s.T, q, low, client.ConsumerPriority(-1))
	consume(s.T, q, high, client.ConsumerPriority(5))
	s.changeLeader()
	s.awaitConsumers(q, 2)
	ok(s.T, q.PublishBatch(s.ctx, numbered(10)))
	for _, want := range numbered(10) {
		equal(s.T, receive(s.T, toHigh).Body, want)
	}
	equal(s.T, len(toLow), 0)
}

func exclusiveConsumerKeepsOthersOut(s *scene) {
	q := s.declare("q")
	handler, messages := forward()
	consume(s.T, q, handler, client.ExclusiveConsumer())
	s.changeLeader()
	s.publish(q, "mine")
	receive(s.T, messages)
	fails(s.T, q.Consume(s.ctx, handler), client.ErrLocked)
}

func oneConsumerIsActive(s *scene) {
	q := s.declare("q", client.SingleActiveConsumer())
	first, toFirst := forward()
	second, toSecond := forward()
	active := consume(s.T, q, first)
	s.changeLeader()
	s.awaitConsumers(q, 1)
	consume(s.T, q, second)
	ok(s.T, q.PublishBatch(s.ctx, numbered(10)))
	for _, want := range numbered(10) {
		equal(s.T, receive(s.T, toFirst).Body, want)
	}
	ok(s.T, active.drain())
	s.publish(q, "next")
	equal(s.T, string(receive(s.T, toSecond).Body), "next")
}

func longHandlerKeepsItsMessage(s *scene) {
	const timeout = 2 * time.Second
	q := s.declare("q", client.ConsumerTimeout(timeout), client.DeliveryLimit(0))
	started := make(chan struct{}, 2)
	running := consume(s.T, q, func(ctx context.Context, _ *client.Message) error {
		started <- struct{}{}
		select {
		case <-time.After(timeout * 7 / 4):
		case <-ctx.Done():
		}
		return ctx.Err()
	})
	s.changeLeader()
	s.publish(q, "long")
	receive(s.T, started)
	ok(s.T, running.drain()) // It extends during a drain too.
	got := info(s.T, q)
	equal(s.T, got.Ready+got.Unacked+got.Retrying+got.Parked, 0)
}

func extendedLeaseHolds(s *scene) {
	q := s.declare("q")
	ok(s.T, q.PublishBatch(s.ctx, numbered(2)))
	kept := get(s.T, q, client.Lease(2*time.Second))
	ok(s.T, kept.Extend(s.ctx, time.Hour))
	lapsed := get(s.T, q, client.Lease(2*time.Second))
	s.changeLeader()
	s.holds(q, "1")
	fails(s.T, lapsed.Extend(s.ctx, time.Hour), client.ErrNotFound)
	ok(s.T, kept.Retry(s.ctx))
	s.holds(q, "0", "1")
}

func keysKeepTheirOrder(s *scene) {
	const keys = 8
	q := s.declare("q", client.RetryDelay(time.Millisecond))
	var mu sync.Mutex
	next, failed, handled := map[string]int{}, map[string]bool{}, 0
	consume(s.T, q, func(_ context.Context, msg *client.Message) error {
		n, _ := strconv.Atoi(string(msg.Body))
		mu.Lock()
		defer mu.Unlock()
		switch want := next[msg.OrderKey]; {
		case n == want-1 && msg.Redelivered(): // Its acknowledgement went with the node.
		case n != want:
			s.Errorf("key %s got %d; want %d", msg.OrderKey, n, want)
		case n%5 == 0 && !failed[msg.OrderKey]:
			failed[msg.OrderKey] = true
			return errFailed
		default:
			next[msg.OrderKey], failed[msg.OrderKey], handled = n+1, false, handled+1
		}
		return nil
	}, client.Concurrency(4))
	rounds := 0
	publishRounds := func() {
		for range 10 {
			for key := range keys {
				ok(s.T, q.FireAndForget(s.ctx, []byte(strconv.Itoa(rounds)), client.OrderKey(strconv.Itoa(key))))
			}
			rounds++
		}
		ok(s.T, s.conn.Flush(s.ctx))
	}
	s.changeLeaderDuring(func(func() bool) { publishRounds() })
	publishRounds()
	eventually(s.T, "all are handled", func() bool {
		mu.Lock()
		defer mu.Unlock()
		return handled == rounds*keys
	})
}

func TestStuckHandlerTimesOutAndTheConsumerCarriesOn(t *testing.T) {
	t.Parallel()
	ctx, conn, _ := setUp(t)
	q := declare(t, conn, "timed", client.ConsumerTimeout(time.Second))
	ok(t, q.Publish(ctx, nil))
	causes, proceed, handled := make(chan error, 1), make(chan struct{}), make(chan error, 1)
	running := consume(t, q, func(ctx context.Context, msg *client.Message) error {
		if msg.Redelivered() {
			handled <- ctx.Err()
			return nil
		}
		<-ctx.Done()
		causes <- context.Cause(ctx)
		<-proceed
		return nil
	}, client.MaxExtension(time.Millisecond))
	fails(t, receive(t, causes), client.ErrTimedOut)
	equal(t, info(t, q).Consumers, 0) // It takes nothing while its only worker is stuck.
	close(proceed)
	ok(t, receive(t, handled))
	ok(t, running.drain())
}

func TestReleasingHandlerDoesNotSpin(t *testing.T) {
	t.Parallel()
	ctx, _, q := setUp(t)
	ok(t, q.Publish(ctx, nil))
	attempts := make(chan time.Time, 1000)
	running := consume(t, q, func(context.Context, *client.Message) error {
		attempts <- time.Now()
		return client.ErrRelease
	})
	first, _, third := receive(t, attempts), receive(t, attempts), receive(t, attempts)
	if gap := third.Sub(first); gap < 200*time.Millisecond {
		t.Fatalf("it came twice more within %v; want a pause of 100ms before each", gap)
	}
	ok(t, running.drain())
	equal(t, get(t, q).Redeliveries, 0)
}
