package conformance

import (
	"testing"
	"time"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestStreamKeepsMessagesForEveryReader(t *testing.T) {
	c := Start(t)
	stream := c.Queue(Table{"x-queue-type": "stream"})
	c.Send(stream, "a", "b", "c")
	for _, reader := range []*Client{c, c.Other()} {
		consumer := reader.Prefetch(10).SubscribeWith(stream, Table{"x-stream-offset": "first"})
		for offset, got := range consumer.Expect("a", "b", "c") {
			c.Equal("x-stream-offset", got.Headers["x-stream-offset"], int64(offset))
			c.OK(got.Ack(false))
		}
	}
}

func TestStreamReaderStartsAtANumericOffset(t *testing.T) {
	c := Start(t).Prefetch(10)
	stream := c.Queue(Table{"x-queue-type": "stream"})
	c.Send(stream, Numbers(5)...)
	consumer := c.SubscribeWith(stream, Table{"x-stream-offset": 3})
	c.Send(stream, "live")
	consumer.Expect("3", "4", "live")
}

func TestStreamReaderStartsAtTheNextMessageByDefault(t *testing.T) {
	c := Start(t).Prefetch(10)
	stream := c.Queue(Table{"x-queue-type": "stream"})
	c.Send(stream, "old")
	unstated, next := c.Subscribe(stream), c.SubscribeWith(stream, Table{"x-stream-offset": "next"})
	c.Send(stream, "new")
	unstated.Expect("new")
	next.Expect("new")
}

func TestStreamReaderStartsByTimeOrAtTheEnds(t *testing.T) {
	c := Start(t).Prefetch(10)
	stream := c.Queue(OfType("stream", nil))
	c.Send(stream, "old", "last")
	from := func(offset any) *Consumer { return c.SubscribeWith(stream, Table{"x-stream-offset": offset}) }
	from("1h").Expect("old", "last")
	from(time.Now().Add(-time.Hour)).Expect("old", "last")
	from("last").Expect("last")
	beyond, future := from(3), from(time.Now().Add(time.Hour))
	c.Send(stream, "new", "newer")
	beyond.Expect("newer")
	future.Expect("new")
}

func TestStreamAcknowledgementsOnlyMakeRoom(t *testing.T) {
	c := Start(t).Prefetch(1)
	stream := c.Queue(OfType("stream", nil))
	c.Send(stream, "a", "b", "c")
	consumer := c.SubscribeWith(stream, Table{"x-stream-offset": 0})
	a := consumer.Expect("a")[0]
	consumer.ExpectNothing()
	c.OK(a.Nack(false, true))
	c.OK(consumer.Expect("b")[0].Ack(false))
	consumer.Expect("c")
	c.Unsubscribe(consumer)
}

func TestStreamRefusesWhatOnlyQueuesDo(t *testing.T) {
	c := Start(t)
	stream := c.Queue(OfType("stream", nil))
	c.Refused(406, Err(c.Consume(stream, "", false, false, false, false, nil))) // It has no prefetch.
	for _, attempt := range []func(*Client) error{
		func(c *Client) error { return Err(c.QueuePurge(stream, false)) },
		func(c *Client) error { return Err(c.Prefetch(1).Consume(stream, "", true, false, false, false, nil)) },
		func(c *Client) error { _, _, err := c.Get(stream, false); return err },
	} {
		other := c.Other()
		other.Disconnected(540, attempt(other))
	}
}

func TestStreamDeleteCancelsItsReaders(t *testing.T) {
	c := Start(t).Prefetch(10)
	stream := c.Queue(OfType("stream", nil))
	c.Send(stream, "a", "b")
	consumer := c.SubscribeWith(stream, Table{"x-stream-offset": "first"})
	consumer.Next()
	c.OK(Err(c.Other().QueueDelete(stream, false, false, false)))
	c.Equal("cancelled", Receive(t, "a cancel", c.Cancels), consumer.Tag)
}
