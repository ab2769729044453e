package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/internal/load"
)

// rabbitMQ drives a cluster, given as a URL for each node, with a quorum queue, persistent messages,
// pipelined confirms and batched manual acknowledgements.
type rabbitMQ []string

// A link is a connection with one channel.
type link struct {
	*amqp.Channel
	conn *amqp.Connection
}

// open ties the connection to ctx, since the library's calls do not watch a context while they block.
func (r rabbitMQ) open(ctx context.Context, number int) (link, error) {
	conn, err := amqp.Dial(r[number%len(r)])
	if err != nil {
		return link{}, err
	}
	context.AfterFunc(ctx, func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	channel, err := conn.Channel()
	return link{channel, conn}, err
}

func (r rabbitMQ) DeclareQueue(ctx context.Context, name string) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	link, err := r.open(ctx, 0)
	if err != nil {
		return err
	}
	_, err = link.QueueDeclare(name, true, false, false, false, amqp.Table{"x-queue-type": "quorum", "x-quorum-initial-group-size": len(r)})
	return err
}

func (r rabbitMQ) DeleteQueue(ctx context.Context, name string) (int, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	link, err := r.open(ctx, 0)
	if err != nil {
		return 0, err
	}
	return link.QueueDelete(name, false, false, false)
}

func (r rabbitMQ) Publisher(ctx context.Context, queue string, number int) (load.Publisher, error) {
	link, err := r.open(ctx, number)
	if err != nil {
		return nil, err
	}
	return rabbitPublisher{link, queue}, link.Confirm(false)
}

type rabbitPublisher struct {
	link
	queue string
}

func (p rabbitPublisher) Publish(_ context.Context, body []byte) (load.Confirmation, error) {
	confirmation, err := p.PublishWithDeferredConfirm("", p.queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
	return rabbitConfirmation{confirmation}, err
}

func (p rabbitPublisher) Close() error { return p.conn.Close() }

type rabbitConfirmation struct{ *amqp.DeferredConfirmation }

func (c rabbitConfirmation) Wait(ctx context.Context) error {
	stored, err := c.WaitContext(ctx)
	if err == nil && !stored {
		return errors.New("RabbitMQ refused a message, or closed the channel")
	}
	return err
}

func (r rabbitMQ) Consume(ctx context.Context, queue string, consumer load.Consumer) error {
	connected, hangUp := context.WithCancel(context.WithoutCancel(ctx)) // The last acknowledgement follows the end of ctx.
	defer hangUp()
	link, err := r.open(connected, consumer.Number)
	if err != nil {
		return err
	}
	if err := link.Qos(consumer.Prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := link.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	consumer.Subscribed()

	// One frame acknowledges up to a fifth of the prefetch, which spares the broker and keeps the window open.
	batch := uint64(max(1, consumer.Prefetch/5))
	var handled, acknowledged uint64
	acknowledge := func() error {
		if handled == acknowledged {
			return nil
		}
		acknowledged = handled
		return link.Ack(handled, true)
	}
	for stragglers := time.Tick(50 * time.Millisecond); err == nil; {
		select {
		case delivery, open := <-deliveries:
			if !open {
				return fmt.Errorf("RabbitMQ ended consumer %d", consumer.Number)
			}
			consumer.Handle(delivery.Body, delivery.Redelivered)
			if handled = delivery.DeliveryTag; handled-acknowledged >= batch {
				err = acknowledge()
			}
		case <-stragglers:
			err = acknowledge()
		case <-ctx.Done():
			return errors.Join(acknowledge(), link.Close())
		}
	}
	return err
}
