package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestQuorumQueueRedeliversWithADeliveryCount(t *testing.T) {
	c := Start(t)
	queue := c.Queue(Table{"x-queue-type": "quorum"})
	c.Send(queue, "a", "b")
	doomed := c.Other()
	c.OK(doomed.Subscribe(queue).Expect("a", "b")[0].Ack(false))
	c.OK(doomed.Conn.Close())
	got := c.Drain(queue, "b")[0]
	c.Equal("redelivered", got.Redelivered, true)
	c.Equal("x-delivery-count", Int(got.Headers["x-delivery-count"]), 1)
}

func TestDeliveryLimitDeadLettersAPoisonMessage(t *testing.T) {
	c := Start(t)
	queue, dead := c.DeadLetterPair(Table{"x-queue-type": "quorum", "x-delivery-limit": 2})
	c.Send(queue, "poison")
	consumer := c.Subscribe(queue)
	for range 3 { // The first delivery and two more.
		c.OK(consumer.Expect("poison")[0].Reject(true))
	}
	c.ExpectDeaths(c.Take(dead), Died(queue, "delivery_limit", 1))
	consumer.ExpectNothing()
}

func TestQuorumQueueAllowsTwentyRedeliveriesByDefault(t *testing.T) {
	c := Start(t)
	queue, dead := c.DeadLetterPair(OfType("quorum", nil))
	c.Send(queue, "poison")
	consumer := c.Subscribe(queue)
	c.OK(consumer.Next().Reject(true))
	for count := range int64(20) {
		got := consumer.Next()
		c.Equal("x-delivery-count", got.Headers["x-delivery-count"], count+1)
		c.OK(got.Reject(true))
	}
	c.ExpectDeaths(c.Take(dead), Died(queue, "delivery_limit", 1))
}

func TestClassicQueueAndNegativeDeliveryLimitRedeliverForEver(t *testing.T) {
	c := Start(t)
	for _, args := range []Table{nil, OfType("quorum", Table{"x-delivery-limit": -1})} {
		queue := c.Queue(args)
		c.Send(queue, "poison")
		consumer := c.Subscribe(queue)
		for range 25 {
			c.OK(consumer.Next().Reject(true))
		}
		_, counted := consumer.Next().Headers["x-delivery-count"]
		c.Equal("has x-delivery-count", counted, args != nil)
	}
}

func TestClosedChannelsCountTowardsTheDeliveryLimit(t *testing.T) {
	c := Start(t)
	queue, dead := c.DeadLetterPair(OfType("quorum", Table{"x-delivery-limit": 1}))
	c.Send(queue, "poison")
	for range 2 {
		c.Subscribe(queue).Next()
		c.Reopen()
	}
	c.ExpectDeaths(c.Take(dead), Died(queue, "delivery_limit", 1))
}
