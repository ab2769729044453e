package amqp

import (
	"math"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/message"
)

// The flags of a content header, in the order of their properties.
const (
	hasContentType uint16 = 1 << (15 - iota)
	hasContentEncoding
	hasHeaders
	hasDeliveryMode
	hasPriority
	hasCorrelationID
	hasReplyTo
	hasExpiration
	hasMessageID
	hasTimestamp
	hasType
	hasUserID
	hasAppID
	hasClusterID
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
	text(hasContentType, &m.ContentType)
	text(hasContentEncoding, &m.ContentEncoding)
	if flags&hasHeaders != 0 {
		m.Headers = d.table()
	}
	octet(hasDeliveryMode, &m.DeliveryMode)
	octet(hasPriority, &m.Priority)
	text(hasCorrelationID, &m.CorrelationID)
	text(hasReplyTo, &m.ReplyTo)
	if m.Expires = flags&hasExpiration != 0; m.Expires {
		m.TTL = d.expiration()
	}
	text(hasMessageID, &m.ID)
	if flags&hasTimestamp != 0 {
		m.Timestamp = d.longLong()
	}
	text(hasType, &m.Type)
	text(hasUserID, &m.UserID)
	text(hasAppID, &m.AppID)
	text(hasClusterID, &m.ClusterID)
	m.Blank = flags &^ flagsOf(m) &^ (hasClusterID - 1)
}

func (d *decoder) expiration() time.Duration {
	given := d.shortString()
	ms, err := strconv.ParseInt(given, 10, 64)
	if d.err == nil && (err != nil || ms < 0) {
		d.fail(fault(preconditionFailed, "invalid expiration %.64q; give a whole number of milliseconds, as text", given))
	}
	return milliseconds(ms)
}

// milliseconds stops at the longest duration, which is past every limit.
func milliseconds(n int64) time.Duration {
	const most = math.MaxInt64 / int64(time.Millisecond)
	return time.Duration(max(min(n, most), -most)) * time.Millisecond
}

// flagsOf returns the flags of the properties that are not empty.
func flagsOf(m *message.Message) (flags uint16) {
	for i, has := range [...]bool{
		m.ContentType != "", m.ContentEncoding != "", len(m.Headers) > 0, m.DeliveryMode != 0, m.Priority != 0, m.CorrelationID != "",
		m.ReplyTo != "", m.Expires, m.ID != "", m.Timestamp != 0, m.Type != "", m.UserID != "", m.AppID != "", m.ClusterID != "",
	} {
		if has {
			flags |= hasContentType >> i
		}
	}
	return flags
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
	flags := flagsOf(m) | m.Blank
	e.short(flags)
	text := func(flag uint16, value string) {
		if flags&flag != 0 {
			e.shortString(value)
		}
	}
	text(hasContentType, m.ContentType)
	text(hasContentEncoding, m.ContentEncoding)
	if flags&hasHeaders != 0 {
		e.table(m.Headers)
	}
	if flags&hasDeliveryMode != 0 {
		e.octet(m.DeliveryMode)
	}
	if flags&hasPriority != 0 {
		e.octet(m.Priority)
	}
	text(hasCorrelationID, m.CorrelationID)
	text(hasReplyTo, m.ReplyTo)
	if flags&hasExpiration != 0 {
		e.shortString(formatTTL(m.TTL))
	}
	text(hasMessageID, m.ID)
	if flags&hasTimestamp != 0 {
		e.longLong(m.Timestamp)
	}
	text(hasType, m.Type)
	text(hasUserID, m.UserID)
	text(hasAppID, m.AppID)
	text(hasClusterID, m.ClusterID)
}

func formatTTL(ttl time.Duration) string { return strconv.FormatInt(ttl.Milliseconds(), 10) }
