package conformance

import (
	"bytes"
	"maps"
	"math"
	"testing"
	"time"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestEveryPropertySurvives(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	sent := Message{
		Headers: Table{"name": "value"}, ContentType: "text/plain", ContentEncoding: "utf-8",
		DeliveryMode: amqp.Persistent, Priority: 7, CorrelationId: "correlation", ReplyTo: "reply",
		Expiration: "600000", MessageId: "id", Timestamp: time.Unix(1_700_000_000, 0), Type: "type",
		UserId: c.URI().Username, AppId: "app", Body: []byte("body"),
	}
	c.Post("", queue, sent)
	c.Equal("message", asMessage(c.Other().Subscribe(queue).Next()), sent)
}

func TestAbsentPropertiesStayAbsent(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	for _, sent := range []Message{Text("bare"), {DeliveryMode: amqp.Transient, Body: []byte("transient")}} {
		c.Post("", queue, sent)
		c.Equal("message", asMessage(c.Take(queue)), sent)
	}
}

func TestEveryFieldTypeSurvives(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	fields := Table{
		"bool": true, "int8": int8(-8), "uint8": uint8(200), "int16": int16(-16), "uint16": uint16(60_000),
		"int32": int32(-32), "uint32": uint32(4_000_000_000), "int64": int64(math.MinInt64),
		"float32": float32(1.5), "float64": math.Pi, "decimal": amqp.Decimal{Scale: 2, Value: 12345},
		"string": "héllo", "empty": "", "bytes": []byte{0, 0xCE, 0xFF}, "time": time.Unix(1_700_000_000, 0), "void": nil,
	}
	headers := maps.Clone(fields)
	headers["table"], headers["array"] = fields, []any{int32(1), "two", []any{nil}, Table{}}
	c.Post("", queue, Message{Headers: headers})
	got := c.Take(queue).Headers
	for name, want := range headers {
		c.Equal(name, got[name], want)
	}
	c.Equal("number of headers", len(got), len(headers))
}

func TestBodiesAroundFrameBoundariesSurvive(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	other := c.OtherWith(amqp.Config{FrameSize: 8192})
	consumer := other.SubscribeAutoAck(queue)
	const full = 8192 - 8
	for _, size := range []int{0, 1, full - 1, full, full + 1, 2 * full, 300_000} {
		body := Noise(size)
		other.Post("", queue, Message{Body: body})
		c.Equal("body", consumer.Next().Body, body)
	}
}

func TestEightMebibyteBodySurvives(t *testing.T) {
	c := Start(t)
	queue, body := c.Queue(nil), Noise(8<<20)
	c.Post("", queue, Message{Body: body, DeliveryMode: amqp.Persistent})
	c.Equal("body intact", bytes.Equal(c.Other().Subscribe(queue).Next().Body, body), true)
}

func TestUserIDMustNameTheLoggedInUser(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Refused(406, c.Publish("", queue, false, false, Message{UserId: "somebody-else"}))
	c.Post("", queue, Message{UserId: c.URI().Username, Body: []byte("honest")})
	c.Drain(queue, "honest")
}

func asMessage(d Delivery) Message {
	return Message{
		Headers: d.Headers, ContentType: d.ContentType, ContentEncoding: d.ContentEncoding,
		DeliveryMode: d.DeliveryMode, Priority: d.Priority, CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo,
		Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp, Type: d.Type,
		UserId: d.UserId, AppId: d.AppId, Body: d.Body,
	}
}

func TestEmptyPropertiesStayPresent(t *testing.T) {
	const contentType, headers, priority, messageID, timestamp, userID = 1 << 15, 1 << 13, 1 << 11, 1 << 7, 1 << 6, 1 << 4
	c := Start(t)
	queue, w := c.Queue(nil), c.Wire(Tuning{})
	header := Encode(uint16(60), uint16(0), uint64(0), uint16(contentType|headers|priority|messageID|timestamp), "", NoArguments, byte(0), "", uint64(0))
	w.Write(PublishTo(1, queue), RawFrame(HeaderFrame, 1, header))
	c.ExpectDepth(queue, 1)
	w.Write(Call(1, BasicGet, uint16(0), queue, byte(1)))
	w.Expect(BasicGetOk)
	c.Equal("content header", w.Read().Payload, header)
	w.Write(PublishTo(1, queue), RawFrame(HeaderFrame, 1, Encode(uint16(60), uint16(0), uint64(0), uint16(userID), "")))
	w.ExpectClose(ChannelClose, 406) // An empty user_id is not the login.
}
