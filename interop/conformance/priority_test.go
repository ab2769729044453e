package conformance

import (
	"strconv"
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestPriorityQueueDeliversHighestFirstThenOldest(t *testing.T) {
	c := Start(t)
	queue := c.Queue(Table{"x-max-priority": 5})
	for i, priority := range []uint8{0, 3, 5, 3, 200, 1} { // 200 counts as 5.
		c.Post("", queue, Message{Priority: priority, Body: []byte(strconv.Itoa(i))})
	}
	got := c.Drain(queue, "2", "4", "1", "3", "5", "0")
	c.Equal("priority property", got[1].Priority, uint8(200))
}

func TestOrdinaryQueueIgnoresPriority(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Post("", queue, Message{Priority: 1, Body: []byte("low")})
	c.Post("", queue, Message{Priority: 9, Body: []byte("high")})
	c.Drain(queue, "low", "high")
}
