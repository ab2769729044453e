package client_test

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

func TestHandlerResultSettlesTheMessage(t *testing.T) {
	ctx, _, q := setUp(t)
	ok(t, q.PublishBatch(ctx, numbered(4), client.OrderKey("k")))
	results := []error{nil, errors.New("try again"), nil, client.ErrRelease, nil, client.Reject(errors.New("hopeless"))}
	seen := make(chan string, 10)
	running := consume(t, q, func(_ context.Context, msg *client.Message) (err error) {
		seen <- string(msg.Body) + "/" + strconv.Itoa(msg.Redeliveries)
		err, results = results[0], results[1:]
		return err
	}, client.Prefetch(1))
	for _, want := range []string{"0/0", "1/0", "1/1", "2/0", "2/0", "3/0"} {
		equal(t, receive(t, seen), want)
	}
	ok(t, running.drain())
	equal(t, info(t, q), client.QueueInfo{Name: "q"})
}

func TestFailingHandlerPausesLongerEachTimeAndHoldsUpNothing(t *testing.T) {
	t.Parallel()
	ctx, _, q := setUp(t)
	ok(t, q.Publish(ctx, []byte("poison")))
	attempts, handled := make(chan time.Time, 1000), make(chan struct{})
	running := consume(t, q, func(_ context.Context, msg *client.Message) error {
		if string(msg.Body) != "poison" {
			close(handled)
			return nil
		}
		attempts <- time.Now()
		return errors.New("failed")
	})
	last := receive(t, attempts)
	for _, atLeast := range []time.Duration{100, 200, 400} {
		next := receive(t, attempts)
		if gap := next.Sub(last); gap < atLeast*time.Millisecond {
			t.Fatalf("it came again after %v; want at least %v", gap, atLeast*time.Millisecond)
		}
		last = next
	}
	ok(t, q.Publish(ctx, []byte("good")))
	receive(t, handled)
	ok(t, running.drain())
	equal(t, peek(t, q)[0].Redeliveries, 4+len(attempts))
}

func TestDrainFinishesRunningHandlersAndReleasesTheRest(t *testing.T) {
	ctx, _, q := setUp(t)
	ok(t, q.PublishBatch(ctx, numbered(20)))
	var started atomic.Int32
	finish := make(chan struct{})
	running := consume(t, q, func(ctx context.Context, _ *client.Message) error {
		started.Add(1)
		<-finish
		return ctx.Err()
	}, client.Concurrency(3))
	eventually(t, "three handlers run", func() bool { return started.Load() == 3 })
	running.cancel()
	eventually(t, "the other messages are back", func() bool { return info(t, q).Ready == 17 })
	close(finish)
	ok(t, running.wait())

	equal(t, started.Load(), 3)
	equal(t, info(t, q), client.QueueInfo{Name: "q", Ready: 17, Bytes: 27})
	equal(t, get(t, q).Content(), client.Message{Body: []byte("3"), Key: "q"})
}

func TestConsumersThatStopThemselvesTakeOneMessageEach(t *testing.T) {
	ctx, _, q := setUp(t)
	ok(t, q.PublishBatch(ctx, numbered(30)))
	for _, want := range numbered(30) {
		var got []client.Message
		once, cancel := context.WithCancel(ctx)
		ok(t, q.Consume(once, func(_ context.Context, msg *client.Message) error {
			got = append(got, msg.Content())
			cancel()
			return nil
		}))
		cancel()
		equal(t, got, []client.Message{{Body: want, Key: "q"}})
	}
}

func TestPrefetchOneSkipsABusyConsumer(t *testing.T) {
	ctx, _, q := setUp(t)
	busy, free := make(chan struct{}), make(chan struct{})
	slow := consume(t, q, func(context.Context, *client.Message) error {
		close(busy)
		<-free
		return nil
	}, client.Prefetch(1))
	ok(t, q.Publish(ctx, nil))
	receive(t, busy)
	handler, messages := forward()
	consume(t, q, handler, client.Prefetch(1))
	ok(t, q.PublishBatch(ctx, numbered(10)))
	for _, want := range numbered(10) {
		equal(t, receive(t, messages).Body, want)
	}
	close(free)
	ok(t, slow.drain())
}

func TestConsumeErrors(t *testing.T) {
	ctx, conn, q := setUp(t)
	handler, _ := forward()
	fails(t, conn.Queue("missing").Consume(ctx, handler), client.ErrNotFound)
	fails(t, conn.Queue("\xff").Consume(ctx, handler), client.ErrInvalid)
	fails(t, q.Consume(ctx, nil), client.ErrInvalid)
	for _, bad := range []client.ConsumeOption{client.Concurrency(0), client.Prefetch(0), client.Prefetch(65_536)} {
		fails(t, q.Consume(ctx, handler, bad), client.ErrInvalid)
	}

	running := consume(t, q, handler)
	fails(t, errOf(q.Delete(ctx, client.IfUnused())), client.ErrConflict)
	ok(t, errOf(q.Delete(ctx)))
	fails(t, running.wait(), client.ErrNotFound)
}

func TestGetAndSettle(t *testing.T) {
	ctx, _, q := setUp(t)
	fails(t, errOf(q.Get(ctx)), client.ErrEmpty)
	ok(t, q.PublishBatch(ctx, numbered(2)))
	first := get(t, q)
	equal(t, first.Redelivered(), false)
	ok(t, first.Requeue(ctx))
	again := get(t, q)
	equal(t, again.Content(), client.Message{Body: []byte("0"), Key: "q", Redeliveries: 1})
	ok(t, again.Reject(ctx))

	expired := get(t, q, client.Lease(20*time.Millisecond))
	retaken := get(t, q)
	equal(t, retaken.Redelivered(), true)
	fails(t, expired.Ack(ctx), client.ErrNotFound)
	ok(t, retaken.Ack(ctx))
	equal(t, info(t, q), client.QueueInfo{Name: "q"})
}
