package amqp

import (
	"time"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// properties reads a content header's properties into m.
func (d *decoder) properties(m *message.Message) {
	flags := d.short()
	text := func(flag uint16, into *string) {
		if flags&flag != 0 {
			*into = d.shortString()
		}
	}
	octet := func(flag uint16, into *uint8) {
		if flags&flag != 0 {
			*into = d.octet()
		}
	}
	text(rabbitmq.HasContentType, &m.ContentType)
	text(rabbitmq.HasContentEncoding, &m.ContentEncoding)
	if flags&rabbitmq.HasHeaders != 0 {
		m.Headers = d.table()
	}
	octet(rabbitmq.HasDeliveryMode, &m.DeliveryMode)
	octet(rabbitmq.HasPriority, &m.Priority)
	text(rabbitmq.HasCorrelationID, &m.CorrelationID)
	text(rabbitmq.HasReplyTo, &m.ReplyTo)
	if m.Expires = flags&rabbitmq.HasExpiration != 0; m.Expires {
		m.TTL = d.expiration()
	}
	text(rabbitmq.HasMessageID, &m.ID)
	if flags&rabbitmq.HasTimestamp != 0 {
		m.Timestamp = d.longLong()
	}
	text(rabbitmq.HasType, &m.Type)
	text(rabbitmq.HasUserID, &m.UserID)
	text(rabbitmq.HasAppID, &m.AppID)
	text(rabbitmq.HasClusterID, &m.ClusterID)
	m.Blank = flags &^ rabbitmq.FlagsOf(m) &^ (rabbitmq.HasClusterID - 1)
}

func (d *decoder) expiration() time.Duration {
	ttl, err := rabbitmq.ParseTTL(d.shortString())
	if err != nil {
		d.fail(err)
	}
	return ttl
}

// content writes a message's header frame and its body frames.
func (e *encoder) content(channel uint16, m *message.Message, frameMax int) {
	mark := e.beginFrame(headerFrame, channel)
	e.long(basicClass << 16)
	e.longLong(uint64(len(m.Body)))
	e.properties(m)
	e.endFrame(mark)
	e.body(channel, m.Body, frameMax)
}

func (e *encoder) properties(m *message.Message) {
	flags := rabbitmq.FlagsOf(m) | m.Blank
	e.short(flags)
	text := func(flag uint16, value string) {
		if flags&flag != 0 {
			e.shortString(value)
		}
	}
	text(rabbitmq.HasContentType, m.ContentType)
	text(rabbitmq.HasContentEncoding, m.ContentEncoding)
	if flags&rabbitmq.HasHeaders != 0 {
		e.table(m.Headers)
	}
	if flags&rabbitmq.HasDeliveryMode != 0 {
		e.octet(m.DeliveryMode)
	}
	if flags&rabbitmq.HasPriority != 0 {
		e.octet(m.Priority)
	}
	text(rabbitmq.HasCorrelationID, m.CorrelationID)
	text(rabbitmq.HasReplyTo, m.ReplyTo)
	if flags&rabbitmq.HasExpiration != 0 {
		e.shortString(rabbitmq.FormatTTL(m.TTL))
	}
	text(rabbitmq.HasMessageID, m.ID)
	if flags&rabbitmq.HasTimestamp != 0 {
		e.longLong(m.Timestamp)
	}
	text(rabbitmq.HasType, m.Type)
	text(rabbitmq.HasUserID, m.UserID)
	text(rabbitmq.HasAppID, m.AppID)
	text(rabbitmq.HasClusterID, m.ClusterID)
}
