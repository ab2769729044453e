package conformance

import (
	"slices"
	"testing"
	"time"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestHandshakeAnnouncesVersionAndCapabilities(t *testing.T) {
	c := Start(t)
	c.Equal("version", []int{c.Conn.Major, c.Conn.Minor}, []int{0, 9})
	c.Equal("offers en_US", slices.Contains(c.Conn.Locales, "en_US"), true)
	capabilities, _ := c.Conn.Properties["capabilities"].(Table)
	for _, name := range []string{"publisher_confirms", "exchange_exchange_bindings", "basic.nack",
		"consumer_cancel_notify", "connection.blocked", "consumer_priorities",
		"authentication_failure_close", "per_consumer_qos", "direct_reply_to"} {
		c.Equal(name, capabilities[name], true)
	}
}

func TestAMQPLAINLogsIn(t *testing.T) {
	c := Start(t)
	c.OtherWith(amqp.Config{SASL: []amqp.Authentication{c.URI().AMQPlainAuth()}}).ExpectOpen()
}

func TestWrongPasswordIsRefused(t *testing.T) {
	c := Start(t)
	w := c.Socket()
	w.LogIn(c.URI().Password + "-wrong")
	w.ExpectClose(ConnectionClose, 403)
}

func TestUnknownVhostIsRefused(t *testing.T) {
	c := Start(t)
	w := c.Socket()
	w.LogIn(c.URI().Password)
	w.Tune(Tuning{})
	w.Write(Call(0, ConnectionOpen, c.Name(), "", byte(0)))
	w.ExpectClose(ConnectionClose, 530)
}

func TestBrokerKeepsToTunedFrameMax(t *testing.T) {
	c := Start(t)
	queue, body := c.Queue(nil), Noise(50_000)
	c.Post("", queue, Message{Body: body})
	w := c.Wire(Tuning{FrameMax: 8192})
	w.Write(Call(1, BasicGet, uint16(0), queue, true))
	w.Expect(BasicGetOk)
	c.Equal("frame type", int(w.Read().Type), HeaderFrame)
	var got []byte
	for len(got) < len(body) {
		frame := w.Read()
		c.Equal("frame fits, overhead included", len(frame.Bytes()) <= 8192, true)
		got = append(got, frame.Payload...)
	}
	c.Equal("body", got, body)
}

func TestChannelAboveTunedChannelMaxIsRefused(t *testing.T) {
	w := Start(t).Wire(Tuning{ChannelMax: 2})
	w.OpenChannel(2)
	w.Write(Call(3, ChannelOpen, ""))
	w.ExpectClose(ConnectionClose, 530)
}

func TestHeartbeatsKeepAnIdleConnectionOpen(t *testing.T) {
	c := Start(t)
	w := c.Wire(Tuning{HeartbeatSeconds: 1})
	for end := time.Now().Add(3500 * time.Millisecond); time.Now().Before(end); {
		w.Write(RawFrame(HeartbeatFrame, 0, nil))
		c.Equal("frame", w.Read().Bytes(), RawFrame(HeartbeatFrame, 0, nil))
	}
	w.OpenChannel(2)
}

func TestSilentClientIsDroppedAndItsMessagesReturn(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a")
	w := c.Wire(Tuning{HeartbeatSeconds: 1})
	w.Write(Call(1, BasicGet, uint16(0), queue, false))
	w.Expect(BasicGetOk)
	w.ExpectHangUp()
	c.Equal("redelivered", c.Drain(queue, "a")[0].Redelivered, true)
}
