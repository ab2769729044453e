package driver

import (
	"context"
	"errors"
	"net"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// amqpDriver leaves reconnecting to the workloads. AMQP has no groups and no half-messages.
var amqpDriver = Driver{
	Name:       "amqp",
	Dial:       dialAMQP,
	Workloads:  []string{"queue", "backlog", "acks", "refusals", "order", "keys", "dead-letters", "delay", "transfer", "stream", "linear"},
	Guarantees: Guarantees{StoresOnce: true, KeepsOrder: true},
}

const heartbeat = 2 * time.Second

var errEnded = errors.New("the channel has closed")

type amqpClient struct {
	socket                    net.Conn
	confirming, transactional *amqp.Channel
}

func dialAMQP(ctx context.Context, node Node) (_ Client, err error) {
	c := &amqpClient{}
	if c.socket, err = (&net.Dialer{}).DialContext(ctx, "tcp", node.AMQP); err != nil {
		return nil, err
	}
	defer c.closeWith(ctx)()
	if err = c.open(); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *amqpClient) open() error {
	dial := func(string, string) (net.Conn, error) { return c.socket, nil }
	conn, err := amqp.DialConfig("amqp://guest:guest@localhost/", amqp.Config{Dial: dial, Heartbeat: heartbeat})
	if err != nil {
		return err
	}
	if c.confirming, err = conn.Channel(); err != nil {
		return err
	}
	if c.transactional, err = conn.Channel(); err != nil {
		return err
	}
	return errors.Join(c.confirming.Confirm(false), c.transactional.Tx())
}

// closeWith interrupts the library's calls, which watch no context, if ctx ends before stop is called.
func (c *amqpClient) closeWith(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.Close() })
}

func (c *amqpClient) Close() error { return c.socket.Close() }

func (c *amqpClient) Declare(ctx context.Context, t Target) error {
	defer c.closeWith(ctx)()
	args := amqp.Table{}
	if t.Partitions > 0 {
		args["x-queue-type"], args["x-partitions"] = "stream", t.Partitions
	}
	if t.SingleActiveConsumer {
		args["x-single-active-consumer"] = true
	}
	if t.MaxLength > 0 {
		args["x-max-length"], args["x-overflow"] = t.MaxLength, "reject-publish"
	}
	if t.DeadLetterQueue != "" {
		args["x-dead-letter-exchange"], args["x-dead-letter-routing-key"], args["x-message-ttl"] = "", t.DeadLetterQueue, t.TTL.Milliseconds()
	}
	_, err := c.confirming.QueueDeclare(t.Name, true, false, false, false, args)
	return err
}

func (c *amqpClient) Publish(ctx context.Context, t Target, m Message) Confirmation {
	defer c.closeWith(ctx)()
	headers := amqp.Table{}
	if m.Key != "" {
		headers["x-order-key"] = m.Key
	}
	if m.Delay > 0 {
		headers["x-deliver-after"] = m.Delay.Milliseconds()
	}
	if !m.At.IsZero() {
		headers["x-deliver-at"] = m.At.UnixMilli()
	}
	confirmation, err := c.confirming.PublishWithDeferredConfirm("", t.Name, false, false, amqp.Publishing{Headers: headers, Body: m.Body})
	return func(ctx context.Context) error {
		if err != nil {
			return err
		}
		switch stored, err := confirmation.WaitContext(ctx); {
		case err != nil || stored:
			return err
		case c.confirming.IsClosed():
			return errEnded // The library gives a nack of its own to whatever was unanswered.
		}
		return ErrRefused
	}
}

func fromAMQP(d *amqp.Delivery) Delivery {
	offset, _ := d.Headers["x-stream-offset"].(int64)
	return Delivery{Body: d.Body, Marked: d.Redelivered, Offset: uint64(offset)}
}

// subscribe passes deliveries to settle in batches, with the tag of the last, until ctx ends.
func (c *amqpClient) subscribe(ctx context.Context, channel *amqp.Channel, queue string, prefetch int, args amqp.Table,
	settle func([]Delivery, uint64) error,
) error {
	defer c.closeWith(ctx)()
	if err := channel.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := channel.Consume(queue, "", false, false, false, false, args)
	if err != nil {
		return err
	}
	var batch []Delivery
	var lastTag uint64
	for pause := time.Tick(commitPause); ; {
		select {
		case d, open := <-deliveries:
			if !open {
				return errEnded
			}
			batch, lastTag = append(batch, fromAMQP(&d)), d.DeliveryTag
			if len(batch) < prefetch/2 {
				continue
			}
		case <-pause:
		}
		if len(batch) > 0 {
			if err := settle(batch, lastTag); err != nil {
				return err
			}
			batch = nil
		}
	}
}

func (c *amqpClient) consume(ctx context.Context, queue string, args amqp.Table, handle func(Delivery)) error {
	return c.subscribe(ctx, c.confirming, queue, prefetch, args, func(batch []Delivery, lastTag uint64) error {
		for _, d := range batch {
			handle(d)
		}
		return c.confirming.Ack(lastTag, true)
	})
}

func (c *amqpClient) Consume(ctx context.Context, t Target, handle func(Delivery)) error {
	return c.consume(ctx, t.Name, nil, handle)
}

func (c *amqpClient) Read(ctx context.Context, t Target, offset uint64, handle func(Delivery)) error {
	return c.consume(ctx, t.Name, amqp.Table{"x-stream-offset": int64(offset)}, handle)
}

func (c *amqpClient) Shirk(ctx context.Context, t Target, abandon bool, handle func(Delivery)) error {
	return c.subscribe(ctx, c.confirming, t.Name, shirkerPrefetch, nil, func(batch []Delivery, lastTag uint64) error {
		for _, d := range batch {
			handle(d)
		}
		if abandon {
			return nil
		}
		return c.confirming.Nack(lastTag, true, true)
	})
}

func (c *amqpClient) Transact(ctx context.Context, t Target, step func([]Delivery) Transaction) error {
	return c.subscribe(ctx, c.transactional, t.Name, prefetch, nil, func(batch []Delivery, lastTag uint64) error {
		tx := step(batch)
		err := c.commit(tx.Publishes, lastTag)
		tx.Done(err)
		return err
	})
}

// commit publishes, and acknowledges all deliveries up to a tag.
func (c *amqpClient) commit(publishes []Addressed, lastTag uint64) error {
	for _, p := range publishes {
		if err := c.transactional.Publish("", p.Queue, false, false, amqp.Publishing{Body: p.Body}); err != nil {
			return err
		}
	}
	if err := c.transactional.Ack(lastTag, true); err != nil {
		return err
	}
	return c.transactional.TxCommit()
}

func (c *amqpClient) Get(ctx context.Context, t Target) (Delivery, Settle, error) {
	defer c.closeWith(ctx)()
	d, found, err := c.transactional.Get(t.Name, false)
	if !found {
		return Delivery{}, nil, err
	}
	return fromAMQP(&d), func(ctx context.Context, requeue bool) error {
		defer c.closeWith(ctx)()
		if requeue {
			return errors.Join(d.Nack(false, true), c.transactional.TxCommit())
		}
		return c.commit(nil, d.DeliveryTag)
	}, nil
}
