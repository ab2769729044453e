package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestQueueRedeclareMustBeEquivalent(t *testing.T) {
	c := Start(t)
	args := Table{"x-max-length": 5}
	queue := c.Queue(args)
	c.Send(queue, "kept")
	c.Refused(406, Err(c.QueueDeclare(queue, true, true, false, false, args)))
	c.Refused(406, c.Declare(queue, nil))
	c.Refused(406, c.Declare(queue, Table{"x-max-length": 6}))
	c.Refused(406, c.Declare(queue, Table{"x-max-length": 5, "x-message-ttl": 60_000}))
	c.Refused(406, c.Declare(queue, Table{"x-max-length": 5, "x-queue-type": "quorum"}))
	c.OK(c.Declare(queue, args))
	c.Drain(queue, "kept")
}

func TestDeclareCountsReadyMessagesAndConsumers(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a", "b", "c")
	c.Prefetch(1).Subscribe(queue).Expect("a")
	state, err := c.QueueDeclare(queue, true, false, false, false, nil)
	c.OK(err)
	c.Equal("declare-ok", state, amqp.Queue{Name: queue, Messages: 2, Consumers: 1})
}

func TestExclusiveQueueIsLockedToItsConnection(t *testing.T) {
	c := Start(t)
	queue := c.ExclusiveQueue()
	other := c.Other()
	other.Refused(405, Err(other.QueueDeclare(queue, false, false, true, false, nil)))
	other.Refused(405, Err(other.QueueDeclarePassive(queue, false, false, false, false, nil)))
	other.Refused(405, Err(other.Consume(queue, "", true, false, false, false, nil)))
	other.Refused(405, other.QueueBind(queue, "key", "amq.direct", false, nil))
	other.Refused(405, Err(other.QueuePurge(queue, false)))
	other.Refused(405, Err(other.QueueDelete(queue, false, false, false)))
	other.Send(queue, "anyone may publish")
	c.Reopen()
	c.Drain(queue, "anyone may publish")
}

func TestExclusiveQueueDiesWithItsConnection(t *testing.T) {
	c := Start(t)
	queue := c.QueueName()
	c.OK(Err(c.QueueDeclare(queue, true, false, true, false, nil))) // Being durable does not save it.
	other := c.Other()
	c.Crash()
	other.ExpectQueueGone(queue)
}

func TestAutoDeleteQueueGoesWithItsLastConsumer(t *testing.T) {
	c := Start(t)
	queue := c.AutoDeleteQueue()
	other := c.Other()
	first, last := c.Subscribe(queue), other.Subscribe(queue)
	c.Unsubscribe(first)
	c.Send(queue, "a")
	last.Expect("a")
	other.Unsubscribe(last)
	c.ExpectQueueGone(queue)
}

func TestPurgeRemovesOnlyReadyMessages(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "held", "b", "c")
	held := c.Take(queue)
	count, err := c.QueuePurge(queue, false)
	c.OK(err)
	c.Equal("purged", count, 2)
	c.OK(held.Reject(true))
	c.Drain(queue, "held")
}

func TestQueueDeleteTakesMessagesAndBindings(t *testing.T) {
	c := Start(t)
	exchange := c.Exchange("direct")
	queue := c.BoundQueue(exchange, "key")
	c.Send(queue, "a", "b")
	count, err := c.QueueDelete(queue, false, false, false)
	c.OK(err)
	c.Equal("deleted messages", count, 2)
	c.OK(c.Declare(queue, nil))
	c.Equal("routable", c.Routable(exchange, "key"), false)
	c.Drain(queue)
}

func TestConditionalQueueDeleteIsRefusedUntilItsConditionHolds(t *testing.T) {
	c := Start(t)
	used, filled := c.Queue(nil), c.Queue(nil)
	subscriber := c.NewChannel()
	consumer := subscriber.Subscribe(used)
	c.Send(filled, "a")
	c.Refused(406, Err(c.QueueDelete(used, true, false, false)))
	c.Refused(406, Err(c.QueueDelete(filled, false, true, false)))
	subscriber.Unsubscribe(consumer)
	c.Drain(filled, "a")
	for _, queue := range []string{used, filled} {
		c.OK(Err(c.QueueDelete(queue, true, true, false)))
		c.ExpectQueueGone(queue)
	}
}

func TestUnusedQueueExpiresButConsumedOneStays(t *testing.T) {
	c := Start(t)
	consumed := c.Queue(Table{"x-expires": 1000})
	consumer := c.Subscribe(consumed)
	unused := c.Queue(Table{"x-expires": 1200})
	c.Eventually("routable", false, func() any { return c.Routable("", unused) }) // Publishing is not use.
	c.Send(consumed, "a")
	consumer.Expect("a")
}

func TestNoWaitMethodsTakeEffectInOrderWithoutReplies(t *testing.T) {
	c := Start(t)
	exchange, queue := c.ExchangeName(), c.QueueName()
	c.OK(c.ExchangeDeclare(exchange, "direct", true, false, false, true, nil))
	c.OK(Err(c.QueueDeclare(queue, true, false, false, true, nil)))
	c.OK(c.QueueBind(queue, "key", exchange, true, nil))
	deliveries, err := c.Consume(queue, "", true, false, false, true, nil)
	c.OK(err)
	c.Route(exchange, "key")
	c.Equal("body", string(Receive(t, "a delivery", deliveries).Body), "key")
	c.ExpectOpen()
}

func TestRedeclaringCannotChangeExclusivity(t *testing.T) {
	c := Start(t)
	exclusive := c.ExclusiveQueue()
	c.Refused(405, Err(c.QueueDeclare(exclusive, false, false, false, false, nil)))
	c.Refused(405, Err(c.QueueDeclare(c.Queue(nil), true, false, true, false, nil)))
	c.OK(Err(c.QueueDeclare(exclusive, true, false, true, false, nil))) // It is never durable anyway.
}

func TestGeneratedNameCannotBeDeclared(t *testing.T) {
	c := Start(t)
	queue, err := c.QueueDeclare("", false, false, true, false, nil)
	c.OK(err)
	c.Refused(403, Err(c.QueueDeclare(queue.Name, false, false, true, false, nil)))
	c.Inspect(queue.Name)
}

func TestEmptyNameMeansTheLastDeclaredQueue(t *testing.T) {
	c := Start(t)
	c.Refused(404, Err(c.QueuePurge("", false)))
	exchange, queue := c.Exchange("direct"), c.Queue(nil)
	c.Bind("", exchange, "") // An empty key then means the name too.
	c.Route(exchange, queue, queue)
	c.Take("")
	c.Subscribe("").Expect(queue)
	c.OK(Err(c.QueueDelete("", false, false, false)))
	c.ExpectQueueGone(queue)
	c.Queue(nil)
	c.Refused(404, Err(c.QueueDeclarePassive("", false, false, false, false, nil)))
}

func TestQueueDeleteCountsOnlyReadyMessages(t *testing.T) {
	c := Start(t)
	for _, kind := range []string{"classic", "quorum"} {
		queue := c.Queue(OfType(kind, nil))
		c.Send(queue, "a", "b", "c")
		c.Take(queue)
		count, err := c.QueueDelete(queue, false, false, false)
		c.OK(err)
		c.Equal(kind+" messages", count, 2)
	}
}

func TestQueueWithOnlyUnacknowledgedMessagesIsEmpty(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a")
	c.Take(queue)
	c.OK(Err(c.QueueDelete(queue, false, true, false)))
}
