package main

import (
	"context"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/load"
)

// ferryOfKind drives one queue or stream of a kind through the Go client.
type ferryOfKind struct {
	load.Ferry
	kind
}

func (f ferryOfKind) Declare(ctx context.Context, layout load.Layout) (err error) {
	switch {
	case f.stream:
		_, err = f.Control.DeclareStream(ctx, layout.Queues[0])
	case f.priorities > 0:
		_, err = f.Control.DeclareQueue(ctx, layout.Queues[0], client.MaxPriority(f.priorities-1))
	default:
		err = f.Ferry.Declare(ctx, layout)
	}
	return err
}

func (f ferryOfKind) Delete(ctx context.Context, layout load.Layout) (left int, err error) {
	if !f.stream {
		return f.Ferry.Delete(ctx, layout)
	}
	_, err = f.Control.Stream(layout.Queues[0]).Delete(ctx) // It keeps what has been read.
	return 0, err
}

func (f ferryOfKind) Consume(ctx context.Context, layout load.Layout, consumer load.Consumer) error {
	if !f.stream {
		return f.Ferry.Consume(ctx, layout, consumer)
	}
	conn, err := f.Dial(ctx, consumer.Number)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // It has published nothing.
	options := []client.ReadOption{client.OnSubscribed(consumer.Subscribed)}
	if f.filtered {
		options = append(options, client.Where(onlyWanted))
	}
	return conn.Stream(consumer.Queue).Read(ctx, func(_ context.Context, record *client.Record) error {
		consumer.Handle(record.Body, false)
		return nil
	}, options...)
}

func (f ferryOfKind) Publisher(ctx context.Context, _ load.Layout, number int) (load.Publisher, error) {
	conn, err := f.Dial(ctx, number)
	p := &ferryPublisher{Conn: conn, kind: f.kind}
	for name, value := range f.headers {
		p.options = append(p.options, client.Header(name, client.Text(value)))
	}
	if f.delay > 0 {
		p.options = append(p.options, client.Delay(f.delay))
	}
	return p, err
}

type ferryPublisher struct {
	*client.Conn
	kind    kind
	options []client.PublishOption // For every message.
	sent    int
}

func (p *ferryPublisher) Publish(ctx context.Context, queue string, body []byte) (load.Confirmation, error) {
	options := p.options
	if p.kind.priorities > 0 {
		options = []client.PublishOption{client.Priority(p.kind.priority(p.sent))}
	} else if p.kind.filtered {
		options = []client.PublishOption{client.Header(labelHeader, client.Text(label(p.sent)))}
	}
	p.sent++
	return p.Queue(queue).PublishAsync(ctx, body, options...), nil
}
