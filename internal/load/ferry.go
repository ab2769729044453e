package load

import (
	"context"

	"github.com/ferrymq/ferry/client"
)

// Ferry drives a Ferry cluster through the Go client.
type Ferry struct {
	// Control declares and deletes the queues.
	Control *client.Conn
	// NodeURLs has a URL for each node.
	NodeURLs []string
}

// Declare implements [Broker].
func (f Ferry) Declare(ctx context.Context, layout Layout) (err error) {
	if layout.FanOut {
		_, err = f.Control.DeclareExchange(ctx, layout.Name, client.Fanout)
	}
	for i := 0; i < len(layout.Queues) && err == nil; i++ {
		if _, err = f.Control.DeclareQueue(ctx, layout.Queues[i]); err == nil && layout.FanOut {
			err = f.Control.Queue(layout.Queues[i]).Bind(ctx, layout.Name, "")
		}
	}
	return err
}

// Delete implements [Broker].
func (f Ferry) Delete(ctx context.Context, layout Layout) (left int, err error) {
	for _, queue := range layout.Queues {
		count, err := f.Control.Queue(queue).Delete(ctx)
		if left += count; err != nil {
			return left, err
		}
	}
	if layout.FanOut {
		err = f.Control.Exchange(layout.Name).Delete(ctx)
	}
	return left, err
}

// Publisher implements [Broker].
func (f Ferry) Publisher(ctx context.Context, layout Layout, number int) (Publisher, error) {
	conn, err := f.Dial(ctx, number)
	if err != nil {
		return nil, err
	}
	return ferryPublisher{conn, layout}, nil
}

// Consume implements [Broker].
func (f Ferry) Consume(ctx context.Context, _ Layout, consumer Consumer) error {
	conn, err := f.Dial(ctx, consumer.Number)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // It has published nothing.
	return conn.Queue(consumer.Queue).Consume(ctx, func(_ context.Context, message *client.Message) error {
		consumer.Handle(message.Body, message.Redelivered())
		return nil
	}, client.Prefetch(consumer.Prefetch), client.OnSubscribed(consumer.Subscribed))
}

// Dial connects a publisher or consumer to its node.
func (f Ferry) Dial(ctx context.Context, number int) (*client.Conn, error) {
	return client.Dial(ctx, f.NodeURLs[number%len(f.NodeURLs)])
}

type ferryPublisher struct {
	*client.Conn
	layout Layout
}

func (p ferryPublisher) Publish(ctx context.Context, queue string, body []byte) (Confirmation, error) {
	if p.layout.FanOut {
		return p.Exchange(p.layout.Name).PublishAsync(ctx, "", body), nil
	}
	return p.Queue(queue).PublishAsync(ctx, body), nil
}
