package client

import (
	"cmp"
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Queue is a handle to a queue, which hands each message to one consumer. Every queue is durable and replicated.
type Queue struct {
	conn *Conn
	name string
}

// QueueInfo is a queue's settings and counts.
type QueueInfo struct {
	Name       string `json:"name"`
	Exclusive  bool   `json:"exclusive"`
	AutoDelete bool   `json:"auto_delete"`
	// Ready counts the messages that wait for a consumer.
	Ready int `json:"ready"`
	// Unacked counts the messages that are delivered and not yet settled.
	Unacked   int `json:"unacked"`
	Consumers int `json:"consumers"`
	// Retrying counts the failed messages that wait for their retry.
	Retrying int `json:"retrying"`
	// Parked counts the messages past the delivery limit, and the dead letters with nowhere to go. See [FromParked].
	Parked int `json:"parked"`
	// DeadLetters counts the dead letters on their way out. They wait while a queue that they go to is full.
	DeadLetters int `json:"dead_letters"`
	// Bytes counts the bodies of the ready and retrying messages.
	Bytes         int64         `json:"bytes"`
	Paused        bool          `json:"paused"`
	Configuration Configuration `json:"configuration"`
	// Dialect is zero unless an AMQP client created the queue.
	Dialect Dialect `json:"dialect,omitzero"`
}

// A Dialect is what an AMQP client said of a queue beyond its settings. [Conn.DeclareQueue] fits any.
type Dialect struct {
	// Type is "classic" or "quorum".
	Type string `json:"type"`
	// Transient says that it was declared as not durable. It is kept like any other.
	Transient bool `json:"transient"`
	// AtLeastOnce says that a dead letter with nowhere to go is parked. Otherwise it is discarded, as in RabbitMQ.
	AtLeastOnce bool `json:"at_least_once"`
}

// Queue returns a handle to a queue, without checking that it exists.
func (c *Conn) Queue(name string) Queue { return Queue{c, name} }

// DeclareQueue creates a queue, or checks that the existing one has these settings and fails with [ErrConflict] if not.
// If name is empty, Ferry makes one up.
//
// After a reconnect, the Conn declares its exclusive, auto-delete and server-named queues again, with the same names,
// settings and bindings. If one was deleted meanwhile, it comes back empty, and without its live changes.
func (c *Conn) DeclareQueue(ctx context.Context, name string, opts ...QueueOption) (Queue, error) {
	request := &api.DeclareQueueRequest{Name: name}
	for _, opt := range opts {
		opt.applyToQueue(request)
	}
	if err := checkSettings(request.GetSettings()); err != nil {
		return c.Queue(name), err
	}
	effect := idempotent
	if name == "" && !request.GetExclusive() {
		effect = unrepeatable // A second attempt would leave the first one's queue behind for good.
	}
	response, err := call(ctx, c, effect, noted(c, (*link).DeclareQueue, func(response *api.DeclareQueueResponse) {
		if q := response.GetQueue(); name == "" || q.GetExclusive() || q.GetAutoDelete() {
			c.temporary.addQueue(q, request.GetSettings())
		}
	}), request)
	return c.Queue(cmp.Or(response.GetQueue().GetName(), name)), err
}

// Queues lists the virtual host's queues by name.
func (c *Conn) Queues(ctx context.Context) ([]QueueInfo, error) {
	response, err := call(ctx, c, readOnly, (*link).ListQueues, &api.ListQueuesRequest{})
	return lists.Map(response.GetQueues(), queueFromAPI), err
}

// Name returns the queue's name.
func (q Queue) Name() string { return q.name }

// Info describes the queue. It counts every message that was confirmed before the call.
func (q Queue) Info(ctx context.Context) (QueueInfo, error) {
	response, err := call(ctx, q.conn, readOnly, (*link).GetQueue, &api.GetQueueRequest{Name: q.name})
	return queueFromAPI(response.GetQueue()), err
}

// Pause stops the queue's deliveries until [Queue.Resume]. It takes messages, and expires them, as usual.
func (q Queue) Pause(ctx context.Context) error { return q.setPaused(ctx, true) }

// Resume restarts the deliveries of a paused queue.
func (q Queue) Resume(ctx context.Context) error { return q.setPaused(ctx, false) }

func (q Queue) setPaused(ctx context.Context, paused bool) error {
	_, err := call(ctx, q.conn, idempotent, (*link).PauseQueue, &api.PauseQueueRequest{Name: q.name, Paused: paused})
	return err
}

// Purge discards the queue's ready and retrying messages, and returns how many. Unsettled and parked ones stay.
func (q Queue) Purge(ctx context.Context) (int, error) {
	response, err := call(ctx, q.conn, unrepeatable, (*link).PurgeQueue, &api.PurgeQueueRequest{Name: q.name})
	return int(response.GetDiscarded()), err
}

// Delete deletes the queue and its bindings, ends its consumers, and returns how many messages it discarded.
// Deleting a missing queue succeeds, so the count may be 0 if a reconnect repeated the call.
func (q Queue) Delete(ctx context.Context, opts ...DeleteQueueOption) (int, error) {
	request := &api.DeleteQueueRequest{Name: q.name}
	for _, opt := range opts {
		opt.applyToDeleteQueue(request)
	}
	response, err := call(ctx, q.conn, idempotent, noted(q.conn, (*link).DeleteQueue, func(*api.DeleteQueueResponse) {
		q.conn.temporary.removeQueue(q.name)
	}), request)
	return int(response.GetDiscarded()), err
}

func queueFromAPI(q *api.Queue) QueueInfo {
	d := q.GetDialect()
	return QueueInfo{
		Name:          q.GetName(),
		Exclusive:     q.GetExclusive(),
		AutoDelete:    q.GetAutoDelete(),
		Ready:         int(q.GetReady()),
		Unacked:       int(q.GetUnacked()),
		Consumers:     int(q.GetConsumers()),
		Retrying:      int(q.GetRetrying()),
		Parked:        int(q.GetParked()),
		DeadLetters:   int(q.GetDeadLetters()),
		Bytes:         int64(q.GetBytes()),
		Paused:        q.GetPaused(),
		Configuration: configurationFromAPI(q.GetConfiguration()),
		Dialect:       Dialect{d.GetType(), d.GetTransient(), d.GetAtLeastOnce()},
	}
}
