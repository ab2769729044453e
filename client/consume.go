package client

import (
	"context"
	"errors"
	"fmt"
)

const (
	// defaultPrefetch covers the round trip of an ack for one quick handler.
	defaultPrefetch = 256
	maxPrefetch     = 65_535
)

// A Handler handles one message, and what it returns settles it:
//
//   - nil acknowledges it.
//   - An error returns it to its place in the queue, marked, after a pause that grows with its redeliveries.
//   - An error made by [Reject] discards it.
//   - [ErrRelease] returns it unmarked.
//
// Its context has the values of the one given to Consume, and is cancelled only if the Conn ends. A panic is not recovered.
type Handler func(ctx context.Context, msg *Message) error

// ErrRelease is what a [Handler] returns to hand back a message that it has not acted on.
var ErrRelease = errors.New("the message was released")

var errRejected = errors.New("rejected")

// Reject makes the error with which a [Handler] discards a message that can never be handled. The cause may be nil.
func Reject(cause error) error {
	if cause == nil {
		return errRejected
	}
	return fmt.Errorf("%w: %w", errRejected, cause)
}

// A ConsumeOption is a setting for [Queue.Consume].
type ConsumeOption struct {
	apply func(*consumeSettings)
}

type consumeSettings struct {
	concurrency  int
	prefetch     *int
	onSubscribed func()
}

// Concurrency sets how many handlers run at once. The default, 1, handles messages in the queue's order.
func Concurrency(n int) ConsumeOption {
	return ConsumeOption{func(s *consumeSettings) { s.concurrency = n }}
}

// Prefetch sets how many unsettled messages the consumer may hold, from 1 to 65,535. The default is 256, or twice the
// concurrency if that is more. With 1, work goes to whichever consumer is free, and a failed message is not overtaken.
func Prefetch(n int) ConsumeOption {
	return ConsumeOption{func(s *consumeSettings) { s.prefetch = &n }}
}

// OnSubscribed calls f once, when the consumer has first started and before any handler runs.
func OnSubscribed(f func()) ConsumeOption {
	return ConsumeOption{func(s *consumeSettings) { s.onSubscribed = f }}
}

// Consume passes the queue's messages to handler until ctx ends, and subscribes again after each reconnect.
// Messages that were unsettled at a reconnect come again, marked.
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
	return newConsumer(ctx, q, handler, settings).run()
}
