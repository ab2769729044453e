// Package load drives messages through queues of a broker, and accounts for each of them.
// It is the workload of `ferry bench`, and of the comparison with other brokers.
package load

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Broker is what the workload needs of a cluster. Each publisher and consumer has a connection of its own,
// and its number says through which node: the number modulo how many there are.
type Broker interface {
	// Declare creates durable, replicated queues.
	Declare(ctx context.Context, layout Layout) error
	// Delete deletes them, and says how many messages they still held.
	Delete(ctx context.Context, layout Layout) (int, error)
	// Publisher connects a publisher.
	Publisher(ctx context.Context, layout Layout, number int) (Publisher, error)
	// Consume hands over messages one at a time, and acknowledges each. When ctx ends it finishes acknowledging and returns nil.
	Consume(ctx context.Context, layout Layout, consumer Consumer) error
}

// A Layout names the queues of one run.
type Layout struct {
	Name   string // The queues' names begin with it.
	Queues []string
	FanOut bool // Each message goes to all of them, through an exchange called Name.
}

func newLayout(shape Shape) Layout {
	layout := Layout{Name: "ferry-bench-" + strings.ToLower(rand.Text()[:12]), FanOut: shape.FanOut}
	for i := range shape.Queues {
		layout.Queues = append(layout.Queues, fmt.Sprint(layout.Name, "-", i))
	}
	return layout
}

// A Publisher sends messages in order.
type Publisher interface {
	// Publish does not wait for the confirmation, and does not keep body. A fan-out ignores the queue.
	Publish(ctx context.Context, queue string, body []byte) (Confirmation, error)
	Close() error
}

// A Confirmation is the broker's answer to one message.
type Confirmation interface {
	// Wait returns nil once the message is stored.
	Wait(ctx context.Context) error
}

// A Consumer is the workload's side of one subscription.
type Consumer struct {
	Number   int
	Queue    string
	Prefetch int
	// Subscribed is to be called once the subscription stands.
	Subscribed func()
	// Handle does not keep body.
	Handle func(body []byte, redelivered bool)
}

// Result is the account of a run.
type Result struct {
	// Rate is how many messages a second were published, confirmed, delivered and acknowledged.
	// Here and below, a fan-out's message counts once for each queue, but for Published and Confirmed.
	Rate float64 `json:"rate"`
	// Seconds runs from the first publish to the last acknowledgement, so it includes the drain.
	Seconds   float64 `json:"seconds"`
	Size      int     `json:"size"`
	Published int64   `json:"published"`
	Confirmed int64   `json:"confirmed"`
	// Delivered counts intact messages, each once.
	Delivered int64 `json:"delivered"`
	// Missing counts confirmed messages that never arrived intact.
	Missing int64 `json:"missing"`
	// Duplicated counts deliveries after a message's first. A broker may make them when a consumer loses its connection.
	Duplicated int64 `json:"duplicated"`
	// OutOfOrder counts messages that reached a consumer, unmarked, after a later one from the same publisher.
	OutOfOrder int64 `json:"out_of_order"`
	// Corrupt counts deliveries that are not what was published.
	Corrupt int64 `json:"corrupt"`
	// Left counts what the queue still held at the end. It does not count towards Rate.
	Left int64 `json:"left"`
	// Both latencies run from just before the publish.
	ConfirmLatency  Latency `json:"confirm_latency_ms"`
	DeliveryLatency Latency `json:"delivery_latency_ms"`
}

// Err reports a broken promise: a confirmed message that went missing, or a corrupt one.
func (r Result) Err() error {
	if r.Missing == 0 && r.Corrupt == 0 {
		return nil
	}
	return fmt.Errorf("of %d confirmed messages %d went missing, and %d deliveries were corrupt; "+
		"unless something else used the queue, the broker is at fault, so keep its logs", r.Confirmed, r.Missing, r.Corrupt)
}

// Progress is a run's counts so far.
type Progress struct {
	Elapsed              time.Duration
	Confirmed, Delivered int64
}

// Run puts a workload through queues of its own, which it deletes afterwards, even if ctx has ended.
// It calls report once a second. An error means that the run did not finish; for its verdict, see [Result.Err].
func Run(ctx context.Context, broker Broker, shape Shape, report func(Progress)) (Result, error) {
	if err := shape.Validate(); err != nil {
		return Result{}, err
	}
	layout, patience := newLayout(shape), shape.Patience+time.Duration(shape.Queues-1)*time.Second
	// Not even an interrupt may leave it unknown whether there are queues to delete.
	declaring, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	if err := broker.Declare(declaring, layout); err != nil {
		return Result{}, err
	}

	result, runErr := newRun(broker, layout, shape).execute(ctx, report)

	deleting, cancel := context.WithTimeout(context.WithoutCancel(ctx), patience)
	defer cancel()
	left, err := broker.Delete(deleting, layout)
	if err != nil {
		err = fmt.Errorf("the queues whose names begin %q are left for you to delete: %w", layout.Name, err)
	}
	if err := errors.Join(runErr, err); err != nil {
		return Result{}, err
	}
	result.Left = int64(left)
	acknowledged := max(0, result.Confirmed*int64(shape.copies())-max(result.Missing, result.Left))
	result.Rate = float64(acknowledged) / result.Seconds
	return result, nil
}
