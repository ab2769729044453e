package conformance

import (
	"testing"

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
