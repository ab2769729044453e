package client

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/api"
)

const (
	// defaultPrefetch covers the round trip of an ack for one quick handler.
	defaultPrefetch = 256
	maxPrefetch     = 65_535
	maxRetryWait    = 366 * 24 * time.Hour
)

// A Handler handles one message, and what it returns settles it:
//
//   - nil acknowledges it.
//   - An error has it retried, marked, after a wait that doubles with each failure. See [RetryDelay] and [DeliveryLimit].
//   - An error made by [RetryAfter] sets that wait.
//   - An error made by [Reject] dead-letters it, or discards it if the queue has no dead-letter exchange.
//   - [ErrRelease] returns it unmarked.
//
// A message that it gives to [Atomic.Ack] is settled by the commit instead.
//
// Its context has the values of the one given to Consume, and is cancelled only if the Conn ends or the consumer times
// out, for which the cause is [ErrTimedOut]. A panic is not recovered.
type Handler func(ctx context.Context, msg *Message) error

// ErrRelease is what a [Handler] returns to hand back a message that it has not acted on.
var ErrRelease = errors.New("the message was released")

var errRejected = errors.New("rejected")

// Reject makes the error with which a [Handler] gives up a message that can never be handled. The cause may be nil.
func Reject(cause error) error {
	if cause == nil {
		return errRejected
	}
	return fmt.Errorf("%w: %w", errRejected, cause)
}

// RetryAfter makes the error with which a [Handler] has a message retried after wait, or after 366 days if that is
// less. A wait that is not positive means the usual one. The cause may be nil.
func RetryAfter(wait time.Duration, cause error) error {
	return &timedRetry{min(max(wait, 0), maxRetryWait), cause}
}

type timedRetry struct {
	wait  time.Duration
	cause error
}

func (r *timedRetry) Unwrap() error { return r.cause }

func (r *timedRetry) Error() string {
	if r.cause == nil {
		return fmt.Sprintf("retry after %v", r.wait)
	}
	return fmt.Sprintf("retry after %v: %v", r.wait, r.cause)
}

// A ConsumeOption is a setting for [Queue.Consume].
type ConsumeOption struct {
	apply func(*consumeSettings)
}

type consumeSettings struct {
	concurrency  int
	prefetch     *int
	priority     int32
	exclusive    bool
	maxExtension *time.Duration
	onSubscribed func()
}

// Concurrency sets how many handlers run at once. The default, 1, handles messages in the queue's order.
func Concurrency(n int) ConsumeOption {
	return ConsumeOption{func(s *consumeSettings) { s.concurrency = n }}
}

// Prefetch sets how many unsettled messages the consumer may hold, from 1 to 65,535. The default is 256, or twice the
// concurrency if that is more. With 1, work goes to whichever consumer is free.
func Prefetch(n int) ConsumeOption {
	return ConsumeOption{func(s *consumeSettings) { s.prefetch = &n }}
}

// ConsumerPriority ranks the consumer: it gets messages only while all those of a higher priority are full.
// The default is 0.
func ConsumerPriority(p int32) ConsumeOption {
	return ConsumeOption{func(s *consumeSettings) { s.priority = p }}
}

// ExclusiveConsumer keeps other consumers out, and fails with [ErrLocked] if the queue has one.
func ExclusiveConsumer() ConsumeOption {
	return ConsumeOption{func(s *consumeSettings) { s.exclusive = true }}
}

// MaxExtension bounds a handler that is stuck, on a queue with a [ConsumerTimeout]. By default the consumer extends its
// deliveries for as long as its handlers run. With this, it stops while any has run for d, and so times out.
func MaxExtension(d time.Duration) ConsumeOption {
	return ConsumeOption{func(s *consumeSettings) { s.maxExtension = &d }}
}

// OnSubscribed calls f once, when the consumer has first started and before any handler runs.
func OnSubscribed(f func()) ConsumeOption {
	return ConsumeOption{func(s *consumeSettings) { s.onSubscribed = f }}
}

// Consume passes the queue's messages to handler until ctx ends, and subscribes again after each reconnect or
// timeout. Messages that were unsettled then come again, marked.
//
// When ctx ends it drains: no handler starts, those that are running finish, and the other messages go back unmarked.
// It returns nil once the settlements are stored, and [ErrOutcomeUnknown] if that cannot be confirmed. It returns early
// if the queue is deleted, the permission is lost or the Conn ends. No handler is running when it returns.
func (q Queue) Consume(ctx context.Context, handler Handler, opts ...ConsumeOption) error {
	settings := consumeSettings{concurrency: 1}
	for _, opt := range opts {
		opt.apply(&settings)
	}
	if settings.concurrency < 1 || settings.concurrency > maxPrefetch {
		return failf(ErrInvalid, "the concurrency is %d; give 1 to %d", settings.concurrency, maxPrefetch)
	}
	if settings.prefetch == nil {
		settings.prefetch = new(min(max(defaultPrefetch, 2*settings.concurrency), maxPrefetch))
	}
	if *settings.prefetch < 1 || *settings.prefetch > maxPrefetch {
		return failf(ErrInvalid, "the prefetch is %d; give 1 to %d", *settings.prefetch, maxPrefetch)
	}
	if handler == nil {
		return failf(ErrInvalid, "the handler is nil; give a function")
	}
	return q.consume(ctx, handler, settings)
}

func (q Queue) consume(ctx context.Context, handler Handler, settings consumeSettings) error {
	c := newConsumer(ctx, q.conn, &api.Subscribe{
		Queue: q.name, Prefetch: uint32(*settings.prefetch), Priority: settings.priority, Exclusive: settings.exclusive,
	}, handler, settings)
	subscribed := false
	c.onStart = func(*link, *api.ConsumeResponse) {
		if subscribed {
			return
		}
		subscribed = true
		q.conn.temporary.consumerStarted(q.name)
		if settings.onSubscribed != nil {
			settings.onSubscribed()
		}
	}
	err := c.run()
	if subscribed {
		q.conn.temporary.consumerEnded(q.name, errors.Is(err, ErrNotFound))
	}
	return err
}
