package conformance

import (
	"slices"
	"strings"
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

// These are Ferry's own limits. Each case ends by showing that another connection is unharmed.

func TestDeeplyNestedTableClosesOnlyItsChannel(t *testing.T) {
	c, _ := StartOnFerry(t)
	var nested []byte
	for range 10_000 {
		nested = Encode("", byte('F'), Long(nested))
	}
	w := c.Wire(Tuning{})
	w.Write(Call(1, QueueDeclare, uint16(0), c.QueueName(), byte(0), Long(nested)))
	w.ExpectClose(ChannelClose, 406)
	w.OpenChannel(2)
	c.ExpectOpen()
}

func TestAnnouncedSizesAreNotBelieved(t *testing.T) {
	c, _ := StartOnFerry(t)
	queue := c.Queue(nil)
	w := c.Wire(Tuning{})
	w.Write(PublishTo(1, queue), Header(1, 1<<62), Body(1, "ignored"))
	w.ExpectClose(ChannelClose, 406)

	stranger := c.Socket()
	stranger.Write([]byte(ProtocolHeader))
	stranger.Expect(ConnectionStart)
	stranger.Write(Encode(byte(MethodFrame), uint16(0), uint32(1<<31)))
	stranger.ExpectClose(ConnectionClose, 501)
	c.ExpectEmpty(queue)
}

func TestUnfinishedMessagesAreBoundedAcrossChannels(t *testing.T) {
	NeedFerry(t)
	c := StartAlone(t)
	queue := c.Queue(nil)
	w := c.Wire(Tuning{})
	for channel := range uint16(5) {
		w.OpenChannel(channel + 2)
	}
	const part, parts = 128_000, 105 // Five channels of these come to just over 64 MiB.
	for channel := range uint16(5) {
		w.Write(PublishTo(channel+2, queue), Header(channel+2, 16<<20))
		w.Write(slices.Repeat(Body(channel+2, strings.Repeat("x", part)), parts))
	}
	w.ExpectClose(ConnectionClose, 506)
	c.ExpectEmpty(queue)
}

func TestSmallHeadersWithoutBodiesAreBoundedToo(t *testing.T) {
	c, _ := StartOnFerry(t)
	queue := c.Queue(nil)
	w := c.Wire(Tuning{})
	const hasHeaders = uint16(1 << 13)
	header := Encode(uint32(60<<16), uint64(1), hasHeaders, Long(Encode("nothings", byte('A'), Long(strings.Repeat("V", 4000)))))
	var unfinished [][]byte
	for channel := uint16(2); channel < 250; channel++ {
		w.OpenChannel(channel)
		unfinished = append(unfinished, PublishTo(channel, queue), RawFrame(HeaderFrame, channel, header))
	}
	w.Write(unfinished...)
	w.ExpectClose(ConnectionClose, 506)
	c.ExpectEmpty(queue)
}

func TestClientThatStopsReadingHoldsBackOnlyItself(t *testing.T) {
	NeedFerry(t)
	c := StartAlone(t)
	queue := c.Queue(nil)
	stalled := c.Wire(Tuning{})
	stalled.Write(Call(1, BasicConsume, uint16(0), queue, "", byte(0), NoArguments)) // With no prefetch.
	stalled.Expect(BasicConsumeOk)

	const count, mostHeld = 4000, 3000
	publisher, body := c.PlainChannel(), Noise(16<<10)
	for range count {
		c.OK(publisher.Publish("", queue, false, false, Message{Body: body}))
	}
	c.OK(publisher.Close())
	if ready := c.Inspect(queue).Messages; ready < count-mostHeld {
		t.Fatalf("the stalled client has taken %d of %d messages", count-ready, count)
	}
	c.Other().Subscribe(queue).Collect(count - mostHeld)
}
