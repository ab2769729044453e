package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestMaxLengthDropsTheOldestReadyMessages(t *testing.T) {
	c := Start(t)
	queue, dead := c.DeadLetterPair(Table{"x-max-length": 2})
	c.Send(queue, "unacknowledged, so not counted")
	c.Take(queue)
	c.Send(queue, "a", "b", "c", "d")
	c.Drain(queue, "c", "d")
	c.ExpectDeaths(c.Drain(dead, "a", "b")[0], Died(queue, "maxlen", 1))
}

func TestMaxLengthBytesCountsOnlyBodies(t *testing.T) {
	c := Start(t)
	queue := c.Queue(Table{"x-max-length-bytes": 10})
	for _, body := range []string{"aaaa", "bbbb", "cc", "dddd"} {
		c.Post("", queue, Message{Body: []byte(body), Headers: Table{"padding": "longer than the limit"}})
	}
	c.Drain(queue, "bbbb", "cc", "dddd")
}

func TestRejectPublishNacksWhileFull(t *testing.T) {
	c := Start(t)
	queue, dead := c.DeadLetterPair(Table{"x-max-length": 2, "x-overflow": "reject-publish"})
	c.Send(queue, "a", "b")
	c.Equal("accepted", c.Offer("", queue, Text("refused")), false)
	c.Drain(queue, "a", "b")
	c.Send(queue, "room again")
	c.ExpectEmpty(dead)
}

func TestRejectPublishDLXDeadLettersTheNewcomer(t *testing.T) {
	c := Start(t)
	queue, dead := c.DeadLetterPair(Table{"x-max-length": 1, "x-overflow": "reject-publish-dlx"})
	c.Send(queue, "a")
	c.Equal("accepted", c.Offer("", queue, Text("refused")), false)
	c.ExpectDeaths(c.Drain(dead, "refused")[0], Died(queue, "maxlen", 1))
	c.Drain(queue, "a")
}
