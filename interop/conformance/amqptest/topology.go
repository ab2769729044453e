package amqptest

import (
	"errors"
	"maps"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Queue declares a durable queue under a fresh name.
func (c *Client) Queue(args Table) string {
	c.t.Helper()
	queue := c.QueueName()
	c.OK(c.Declare(queue, args))
	return queue
}

// Declare declares a durable queue under the given name.
func (c *Client) Declare(queue string, args Table) error {
	return Err(c.QueueDeclare(queue, true, false, false, false, args))
}

// AutoDeleteQueue declares a durable auto-delete queue under a fresh name.
func (c *Client) AutoDeleteQueue() string {
	c.t.Helper()
	queue := c.QueueName()
	c.OK(Err(c.QueueDeclare(queue, true, true, false, false, nil)))
	return queue
}

// ExclusiveQueue declares an exclusive queue under a fresh name.
func (c *Client) ExclusiveQueue() string {
	c.t.Helper()
	queue := c.QueueName()
	c.OK(Err(c.QueueDeclare(queue, false, false, true, false, nil)))
	return queue
}

// DeadLetterPair declares a queue with args, and a second one that gets its dead letters.
func (c *Client) DeadLetterPair(args Table) (queue, dead string) {
	c.t.Helper()
	dead = c.Queue(nil)
	return c.Queue(DeadLetterTo(dead, args)), dead
}

// DeadLetterTo returns args plus the arguments that send dead letters straight to queue.
func DeadLetterTo(queue string, args Table) Table {
	all := Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
	maps.Copy(all, args)
	return all
}

// Exchange declares a durable exchange under a fresh name.
func (c *Client) Exchange(kind string) string {
	c.t.Helper()
	return c.ExchangeWith(kind, nil)
}

// ExchangeWith is Exchange with arguments.
func (c *Client) ExchangeWith(kind string, args Table) string {
	c.t.Helper()
	exchange := c.ExchangeName()
	c.OK(c.ExchangeDeclare(exchange, kind, true, false, false, false, args))
	return exchange
}

// Bind binds queue to exchange once for each key.
func (c *Client) Bind(queue, exchange string, keys ...string) {
	c.t.Helper()
	for _, key := range keys {
		c.OK(c.QueueBind(queue, key, exchange, false, nil))
	}
}

// BoundQueue declares a queue and binds it to exchange once for each key.
func (c *Client) BoundQueue(exchange string, keys ...string) string {
	c.t.Helper()
	queue := c.Queue(nil)
	c.Bind(queue, exchange, keys...)
	return queue
}

// MatchingQueue declares a queue and binds it to a headers exchange.
func (c *Client) MatchingQueue(exchange string, match Table) string {
	c.t.Helper()
	queue := c.Queue(nil)
	c.OK(c.QueueBind(queue, "", exchange, false, match))
	return queue
}

// Inspect declares queue passively.
func (c *Client) Inspect(queue string) amqp.Queue {
	c.t.Helper()
	state, err := c.QueueDeclarePassive(queue, false, false, false, false, nil)
	c.OK(err)
	return state
}

// ExpectDepth waits until queue has count messages ready for delivery.
func (c *Client) ExpectDepth(queue string, count int) {
	c.t.Helper()
	c.Eventually("ready messages", count, func() any { return c.Inspect(queue).Messages })
}

// ExpectConsumers waits until queue has count consumers.
func (c *Client) ExpectConsumers(queue string, count int) {
	c.t.Helper()
	c.Eventually("consumers", count, func() any { return c.Inspect(queue).Consumers })
}

// ExpectQueueGone waits until queue no longer exists. Asking renews an x-expires lease.
func (c *Client) ExpectQueueGone(queue string) {
	c.t.Helper()
	c.expectNotFound(func(ch *amqp.Channel) error {
		return Err(ch.QueueDeclarePassive(queue, false, false, false, false, nil))
	})
}

// ExpectExchangeGone waits until exchange no longer exists.
func (c *Client) ExpectExchangeGone(exchange string) {
	c.t.Helper()
	c.expectNotFound(func(ch *amqp.Channel) error {
		return ch.ExchangeDeclarePassive(exchange, "direct", false, false, false, false, nil)
	})
}

func (c *Client) expectNotFound(probe func(*amqp.Channel) error) {
	c.t.Helper()
	c.Eventually("reply code of a passive declare", amqp.NotFound, func() any {
		ch := c.PlainChannel().Channel
		defer func() { _ = ch.Close() }()
		var refusal *amqp.Error
		if errors.As(probe(ch), &refusal) {
			return refusal.Code
		}
		return 200
	})
}

// OfType returns args plus an x-queue-type.
func OfType(kind string, args Table) Table {
	all := Table{"x-queue-type": kind}
	maps.Copy(all, args)
	return all
}
