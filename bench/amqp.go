package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/internal/load"
)

// amqpCluster drives a cluster, given as a URL for each node, with a quorum queue, persistent messages,
// pipelined confirms and batched manual acknowledgements.
type amqpCluster []string

// A link is a connection with one channel.
type link struct {
	*amqp.Channel
	conn *amqp.Connection
}

// open ties the connection to ctx, since the library's calls do not watch a context while they block.
func (urls amqpCluster) open(ctx context.Context, number int) (link, error) {
	conn, err := amqp.Dial(urls[number%len(urls)])
	if err != nil {
		return link{}, err
	}
	context.AfterFunc(ctx, func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	channel, err := conn.Channel()
	return link{channel, conn}, err
}

func (urls amqpCluster) DeclareQueue(ctx context.Context, name string) error {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	link, err := urls.open(ctx, 0)
	if err != nil {
		return err
	}
	_, err = link.QueueDeclare(name, true, false, false, false, amqp.Table{"x-queue-type": "quorum", "x-quorum-initial-group-size": len(urls)})
	return err
}

func (urls amqpCluster) DeleteQueue(ctx context.Context, name string) (int, error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	link, err := urls.open(ctx, 0)
	if err != nil {
		return 0, err
	}
	return link.QueueDelete(name, false, false, false)
}

func (urls amqpCluster) Publisher(ctx context.Context, queue string, number int) (load.Publisher, error) {
	link, err := urls.open(ctx, number)
	if err != nil {
		return nil, err
	}
	return amqpPublisher{link, queue}, link.Confirm(false)
}

type amqpPublisher struct {
	link
	queue string
}

func (p amqpPublisher) Publish(_ context.Context, body []byte) (load.Confirmation, error) {
	confirmation, err := p.PublishWithDeferredConfirm("", p.queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: body})
	return amqpConfirmation{confirmation}, err
}

func (p amqpPublisher) Close() error { return p.conn.Close() }

type amqpConfirmation struct{ *amqp.DeferredConfirmation }

func (c amqpConfirmation) Wait(ctx context.Context) error {
	stored, err := c.WaitContext(ctx)
	if err == nil && !stored {
		return errors.New("the broker refused a message, or closed the channel")
	}
	return err
}

func (urls amqpCluster) Consume(ctx context.Context, queue string, consumer load.Consumer) error {
	connected, hangUp := context.WithCancel(context.WithoutCancel(ctx)) // The last acknowledgement follows the end of ctx.
	defer hangUp()
	link, err := urls.open(connected, consumer.Number)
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
				return fmt.Errorf("the broker ended consumer %d", consumer.Number)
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
