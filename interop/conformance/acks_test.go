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
