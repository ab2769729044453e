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

func TestChannelPrefetchIsSharedByQueuesAndFollowsChanges(t *testing.T) {
	c := Start(t)
	first, second := c.Queue(nil), c.Queue(nil)
	c.Send(first, "a")
	c.Send(second, Numbers(6)...)
	c.OK(c.Qos(2, 0, true))
	a := c.Subscribe(first).Next()
	consumer := c.Subscribe(second)
	zero := consumer.Expect("0")[0]
	consumer.ExpectNothing()
	c.OK(c.Qos(3, 0, true))
	one := consumer.Expect("1")[0]
	c.OK(c.Qos(1, 0, true))
	c.OK(zero.Ack(false))
	c.OK(one.Ack(false))
	consumer.ExpectNothing()
	c.OK(a.Ack(false))
	consumer.Expect("2")
	c.OK(c.Qos(0, 0, true))
	consumer.Expect("3", "4", "5")
}

func TestBothKindsOfPrefetchApplyAtOnce(t *testing.T) {
	c := Start(t).Prefetch(2)
	queue := c.Queue(nil)
	c.Send(queue, Numbers(4)...)
	c.OK(c.Qos(3, 0, true))
	c.Subscribe(queue).Expect("0", "1")
	c.Subscribe(queue).Expect("2")
	c.Drain(queue, "3")
}

func TestConsumerPrefetchRemovesTheChannelsLimit(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, Numbers(3)...)
	c.OK(c.Qos(1, 0, true))
	consumer := c.Subscribe(queue)
	consumer.Expect("0")
	c.Prefetch(1)
	consumer.Expect("1", "2")
}

func TestChannelPrefetchCountsWhatACancelledConsumerHolds(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a", "b")
	c.OK(c.Qos(1, 0, true))
	first := c.Subscribe(queue)
	held := first.Next()
	c.Unsubscribe(first)
	second := c.Subscribe(queue)
	second.ExpectNothing()
	c.OK(held.Ack(false))
	second.Expect("b")
}

func TestNoPrefetchHasNoLimit(t *testing.T) {
	const count = 66_000 // More than any prefetch can be.
	c := Start(t)
	queue := c.Queue(nil)
	c.Fill(queue, count)
	consumer := c.Subscribe(queue)
	consumer.Expect(Numbers(count)...)
	c.OK(c.Ack(count-1, true))
	c.Reopen()
	c.Drain(queue, Numbers(count)[count-1])
}

func TestAutoAckConsumerGetsALongBacklog(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Fill(queue, 3000)
	c.SubscribeAutoAck(queue).Expect(Numbers(3000)...)
	c.Reopen()
	c.Drain(queue)
}
