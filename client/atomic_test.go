package client_test

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

func transformIsExactlyOnce(s *scene) {
	in, left, right := s.declare("in"), s.declare("left"), s.declare("right")
	running := consume(s.T, in, func(ctx context.Context, msg *client.Message) error {
		commit := s.conn.Atomic()
		commit.Publish(left, msg.Body)
		commit.Publish(right, msg.Body)
		commit.Ack(msg)
		commit.CommitAsync(ctx)
		return nil
	})
	total := 0
	publishMore := func() {
		for range 200 {
			ok(s.T, in.FireAndForget(s.ctx, []byte(strconv.Itoa(total))))
			total++
		}
		ok(s.T, s.conn.Flush(s.ctx))
	}
	s.changeLeaderDuring(func(gone func() bool) {
		for publishMore(); !gone() && total < 10_000; {
			publishMore()
		}
	})
	publishMore()
	s.holds(left, texts(numbered(total))...)
	s.holds(right, texts(numbered(total))...)
	ok(s.T, running.drain())
	equal(s.T, info(s.T, in), client.QueueInfo{Name: "in"})
}

func halfMessagesAppearTogether(s *scene) {
	q, other := s.declare("q"), s.declare("other")
	batch := s.conn.Atomic()
	batch.Publish(q, []byte("delayed"), client.Delay(100*time.Millisecond))
	batch.Publish(q, []byte("first"))
	batch.Publish(other, []byte("second"))
	id, err := batch.Prepare(s.ctx, "billing", client.CheckAfter(time.Hour))
	ok(s.T, err)
	s.changeLeader()
	equal(s.T, undecided(s.T, s.conn)[0].Messages, 3)
	s.holds(q)
	ok(s.T, s.conn.Commit(s.ctx, id))
	s.holds(other, "second")
	s.holds(q, "first", "delayed")
}

func TestProducerPublishesABatch(t *testing.T) {
	ctx, conn, q := setUp(t)
	producer := produce(t, conn, answer(client.Unknown))
	for _, outcome := range []error{errFailed, nil} {
		batch := conn.Atomic()
		for _, body := range numbered(2) {
			batch.Publish(q, body)
		}
		equal(t, producer.PublishAtomic(ctx, batch, func(context.Context, client.TxID) error { return outcome }), outcome)
	}
	equal(t, contents(t, q), []string{"0", "1"})
}

func TestAtomicIsRefusedWhole(t *testing.T) {
	ctx, conn, q := setUp(t)
	out, full := declare(t, conn, "out"), declare(t, conn, "full", client.MaxLength(0), client.OnOverflow(client.RejectPublish))
	ok(t, q.PublishBatch(ctx, numbered(2)))
	first, second := get(t, q), get(t, q)
	commit := func(to client.Queue) error {
		a := conn.Atomic()
		a.Publish(out, []byte("result"))
		a.Publish(to, []byte("copy"))
		a.Ack(first)
		a.Reject(second)
		return a.Commit(ctx)
	}
	fails(t, commit(full), client.ErrFull)
	fails(t, commit(conn.Queue("missing")), client.ErrUnroutable)
	equal(t, []int{info(t, q).Unacked, info(t, out).Ready}, []int{2, 0})
	ok(t, commit(out))
	fails(t, commit(out), client.ErrConflict)
	equal(t, info(t, q), client.QueueInfo{Name: "q"})
	equal(t, contents(t, out), []string{"result", "copy"})
}

func TestHandlerCannotAcknowledgeWithoutItsCommit(t *testing.T) {
	ctx, conn, q := setUp(t)
	ok(t, q.Publish(ctx, []byte("m")))
	attempts := make(chan struct{}, 100)
	running := consume(t, q, func(ctx context.Context, msg *client.Message) error {
		attempts <- struct{}{}
		commit := conn.Atomic()
		commit.Ack(msg)
		commit.Publish(conn.Queue("late"), msg.Body)
		commit.CommitAsync(ctx)
		return nil
	})
	receive(t, attempts)
	receive(t, attempts)
	late := declare(t, conn, "late")
	eventually(t, "a retry commits", func() bool { return info(t, late).Ready == 1 })
	ok(t, running.drain())
	equal(t, info(t, q), client.QueueInfo{Name: "q"})
}

