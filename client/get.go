package client

import (
	"context"
	"errors"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ferrymq/ferry/api"
)

// A Delivery is a message that [Queue.Get] took. Unless it is settled within its lease, it returns to the queue,
// and settling it fails with [ErrNotFound].
type Delivery struct {
	Message
	conn  *Conn
	lease *receipt // Its own, since the caller may overwrite the Message.
}

// A GetOption is a setting for [Queue.Get].
type GetOption struct {
	apply func(*api.GetRequest)
}

// Lease sets how long the caller has to settle the delivery: 30 seconds by default, and 12 hours at most.
func Lease(d time.Duration) GetOption {
	return GetOption{func(r *api.GetRequest) { r.Lease = durationpb.New(d) }}
}

// Get takes the queue's next message, or fails with [ErrEmpty] if none is ready. [Queue.Consume] is far faster.
func (q Queue) Get(ctx context.Context, opts ...GetOption) (*Delivery, error) {
	request := &api.GetRequest{Queue: q.name, Limit: 1}
	for _, opt := range opts {
		opt.apply(request)
	}
	// A message whose delivery is lost returns with its lease, so asking again loses nothing.
	response, err := call(ctx, q.conn, idempotent, (*link).Get, request)
	if err != nil {
		return nil, err
	}
	if len(response.GetDeliveries()) == 0 {
		return nil, ErrEmpty
	}
	msg := received(response.GetDeliveries()[0], response.GetConsumer(), nil)
	return &Delivery{Message: *msg, conn: q.conn, lease: msg.receipt}, nil
}

func (d *Delivery) heldUnder() *receipt { return d.lease }

// Ack says that the message is handled, and returns once that is stored.
func (d *Delivery) Ack(ctx context.Context) error {
	return d.settle(ctx, &api.Settlement{Ack: []uint64{d.lease.tag}})
}

// Requeue returns the message to its place in the queue, marked as redelivered.
// That is at once, unless the queue has a [RetryDelay].
func (d *Delivery) Requeue(ctx context.Context) error {
	return d.settle(ctx, &api.Settlement{Requeue: []uint64{d.lease.tag}})
}

// Retry is Requeue after a wait that doubles with each failure, as for a [Handler]'s error.
func (d *Delivery) Retry(ctx context.Context) error {
	return d.settle(ctx, &api.Settlement{Retry: []uint64{d.lease.tag}})
}

// RetryAfter is Requeue after the given wait, of at most 366 days. With 0 it is Retry.
func (d *Delivery) RetryAfter(ctx context.Context, wait time.Duration) error {
	return d.settle(ctx, &api.Settlement{Retry: []uint64{d.lease.tag}, RetryAfter: durationpb.New(wait)})
}

// Extend replaces the lease with one that counts from now, of at most 12 hours.
func (d *Delivery) Extend(ctx context.Context, lease time.Duration) error {
	_, err := call(ctx, d.conn, idempotent, (*link).Extend, &api.ExtendRequest{Consumer: d.lease.consumer, Lease: durationpb.New(lease)})
	return err
}

// Reject dead-letters the message, or discards it if the queue has no dead-letter exchange.
func (d *Delivery) Reject(ctx context.Context) error {
	return d.settle(ctx, &api.Settlement{Reject: []uint64{d.lease.tag}})
}

func (d *Delivery) settle(ctx context.Context, settlement *api.Settlement) error {
	attempts := 0
	attempt := func(l *link, ctx context.Context, r *api.SettleRequest, opts ...grpc.CallOption) (*api.SettleResponse, error) {
		attempts++
		return l.Settle(ctx, r, opts...)
	}
	_, err := call(ctx, d.conn, idempotent, attempt, &api.SettleRequest{Consumer: d.lease.consumer, Settlement: settlement})
	if attempts > 1 && errors.Is(err, ErrNotFound) {
		return outcomeUnknown(err) // An earlier attempt may be what ended the lease.
	}
	return err
}
