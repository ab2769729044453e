package conformance

import (
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestWrongProtocolHeaderIsAnsweredWithASupportedOne(t *testing.T) {
	c := Start(t)
	for _, header := range []string{"AMQP\x00\x00\x07\x07", "GET / HT"} {
		w := c.Socket()
		w.Write([]byte(header))
		// A broker that speaks several versions may name any of them.
		answer := w.ExpectHangUp()
		if len(answer) != 8 || string(answer[:4]) != "AMQP" {
			t.Fatalf("%q was answered with %q, want a protocol header", header, answer)
		}
	}
}

func TestBadFrameEndIsAFrameError(t *testing.T) {
	w := Start(t).Wire(Tuning{})
	frame := Call(2, ChannelOpen, "")
	frame[len(frame)-1] = 0
	w.Write(frame)
	w.ExpectClose(ConnectionClose, 501)
}

func TestUnknownFrameTypeIsAFrameError(t *testing.T) {
	w := Start(t).Wire(Tuning{})
	w.Write(RawFrame(9, 1, []byte("what")))
	w.ExpectClose(ConnectionClose, 501)
}

func TestOversizeFrameIsAFrameError(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	w := c.Wire(Tuning{FrameMax: 8192})
	w.Write(PublishTo(1, queue), Header(1, 9000), Body(1, strings.Repeat("x", 9000)))
	w.ExpectClose(ConnectionClose, 501)
	c.ExpectEmpty(queue)
}

func TestTruncatedMethodClosesTheConnection(t *testing.T) {
	w := Start(t).Wire(Tuning{})
	w.Write(Call(1, QueueDeclare, uint16(0), byte(200), []byte("shorter than its length")))
	w.ExpectClose(ConnectionClose, 501, 502) // RabbitMQ says 501; the specification also fits 502.
}

func TestContentFramesOutOfOrderAreUnexpected(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	for _, frames := range [][][]byte{
		{Body(1, "no method")},
		{Header(1, 1)},
		{PublishTo(1, queue), Body(1, "no header")},
		{PublishTo(1, queue), Header(1, 9), Body(1, "half"), PassiveDeclare(1, queue)},
	} {
		w := c.Wire(Tuning{})
		w.Write(frames...)
		w.ExpectClose(ConnectionClose, 505)
	}
	c.ExpectEmpty(queue)
}

func TestFramesMayArriveOneByteAtATime(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	w := c.Wire(Tuning{})
	for _, b := range slices.Concat(PublishTo(1, queue), Header(1, 5), Body(1, "dr"), Body(1, "ips")) {
		w.Write([]byte{b})
		time.Sleep(time.Millisecond)
	}
	c.Drain(queue, "drips")
}
