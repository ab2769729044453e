package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestAckRemovesOnlyItsMessage(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a", "b", "c")
	c.OK(c.Subscribe(queue).Expect("a", "b", "c")[1].Ack(false))
	c.Reopen()
	c.Drain(queue, "a", "c")
}

func TestAckMultipleRemovesEverythingUpToItsTag(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a", "b", "c")
	c.OK(c.Subscribe(queue).Expect("a", "b", "c")[1].Ack(true))
	c.Reopen()
	c.Drain(queue, "c")
}

func TestDeliveryTagsCountFromOnePerChannel(t *testing.T) {
	c := Start(t)
	first, second := c.Queue(nil), c.Queue(nil)
	for _, channel := range []*Client{c.NewChannel(), c.NewChannel()} {
		c.Send(first, "a")
		c.Send(second, "b")
		c.Equal("tag of a get", channel.Take(first).DeliveryTag, uint64(1))
		consumer := channel.Subscribe(second)
		got := consumer.Next()
		c.Equal("tag of a delivery", got.DeliveryTag, uint64(2))
		c.Equal("consumer tag", got.ConsumerTag, consumer.Tag)
		channel.Unsubscribe(consumer)
	}
}

func TestSettlingAnUnknownTagClosesTheChannel(t *testing.T) {
	c := Start(t)
	c.Refused(406, c.Ack(7, false))
	c.Refused(406, c.Nack(7, false, true))
	c.Refused(406, c.Reject(7, true))
}

func TestDoubleAckClosesTheChannelAndRequeuesTheRest(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a", "b")
	first := c.Subscribe(queue).Expect("a", "b")[0]
	c.OK(first.Ack(false))
	c.Refused(406, first.Ack(false))
	c.Drain(queue, "b")
}

func TestRejectRequeuesOrDiscards(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a")
	consumer := c.Subscribe(queue)
	c.OK(consumer.Next().Reject(true))
	again := consumer.Expect("a")[0]
	c.Equal("redelivered", again.Redelivered, true)
	c.Equal("tag", again.DeliveryTag, uint64(2))
	c.OK(again.Reject(false))
	c.Reopen()
	c.ExpectEmpty(queue)
}

func TestNackMultipleRequeuesAheadOfNewerMessages(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a", "b", "held", "fresh")
	_, b, _ := c.Take(queue), c.Take(queue), c.Take(queue)
	c.OK(b.Nack(true, true))
	got := c.Drain(queue, "a", "b", "fresh")
	c.Equal("redelivered", []bool{got[0].Redelivered, got[1].Redelivered, got[2].Redelivered}, []bool{true, true, false})
}

func TestRecoverRedeliversEverythingUnacknowledged(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a", "b", "c")
	consumer := c.Subscribe(queue)
	c.OK(consumer.Expect("a", "b", "c")[1].Ack(false))
	c.OK(c.Recover(true)) //nolint:staticcheck // Spring still sends it.
	for _, got := range consumer.Expect("a", "c") {
		c.Equal("redelivered", got.Redelivered, true)
	}
}

func TestGetReportsHowManyMessagesRemain(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a", "b", "c")
	for i, got := range c.Drain(queue, "a", "b", "c") {
		c.Equal("message count", int(got.MessageCount), 2-i)
	}
	c.Reopen()
	c.ExpectEmpty(queue)
}

func TestMultipleAckNeedsAnUnsettledTagOrZero(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a", "b", "c")
	c.Subscribe(queue).Collect(3)
	c.Refused(406, c.Ack(4, true))
	c.ExpectDepth(queue, 3)
	c.Subscribe(queue).Collect(3)
	c.Refused(406, c.Ack(0, false))
	c.ExpectDepth(queue, 3)
	c.Subscribe(queue).Collect(3)
	c.OK(c.Ack(2, false))
	c.Refused(406, c.Ack(2, true))
	c.ExpectDepth(queue, 2)
	c.Subscribe(queue).Expect("a", "c")
	c.OK(c.Ack(0, true))
	c.OK(c.Ack(0, true))
	c.ExpectOpen()
	c.Reopen()
	c.Drain(queue)
}

func TestMultipleNackSpansQueuesGetsAndCancelledConsumers(t *testing.T) {
	c := Start(t)
	first, second := c.Queue(nil), c.Queue(nil)
	c.Send(first, "a")
	c.Send(second, "b", "c")
	consumer := c.Subscribe(first)
	consumer.Next()
	c.Unsubscribe(consumer)
	b := c.Take(second)
	c.Take(second)
	c.OK(b.Nack(true, true))
	c.Drain(first, "a")
	c.Drain(second, "b")
}

func TestSettlingAfterTheQueueHasGoneIsHarmless(t *testing.T) {
	c := Start(t)
	for _, ch := range []*Client{c.PlainChannel(), c.TxChannel()} {
		queue, out := c.Queue(nil), c.Queue(nil)
		c.Send(queue, "a", "b", "c")
		got := ch.Prefetch(1).Take(queue)
		cancelled, running := ch.Subscribe(queue), ch.Subscribe(queue)
		first, second := cancelled.Next(), running.Next()
		ch.Unsubscribe(cancelled)
		c.OK(Err(c.Other().QueueDelete(queue, false, false, false)))
		c.OK(c.Declare(queue, nil))
		c.OK(got.Ack(false))
		c.OK(first.Reject(true))
		c.OK(second.Ack(false))
		ch.Send(out, "done")
		if ch.Transacted {
			c.OK(ch.TxCommit())
		}
		ch.ExpectOpen()
		c.Drain(out, "done")
		c.Drain(queue)
	}
}

func TestRecoverWithoutRequeueIsNotImplemented(t *testing.T) {
	c := Start(t)
	c.Disconnected(540, c.Recover(false)) //nolint:staticcheck // Old clients still send it.
}
