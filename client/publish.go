package client

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Destination is where a message is published: a [Queue], or what [Exchange.Key] returns.
type Destination interface {
	route() route
}

type route struct {
	queue, exchange, key string
}

func (r route) route() route { return r }
func (q Queue) route() route { return route{queue: q.name} }

func (r route) request(body []byte) *api.PublishRequest {
	return &api.PublishRequest{Queue: r.queue, Exchange: r.exchange, Key: r.key, Message: &api.Message{Body: body}}
}

// Key names the exchange with a routing key, for [Atomic.Publish] and [Producer.Publish].
func (x Exchange) Key(key string) Destination { return x.route(key) }

func (x Exchange) route(key string) route { return route{exchange: x.name, key: key} }

// Publish stores a message in the queue, and returns once a majority of nodes has it on disk.
// Concurrent calls share batches. If ctx ends first, the error is [ErrOutcomeUnknown] unless nothing was sent.
func (q Queue) Publish(ctx context.Context, body []byte, opts ...PublishOption) error {
	return q.conn.publish(ctx, q.route(), body, opts).waitOrWithdraw(ctx)
}

// Publish routes a message by its key, and is otherwise like [Queue.Publish].
func (x Exchange) Publish(ctx context.Context, key string, body []byte, opts ...PublishOption) error {
	return x.conn.publish(ctx, x.route(key), body, opts).waitOrWithdraw(ctx)
}

// PublishAsync is [Queue.Publish] without the wait. It blocks, under ctx, only while 32 MiB or 100,000 of the Conn's
// messages are unconfirmed. Messages are stored in the order of the calls, and body may be reused once it returns.
func (q Queue) PublishAsync(ctx context.Context, body []byte, opts ...PublishOption) *Confirmation {
	return new(q.conn.publish(ctx, q.route(), body, opts))
}

// PublishAsync routes a message by its key, and is otherwise like [Queue.PublishAsync].
func (x Exchange) PublishAsync(ctx context.Context, key string, body []byte, opts ...PublishOption) *Confirmation {
	return new(x.conn.publish(ctx, x.route(key), body, opts))
}

// PublishBatch stores messages in order, each with the same options, and waits for them all.
// Each succeeds or fails by itself, and the error is a [*BatchError].
func (q Queue) PublishBatch(ctx context.Context, bodies [][]byte, opts ...PublishOption) error {
	return q.conn.publishBatch(ctx, q.route(), bodies, opts)
}

// PublishBatch routes messages by one key, and is otherwise like [Queue.PublishBatch].
func (x Exchange) PublishBatch(ctx context.Context, key string, bodies [][]byte, opts ...PublishOption) error {
	return x.conn.publishBatch(ctx, x.route(key), bodies, opts)
}

// FireAndForget is [Queue.PublishAsync] with the answer dropped: if Ferry refuses the message, nobody is told.
// An error means that nothing was sent.
func (q Queue) FireAndForget(ctx context.Context, body []byte, opts ...PublishOption) error {
	return q.conn.publish(ctx, q.route(), body, opts).err
}

// FireAndForget routes a message by its key, and is otherwise like [Queue.FireAndForget].
func (x Exchange) FireAndForget(ctx context.Context, key string, body []byte, opts ...PublishOption) error {
	return x.conn.publish(ctx, x.route(key), body, opts).err
}

// Flush waits until Ferry has answered everything published so far. A refusal is an answer, which only its
// [Confirmation] reports.
func (c *Conn) Flush(ctx context.Context) error {
	for _, b := range c.publisher.pending() {
		if !b.wait(ctx) {
			return outcomeUnknown(c.holdUp(ctx))
		}
		if b.err != nil {
			return b.err
		}
	}
	return nil
}

// A Confirmation is the answer to an asynchronous publish or commit, which may be yet to come.
type Confirmation struct {
	batch *batch // Nil if the message was settled at the call,
	err   error  // with this outcome.
	index int
}

// Wait returns nil once a majority of nodes has the message on disk. If ctx ends first, the error is
// [ErrOutcomeUnknown]: the message is still on its way, and Wait may be called again.
func (c *Confirmation) Wait(ctx context.Context) error {
	if c.batch != nil && !c.batch.wait(ctx) {
		return outcomeUnknown(c.batch.conn.holdUp(ctx))
	}
	return c.outcome()
}

// pending returns nil if the answer has come, and otherwise a channel that is closed when it does.
func (c *Confirmation) pending() <-chan struct{} {
	if c.batch == nil {
		return nil
	}
	select {
	case <-c.batch.done:
		return nil
	default:
		return c.batch.done
	}
}

// outcome expects the answer to have come.
func (c *Confirmation) outcome() error {
	if c.batch == nil {
		return c.err
	}
	return c.batch.outcome(c.index)
}

// waitOrWithdraw is Wait for a caller who will not ask again, so a message that has not left yet stays behind.
func (c Confirmation) waitOrWithdraw(ctx context.Context) error {
	if b := c.batch; b != nil && !b.wait(ctx) && b.conn.publisher.withdraw(b, c.index) {
		return nothingSent(b.conn.holdUp(ctx))
	}
	return c.Wait(ctx)
}

// A BatchError says which messages of a batch failed. The others are stored. [errors.Is] matches any of the failures.
type BatchError struct {
	// Failed is in the order of the batch.
	Failed []BatchFailure
}

// A BatchFailure is one message of a batch that failed.
type BatchFailure struct {
	// Index is its position in the batch, from 0.
	Index int
	Err   error
}

func (e *BatchError) Error() string {
	if len(e.Failed) == 0 {
		return "no message of the batch failed"
	}
	return fmt.Sprintf("%d of the batch's messages failed, the first at index %d: %v", len(e.Failed), e.Failed[0].Index, e.Failed[0].Err)
}

// Unwrap returns every failure's error.
func (e *BatchError) Unwrap() []error {
	return lists.Map(e.Failed, func(f BatchFailure) error { return f.Err })
}

// requests holds blank requests. Encoding a message at the call frees the request, and the body, for reuse at once.
var requests = sync.Pool{New: func() any { return &api.PublishRequest{Message: &api.Message{}} }}

func (c *Conn) publish(ctx context.Context, to route, body []byte, opts []PublishOption) Confirmation {
	r := requests.Get().(*api.PublishRequest)
	r.Queue, r.Exchange, r.Key, r.Message.Body = to.queue, to.exchange, to.key, body
	for _, opt := range opts {
		opt.apply(r)
	}
	var confirmation Confirmation
	err := checkPublish(r)
	if err == nil {
		confirmation, err = c.publisher.add(ctx, r)
	}
	if err != nil {
		confirmation.err = nothingSent(err)
	}
	*r.Message = api.Message{}
	*r = api.PublishRequest{Message: r.Message}
	requests.Put(r)
	return confirmation
}

func (c *Conn) publishBatch(ctx context.Context, to route, bodies [][]byte, opts []PublishOption) error {
	confirmations := lists.Map(bodies, func(body []byte) Confirmation { return c.publish(ctx, to, body, opts) })
	// Withdrawing from the end means that a message which stays behind is overtaken by none of the batch.
	var failed []BatchFailure
	for i, confirmation := range slices.Backward(confirmations) {
		if err := confirmation.waitOrWithdraw(ctx); err != nil {
			failed = append(failed, BatchFailure{Index: i, Err: err})
		}
	}
	if failed == nil {
		return nil
	}
	slices.Reverse(failed)
	return &BatchError{Failed: failed}
}
