package load

import (
	"context"

	"github.com/ferrymq/ferry/client"
)

// Ferry drives a Ferry cluster through the Go client.
type Ferry struct {
	// Control declares and deletes the queue.
	Control *client.Conn
	// NodeURLs has a URL for each node.
	NodeURLs []string
}

// DeclareQueue implements [Broker].
func (f Ferry) DeclareQueue(ctx context.Context, name string) error {
	_, err := f.Control.DeclareQueue(ctx, name)
	return err
}

// DeleteQueue implements [Broker].
func (f Ferry) DeleteQueue(ctx context.Context, name string) (int, error) {
	return f.Control.Queue(name).Delete(ctx)
}

// Publisher implements [Broker].
func (f Ferry) Publisher(ctx context.Context, queue string, number int) (Publisher, error) {
	conn, err := f.dial(ctx, number)
	if err != nil {
		return nil, err
	}
	return ferryPublisher{conn, conn.Queue(queue)}, nil
}

// Consume implements [Broker].
func (f Ferry) Consume(ctx context.Context, queue string, consumer Consumer) error {
	conn, err := f.dial(ctx, consumer.Number)
	if err != nil {
		return err
	}
	defer conn.Close() //nolint:errcheck // It has published nothing.
	return conn.Queue(queue).Consume(ctx, func(_ context.Context, message *client.Message) error {
		consumer.Handle(message.Body, message.Redelivered())
		return nil
	}, client.Prefetch(consumer.Prefetch), client.OnSubscribed(consumer.Subscribed))
}

func (f Ferry) dial(ctx context.Context, number int) (*client.Conn, error) {
	return client.Dial(ctx, f.NodeURLs[number%len(f.NodeURLs)])
}

type ferryPublisher struct {
	*client.Conn
	queue client.Queue
}

func (p ferryPublisher) Publish(ctx context.Context, body []byte) (Confirmation, error) {
	return p.queue.PublishAsync(ctx, body), nil
}
