package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestNothingAfterARefusedPublishTakesEffect(t *testing.T) {
	c := Start(t)
	internal := c.ExchangeName()
	c.OK(c.ExchangeDeclare(internal, "fanout", true, false, true, false, nil))
	for code, exchange := range map[int]string{404: c.Name(), 403: internal} {
		in, out := c.Queue(nil), c.Queue(nil)
		c.Send(in, "job")
		w := c.Wire(Tuning{})
		w.Write(Call(1, BasicGet, uint16(0), in, byte(0)))
		w.Expect(BasicGetOk)
		w.Read()
		w.Read()
		w.Write(PublishTo(1, out), Header(1, 6), Body(1, "before"),
			Call(1, BasicPublish, uint16(0), exchange, "", byte(0)), Header(1, 0),
			Call(1, BasicAck, uint64(1), byte(0)), PublishTo(1, out), Header(1, 5), Body(1, "after"))
		c.Equal("blamed", w.ExpectClose(ChannelClose, code), BasicPublish)
		w.Write(Call(1, ChannelCloseOk))
		c.Drain(in, "job")
		c.Drain(out, "before")
	}
}

func TestNothingAfterARefusedMethodTakesEffect(t *testing.T) {
	const durable, noWait = 2, 16
	c := Start(t)
	queue := c.Queue(Table{"x-max-length": 5})
	for _, flags := range []byte{durable, durable | noWait} {
		w := c.Wire(Tuning{})
		w.Write(Call(1, QueueDeclare, uint16(0), queue, flags, NoArguments), PublishTo(1, queue), Header(1, 0))
		c.Equal("blamed", w.ExpectClose(ChannelClose, 406), QueueDeclare)
	}
	c.ExpectEmpty(queue)
}

func TestBothSidesMayCloseAChannelAtOnce(t *testing.T) {
	c := Start(t)
	w := c.Wire(Tuning{})
	w.Write(PassiveDeclare(1, c.Name()))
	w.ExpectClose(ChannelClose, 404)
	w.Write(Close(1), Call(1, ChannelCloseOk))
	w.Expect(ChannelCloseOk)
	w.OpenChannel(2)
}

func TestBothSidesMayCloseAConnectionAtOnce(t *testing.T) {
	w := Start(t).Wire(Tuning{})
	w.Write(Call(1, ChannelOpen, ""))
	w.ExpectClose(ConnectionClose, 504)
	w.Write(Close(0))
	w.Expect(ConnectionCloseOk)
}

func TestNoDeliveryFollowsACloseOk(t *testing.T) {
	const count = 2000
	c := Start(t)
	queue := c.Queue(nil)
	c.Fill(queue, count)
	w := c.Wire(Tuning{})
	consume := Call(1, BasicConsume, uint16(0), queue, "", byte(0), NoArguments)
	for range 3 {
		w.Write(consume)
		w.SkipTo(BasicDeliver)
		w.Write(Close(1))
		w.SkipTo(ChannelCloseOk)
		w.OpenChannel(1)
	}
	w.Write(consume)
	w.SkipTo(BasicDeliver)
	w.Write(Close(0))
	w.SkipTo(ConnectionCloseOk)
	w.ExpectSilence()
	c.ExpectDepth(queue, count)
	c.ExpectConsumers(queue, 0)
}

func TestClosingRightAfterPublishingLosesNothing(t *testing.T) {
	const count = 500
	c := Start(t)
	queue := c.Queue(nil)
	publisher := c.Other().PlainChannel()
	publisher.Send(queue, Numbers(count)...)
	c.OK(publisher.Close())
	c.OK(publisher.Conn.Close())
	c.ExpectDepth(queue, count)
}

func TestFramesInTheWrongPlaceCloseTheConnection(t *testing.T) {
	c := Start(t)
	for _, misplaced := range []struct {
		frames []byte
		code   int
	}{
		{Call(1, ChannelCloseOk), 503},
		{Call(1, ConnectionClose, uint16(200), "", uint32(0)), 503},
		{Call(1, ChannelOpenOk, NoArguments), 503},
		{Call(1, ChannelOpen, ""), 504},
		{Call(0, ChannelOpen, ""), 504},
		{Call(0, ConnectionOpen, "/", "", byte(0)), 504},
		{RawFrame(HeartbeatFrame, 1, nil), 505},
		{Body(0, "a"), 505},
		{Body(2, "a"), 505},
		{append(PublishTo(1, "a"), Close(1)...), 505},
	} {
		t.Logf("%q", misplaced.frames)
		w := c.Wire(Tuning{})
		w.Write(misplaced.frames)
		w.ExpectClose(ConnectionClose, misplaced.code)
	}
}
