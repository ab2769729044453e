package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestPrefetchLimitsUnacknowledgedDeliveries(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, Numbers(6)...)
	consumer := c.Prefetch(2).Subscribe(queue)
	got := consumer.Expect("0", "1")
	consumer.ExpectNothing()
	c.OK(got[1].Ack(false))
	third := consumer.Expect("2")[0]
	consumer.ExpectNothing()
	c.OK(third.Nack(true, false))
	consumer.Expect("3", "4")
	consumer.ExpectNothing()
}

func TestPrefetchIsCountedPerConsumer(t *testing.T) {
	c := Start(t).Prefetch(2)
	queue := c.Queue(nil)
	c.Send(queue, Numbers(5)...)
	c.Subscribe(queue).Expect("0", "1")
	c.Subscribe(queue).Expect("2", "3")
	c.Drain(queue, "4") // Nor does it hold back basic.get.
}

func TestPrefetchChangeAppliesOnlyToNewConsumers(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, Numbers(8)...)
	old := c.Prefetch(1).Subscribe(queue)
	old.Expect("0")
	c.Prefetch(3)
	old.ExpectNothing()
	c.Subscribe(queue).Expect("1", "2", "3")
	c.Prefetch(0).Subscribe(queue).Expect("4", "5", "6", "7")
}

func TestPrefetchIgnoresAutoAckConsumers(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, Numbers(5)...)
	c.Prefetch(1).SubscribeAutoAck(queue).Expect(Numbers(5)...)
}