func TestOneCommitSpansManyHandlers(t *testing.T) {
	ctx, conn, q := setUp(t)
	out := declare(t, conn, "out")
	ok(t, q.PublishBatch(ctx, numbered(5)))
	batch, sum, seen := conn.Atomic(), []byte(nil), make(chan error, 5)
	running := consume(t, q, func(ctx context.Context, msg *client.Message) (err error) {
		batch.Ack(msg)
		if sum = append(sum, msg.Body...); len(sum) == 3 {
			batch.Publish(out, sum)
			err = batch.Commit(ctx)
			batch = conn.Atomic()
		}
		seen <- err
		return err
	})
	for range 5 {
		ok(t, receive(t, seen))
	}
	ok(t, running.drain()) // The last two were never committed, so they go back.
	fails(t, batch.Commit(ctx), client.ErrConflict)
	equal(t, contents(t, out), []string{"012"})
	equal(t, bodiesOf(peek(t, q)), []string{"3", "4"})
}

func TestAtomicLimitsAndMistakes(t *testing.T) {
	ctx, conn, q := setUp(t)
	filled := func(count int, body []byte, opts ...client.PublishOption) *client.Atomic {
		a := conn.Atomic()
		for range count {
			a.Publish(q, body, opts...)
		}
		return a
	}
	// Any two of these in one batch would be past its limit.
	var confirmations []*client.Confirmation
	for _, count := range []int{1, 10_000, 6000, 6000, 6000, 6000, 6000} {
		confirmations = append(confirmations, filled(count, nil).CommitAsync(ctx))
	}
	for _, confirmation := range confirmations {
		ok(t, confirmation.Wait(ctx))
	}
	ok(t, conn.Atomic().Commit(ctx))

	notSent(t, filled(10_001, nil).Commit(ctx), client.ErrTooLarge)
	notSent(t, filled(3, make([]byte, 7<<20)).Commit(ctx), client.ErrTooLarge)
	notSent(t, filled(11, nil, client.Header("h", client.List(slices.Repeat([]client.Value{{}}, 100_000)...))).Commit(ctx), client.ErrTooLarge)
	notSent(t, filled(1, nil, client.ID("\xff")).Commit(ctx), client.ErrInvalid)
	stray := filled(1, nil)
	stray.Ack(&client.Message{})
	notSent(t, stray.Commit(ctx), client.ErrInvalid)
	settling := filled(1, nil)
	settling.Ack(get(t, q))
	fails(t, errOf(settling.Prepare(ctx, "billing")), client.ErrInvalid)
	spent := filled(1, nil)
	ok(t, spent.Commit(ctx))
	notSent(t, spent.Commit(ctx), client.ErrInvalid)
	equal(t, info(t, q).Ready, 40_001)
}

func TestCommitWhoseAnswerWasLostTakesEffectOnce(t *testing.T) {
	_, url := freshVHost(t)
	ctx, observer := bounded(t), dial(t, url)
	conn, relay := dialThroughRelay(t, url)
	q, out := declare(t, conn, "q"), declare(t, observer, "out")
	ok(t, q.Publish(ctx, nil))
	commit := conn.Atomic()
	commit.Ack(get(t, q))
	commit.Publish(out, []byte("result"))
	relay.deaf.Store(true)
	confirmation := commit.CommitAsync(ctx)
	eventually(t, "it has taken effect", func() bool { return info(t, out).Ready == 1 })
	ok(t, relay.near.Close())
	ok(t, confirmation.Wait(ctx))
	equal(t, contents(t, out), []string{"result"})
}
