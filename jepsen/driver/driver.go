// Package driver is the small client interface that workloads are written against, with a driver for each public client.
package driver

import (
	"cmp"
	"context"
	"errors"
	"time"
)

// All lists the drivers.
var All = []Driver{goDriver, amqpDriver, rocketMQDriver}

// A Driver is one client library, with what it can do and what it promises.
type Driver struct {
	Name string
	// Dial connects through one node. The client may move to others by itself, and outlasts ctx.
	// Once one of its calls fails, but for ErrRefused, a workload closes it and dials again.
	Dial func(ctx context.Context, node Node) (Client, error)
	// Workloads names those that it can run. Each says which further interface it needs of the Client.
	Workloads []string
	// StreamsOnly has the queue, backlog, delay and half workloads go through a stream and its group, rather than a queue.
	StreamsOnly bool
	// Unbatched says that each publish is a call of its own.
	Unbatched bool
	// Lingers is how long a consumer that has been closed may keep its share of a group. A drain has that much longer.
	Lingers time.Duration
	Guarantees
}

// Guarantees choose the checkers that not every client can pass. Nothing excuses a lost, unexpected or damaged message.
type Guarantees struct {
	// StoresOnce says that the client's own resends are never stored twice, and that a queue marks its repeats.
	StoresOnce bool
	// KeepsOrder says that confirmed messages are stored in the order of the calls to Publish, and handled in that order.
	KeepsOrder bool
	// RidesOut says that the client sends again until it has an answer.
	RidesOut bool
}

// A Node is where one node serves each protocol, as host:port. The login is guest's.
type Node struct {
	GRPC, AMQP, RocketMQ string
}

// Doors lists the addresses whose connections the faults cut.
func (n Node) Doors() []string { return []string{n.GRPC, n.AMQP, n.RocketMQ} }

// A Target is a queue, or with partitions a stream.
type Target struct {
	Name       string
	Partitions int
	Group      string // In which a stream is consumed, if not in that of its own name.

	SingleActiveConsumer bool
	MaxLength            int // Past this, publishes are refused.
	// With DeadLetterQueue, messages go there after TTL.
	DeadLetterQueue string
	TTL             time.Duration
}

func (t Target) group() string { return cmp.Or(t.Group, t.Name) }

// A Message is what is published.
type Message struct {
	Body  []byte
	Key   string // An order key, or "".
	Delay time.Duration
	At    time.Time // In place of a Delay, in whole milliseconds.
}

// A Delivery is what is received.
type Delivery struct {
	Body      []byte
	Marked    bool // As a repeat, by a queue.
	Partition int  // These two are a stream's.
	Offset    uint64
}

// ErrRefused means that nothing was stored. Any other error leaves the outcome unknown.
var ErrRefused = errors.New("refused")

// A Confirmation waits for the answer to a publish.
type Confirmation func(context.Context) error

// A Client is used by one process of a workload.
type Client interface {
	Declare(ctx context.Context, t Target) error
	// Publish need not wait for the answer. Its Confirmation is called from another goroutine.
	Publish(ctx context.Context, t Target, m Message) Confirmation
	// Consume acknowledges each delivery once handle returns, until ctx ends or it fails.
	// It consumes a stream from its first message, in the target's group.
	Consume(ctx context.Context, t Target, handle func(Delivery)) error
	Close() error
}

// A Reader reads streams of one partition, outside any group.
type Reader interface {
	Read(ctx context.Context, t Target, offset uint64, handle func(Delivery)) error
}

// A Getter takes one message at a time. One that is not acknowledged returns to its queue, within seconds or at Close.
type Getter interface {
	// Get's Settle is nil if the queue was empty.
	Get(ctx context.Context, t Target) (Delivery, Settle, error)
}

// Settle acknowledges a delivery or requeues it, and returns once that is stored.
type Settle func(ctx context.Context, requeue bool) error

// A Shirker takes deliveries and acknowledges none.
type Shirker interface {
	// Shirk has each delivery retried once handle returns, until ctx ends or it fails.
	// With abandon it keeps them instead, and then closes the client.
	Shirk(ctx context.Context, t Target, abandon bool, handle func(Delivery)) error
}

// A Committer settles deliveries with atomic commits.
type Committer interface {
	// Transact gathers deliveries into batches, until ctx ends or it fails.
	// It commits each batch's acknowledgements together with what step returns for it.
	Transact(ctx context.Context, t Target, step func([]Delivery) Transaction) error
}

// A Transaction is what to publish in a commit.
type Transaction struct {
	Publishes []Addressed
	Done      func(error) // Gets the outcome.
}

// Addressed is a body and its queue.
type Addressed struct {
	Queue string
	Body  []byte
}

// A Decision is how a local transaction ended.
type Decision int

// The decisions. Unknown leaves a half-message to the check-back.
const (
	Unknown Decision = iota
	Commit
	Rollback
)

// A Producer sends half-messages.
type Producer interface {
	// Produce joins the group that has the target's name, and answers check-backs until Close.
	Produce(ctx context.Context, t Target, check func(body []byte) Decision) (SendHalf, error)
}

// SendHalf prepares a half-message, runs local once that is confirmed, and sends its decision.
type SendHalf func(ctx context.Context, body []byte, local func() Decision) error

const (
	prefetch, shirkerPrefetch = 1000, 20
	// A commit takes what has come within commitPause, up to the prefetch.
	commitPause = 10 * time.Millisecond
)
