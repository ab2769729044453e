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
