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
	conn          *Conn
	consumer, tag uint64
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
	d := response.GetDeliveries()[0]
	return &Delivery{Message: messageFromAPI(d), conn: q.conn, consumer: response.GetConsumer(), tag: d.GetTag()}, nil
}

// Ack says that the message is handled, and returns once that is stored.
func (d *Delivery) Ack(ctx context.Context) error {
	return d.settle(ctx, &api.Settlement{Ack: []uint64{d.tag}})
}

// Requeue returns the message to its place in the queue, marked as redelivered.
func (d *Delivery) Requeue(ctx context.Context) error {
	return d.settle(ctx, &api.Settlement{Requeue: []uint64{d.tag}})
}

// Reject discards the message.
func (d *Delivery) Reject(ctx context.Context) error {
	return d.settle(ctx, &api.Settlement{Reject: []uint64{d.tag}})
}

func (d *Delivery) settle(ctx context.Context, settlement *api.Settlement) error {
	attempts := 0
	attempt := func(l *link, ctx context.Context, r *api.SettleRequest, opts ...grpc.CallOption) (*api.SettleResponse, error) {
		attempts++
		return l.Settle(ctx, r, opts...)
	}
	_, err := call(ctx, d.conn, idempotent, attempt, &api.SettleRequest{Consumer: d.consumer, Settlement: settlement})
	if attempts > 1 && errors.Is(err, ErrNotFound) {
		return outcomeUnknown(err) // An earlier attempt may be what ended the lease.
	}
	return err
}
