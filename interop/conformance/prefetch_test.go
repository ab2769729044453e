package conformance

import (
	"bytes"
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

// This case uses bare frames, since the client library is slow under the race detector.
func TestNoPrefetchHasNoLimit(t *testing.T) {
	const rounds, each = 22, 3000 // More in all than any prefetch can be.
	c := StartAlone(t)
	queue, publisher, consumer := c.Queue(nil), c.Wire(Tuning{}), c.Wire(Tuning{})
	consumer.Write(Call(1, BasicConsume, uint16(0), queue, "tag", byte(0), NoArguments))
	consumer.Expect(BasicConsumeOk)
	delivery := func(tag uint64) []byte {
		return append(Call(1, BasicDeliver, "tag", tag, byte(0), "", queue), Header(1, 0)...)
	}
	for round := range uint64(rounds) {
		publisher.Write(bytes.Repeat(append(PublishTo(1, queue), Header(1, 0)...), each))
		last := delivery((round + 1) * each)
		c.Equal("the last delivery is as expected", bytes.HasSuffix(consumer.ReadBytes(each*len(last)), last), true)
	}
	consumer.Write(Call(1, BasicAck, uint64(rounds*each-1), byte(1)), Close(1))
	consumer.Expect(ChannelCloseOk)
	c.Drain(queue, "")
}

func TestAutoAckConsumerGetsALongBacklog(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Fill(queue, 3000)
	c.SubscribeAutoAck(queue).Expect(Numbers(3000)...)
	c.Reopen()
	c.Drain(queue)
}
