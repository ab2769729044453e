package driver

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/ferrymq/ferry/client"
)

var goDriver = Driver{
	Name: "go",
	Dial: func(ctx context.Context, node Node) (Client, error) {
		conn, err := client.Dial(ctx, "ferry://"+node.GRPC)
		return goClient{conn}, err
	},
	Workloads:  []string{"queue", "backlog", "acks", "refusals", "order", "keys", "dead-letters", "delay", "half", "transfer", "stream", "group", "linear"},
	Guarantees: Guarantees{StoresOnce: true, KeepsOrder: true, RidesOut: true},
}

const (
	lease      = time.Second
	firstCheck = 500 * time.Millisecond
)

type goClient struct{ *client.Conn }

// outcome holds the client to its word, that only ErrOutcomeUnknown leaves a call's effect open.
func outcome(err error) error {
	if err == nil || errors.Is(err, client.ErrOutcomeUnknown) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrRefused, err)
}

func (c goClient) Declare(ctx context.Context, t Target) error {
	if t.Partitions > 0 {
		_, err := c.DeclareStream(ctx, t.Name, client.Partitions(t.Partitions))
		return err
	}
	var opts []client.QueueOption
	if t.SingleActiveConsumer {
		opts = append(opts, client.SingleActiveConsumer())
	}
	if t.MaxLength > 0 {
		opts = append(opts, client.MaxLength(t.MaxLength), client.OnOverflow(client.RejectPublish))
	}
	if t.DeadLetterQueue != "" {
		opts = append(opts, client.DeadLetterQueue(t.DeadLetterQueue), client.MessageTTL(t.TTL))
	}
	_, err := c.DeclareQueue(ctx, t.Name, opts...)
	return err
}

func (c goClient) Publish(ctx context.Context, t Target, m Message) Confirmation {
	var opts []client.PublishOption
	if m.Key != "" {
		opts = append(opts, client.OrderKey(m.Key))
	}
	if m.Delay > 0 {
		opts = append(opts, client.Delay(m.Delay))
	}
	if !m.At.IsZero() {
		opts = append(opts, client.DeliverAt(m.At))
	}
	confirmation := c.Queue(t.Name).PublishAsync(ctx, m.Body, opts...)
	return func(ctx context.Context) error { return outcome(confirmation.Wait(ctx)) }
}

func fromMessage(m *client.Message) Delivery { return Delivery{Body: m.Body, Marked: m.Redelivered()} }

func recordHandler(handle func(Delivery)) client.RecordHandler {
	return func(_ context.Context, r *client.Record) error {
		handle(Delivery{Body: r.Body, Partition: r.Partition, Offset: r.Offset})
		return nil
	}
}

func (c goClient) Consume(ctx context.Context, t Target, handle func(Delivery)) error {
	if t.Partitions > 0 {
		return c.Stream(t.Name).Group(t.group()).Consume(ctx, recordHandler(handle))
	}
	return c.Queue(t.Name).Consume(ctx, func(_ context.Context, m *client.Message) error {
		handle(fromMessage(m))
		return nil
	}, client.Prefetch(prefetch))
}

func (c goClient) Read(ctx context.Context, t Target, offset uint64, handle func(Delivery)) error {
	return c.Stream(t.Name).Read(ctx, recordHandler(handle), client.FromOffset(offset))
}

func (c goClient) Get(ctx context.Context, t Target) (Delivery, Settle, error) {
	d, err := c.Queue(t.Name).Get(ctx, client.Lease(lease))
	if errors.Is(err, client.ErrEmpty) {
		return Delivery{}, nil, nil
	} else if err != nil {
		return Delivery{}, nil, err
	}
	return fromMessage(&d.Message), func(ctx context.Context, requeue bool) error {
		if requeue {
			return outcome(d.Requeue(ctx))
		}
		return outcome(d.Ack(ctx))
	}, nil
}

func (c goClient) Shirk(ctx context.Context, t Target, abandon bool, handle func(Delivery)) error {
	if abandon { // A consumer that drains would settle what it has.
		defer context.AfterFunc(ctx, func() { _ = c.Close() })()
		ctx = context.WithoutCancel(ctx)
	}
	return c.Queue(t.Name).Consume(ctx, func(_ context.Context, m *client.Message) error {
		if handle(fromMessage(m)); !abandon {
			return ErrRefused
		}
		c.Atomic().Ack(m) // This leaves it to a commit that never comes.
		return nil
	}, client.Prefetch(shirkerPrefetch))
}

func (c goClient) Transact(ctx context.Context, t Target, step func([]Delivery) Transaction) error {
	var mu sync.Mutex
	var batch []Delivery
	commit := c.Atomic()
	ended := make(chan error)
	go func() {
		ended <- c.Queue(t.Name).Consume(ctx, func(_ context.Context, m *client.Message) error {
			mu.Lock()
			defer mu.Unlock()
			commit.Ack(m)
			batch = append(batch, fromMessage(m))
			return nil
		}, client.Prefetch(prefetch))
	}()
	for {
		select {
		case err := <-ended:
			return err
		case <-time.After(commitPause):
		}
		mu.Lock()
		deliveries, full := batch, commit
		batch, commit = nil, c.Atomic()
		mu.Unlock()
		if len(deliveries) > 0 {
			tx := step(deliveries)
			for _, p := range tx.Publishes {
				full.Publish(c.Queue(p.Queue), p.Body)
			}
			tx.Done(outcome(full.Commit(ctx)))
		}
	}
}

func (c goClient) Produce(ctx context.Context, t Target, check func(body []byte) Decision) (SendHalf, error) {
	producer, err := c.Producer(ctx, t.Name, func(_ context.Context, asked client.Check) (client.Decision, error) {
		return [...]client.Decision{Unknown: client.Unknown, Commit: client.Commit, Rollback: client.Rollback}[check(asked.Message.Body)], nil
	})
	return func(ctx context.Context, body []byte, local func() Decision) error {
		var meant error
		err := producer.Publish(ctx, c.Queue(t.Name), body, func(context.Context, client.TxID) error {
			meant = [...]error{Unknown: client.ErrOutcomeUnknown, Commit: nil, Rollback: ErrRefused}[local()]
			return meant
		}, client.CheckAfter(firstCheck))
		if errors.Is(err, meant) {
			return nil
		}
		return err
	}, err
}
