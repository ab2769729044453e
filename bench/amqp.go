package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/internal/load"
)

// amqpCluster drives a cluster, given as a URL for each node, with quorum queues, persistent messages,
// pipelined confirms and a manual acknowledgement for each message.
type amqpCluster struct {
	urls []string
	kind kind
	// Ferry's queues heed priorities only with x-max-priority, which RabbitMQ's quorum queues refuse.
	needsMaxPriority bool
}

func (c amqpCluster) ofKind(k kind) load.Broker {
	c.kind = k
	return c
}

// A link is a connection with one channel.
type link struct {
	*amqp.Channel
	conn *amqp.Connection
}

// open ties the connection to ctx, since the library's calls do not watch a context while they block.
func (c amqpCluster) open(ctx context.Context, number int) (link, error) {
	conn, err := amqp.Dial(c.urls[number%len(c.urls)])
	if err != nil {
		return link{}, err
	}
	context.AfterFunc(ctx, func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) })
	channel, err := conn.Channel()
	return link{channel, conn}, err
}

// Declare spreads the queues over the nodes, since RabbitMQ leads each where it was declared.
func (c amqpCluster) Declare(ctx context.Context, layout load.Layout) (err error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	links := make([]link, len(c.urls))
	for i := 0; i < len(links) && err == nil; i++ {
		links[i], err = c.open(ctx, i)
	}
	if err == nil && layout.FanOut {
		err = links[0].ExchangeDeclare(layout.Name, amqp.ExchangeFanout, true, false, false, false, nil)
	}
	for i := 0; i < len(layout.Queues) && err == nil; i++ {
		link, name := links[i%len(links)], layout.Queues[i]
		if err = c.declareQueue(link.Channel, name); err == nil && layout.FanOut {
			err = link.QueueBind(name, "", layout.Name, false, nil)
		}
	}
	return err
}

func (c amqpCluster) Delete(ctx context.Context, layout load.Layout) (left int, err error) {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	link, err := c.open(ctx, 0)
	for i, count := 0, 0; i < len(layout.Queues) && err == nil; i++ {
		count, err = c.deleteQueue(link.Channel, layout.Queues[i])
		left += count
	}
	if err == nil && layout.FanOut {
		err = link.ExchangeDelete(layout.Name, false, false)
	}
	return left, err
}

func (c amqpCluster) Publisher(ctx context.Context, layout load.Layout, number int) (load.Publisher, error) {
	link, err := c.open(ctx, number)
	if err != nil {
		return nil, err
	}
	p := &amqpPublisher{link: link, kind: c.kind, headers: amqp.Table{}}
	for name, value := range c.kind.headers {
		p.headers[name] = value
	}
	if layout.FanOut {
		p.exchange = layout.Name
	}
	return p, link.Confirm(false)
}

type amqpPublisher struct {
	link
	kind     kind
	headers  amqp.Table
	exchange string
	sent     int
}

func (p *amqpPublisher) Publish(_ context.Context, queue string, body []byte) (load.Confirmation, error) {
	key, message := p.next(queue, body)
	confirmation, err := p.PublishWithDeferredConfirm(p.exchange, key, false, false, message)
	return amqpConfirmation{confirmation}, err
}

func (p *amqpPublisher) Close() error { return p.conn.Close() }

type amqpConfirmation struct{ *amqp.DeferredConfirmation }

func (c amqpConfirmation) Wait(ctx context.Context) error {
	stored, err := c.WaitContext(ctx)
	if err == nil && !stored {
		return errors.New("the broker refused a message, or closed the channel")
	}
	return err
}

func (c amqpCluster) Consume(ctx context.Context, _ load.Layout, consumer load.Consumer) error {
	connected, hangUp := context.WithCancel(context.WithoutCancel(ctx)) // The last acknowledgement follows the end of ctx.
	defer hangUp()
	link, err := c.open(connected, consumer.Number)
	if err != nil {
		return err
	}
	if err := link.Qos(consumer.Prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := link.Consume(consumer.Queue, "", false, false, false, false, c.consumerArguments())
	if err != nil {
		return err
	}
	consumer.Subscribed()
	for err == nil {
		select {
		case delivery, open := <-deliveries:
			if !open {
				return fmt.Errorf("the broker ended consumer %d", consumer.Number)
			}
			if !c.kind.filtered || delivery.Headers[labelHeader] == wanted { // RabbitMQ's filter lets others through.
				consumer.Handle(delivery.Body, delivery.Redelivered)
			}
			err = delivery.Ack(false)
		case <-ctx.Done():
			return link.Close()
		}
	}
	return err
}
