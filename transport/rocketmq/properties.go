package rocketmq

import (
	"math"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// A message's properties are its headers, as text. These are the ones that mean something to the broker.
const (
	uniqueKeyProperty     = "UNIQ_KEY"
	keysProperty          = "KEYS"
	waitProperty          = "WAIT"
	clusterProperty       = "CLUSTER"
	delayLevelProperty    = "DELAY"
	delaySecondsProperty  = "TIMER_DELAY_SEC"
	delayMillisProperty   = "TIMER_DELAY_MS"
	deliverAtProperty     = "TIMER_DELIVER_MS"
	halfProperty          = "TRAN_MSG"
	producerGroupProperty = "PGROUP"
	immunityProperty      = "CHECK_IMMUNITY_TIME_IN_SECONDS"
	checksProperty        = "TRANSACTION_CHECK_TIMES"
	retryTopicProperty    = "RETRY_TOPIC"
	originProperty        = "ORIGIN_MESSAGE_ID"
	replyToProperty       = "REPLY_TO_CLIENT"
	// omittedProperty counts the headers of a message that cannot be written as properties.
	omittedProperty = "FERRY_OMITTED_HEADERS"

	afterName, afterValue = "\x01", "\x02"
	maxPropertiesBytes    = math.MaxInt16
	// maxSentPropertiesBytes leaves room in a record for those that a retry or a check adds.
	maxSentPropertiesBytes = 31 << 10
)

// decodeProperties appends headers that share memory with the text.
func decodeProperties(headers message.Table, text string) (message.Table, error) {
	if len(text) > maxSentPropertiesBytes {
		return nil, fsm.Refuse(fsm.TooLarge, "the properties have %d bytes and the limit is %d; move data into the body", len(text), maxSentPropertiesBytes)
	}
	for pair := range strings.SplitSeq(text, afterValue) {
		if name, value, found := strings.Cut(pair, afterName); found && name != "" && name != waitProperty {
			headers = append(headers, textHeader(name, value))
		}
	}
	return headers, nil
}

func textHeader(name, value string) message.Field {
	return message.Field{Name: name, Value: message.Text(value)}
}

func property(headers message.Table, name string) string {
	value, _ := headers.Get(name)
	return value.Text
}

// takeSchedule reads when a message is to be delivered, and takes off its delay level, as RocketMQ does.
func takeSchedule(m *message.Message) (schedule fsm.Schedule, err error) {
	for _, name := range [...]string{delayLevelProperty, delaySecondsProperty, delayMillisProperty, deliverAtProperty} {
		text := property(m.Headers, name)
		if text == "" {
			continue
		}
		n, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return schedule, fsm.Refuse(fsm.Invalid, "the property %s is %.64q; give a whole number", name, text)
		}
		switch n = max(n, 0); name {
		case delayLevelProperty:
			m.Headers, schedule.Delay = m.Headers.Without(name), fsm.DelayOfLevel(n)
		case delaySecondsProperty:
			schedule.Delay = times(n, time.Second)
		case delayMillisProperty:
			schedule.Delay = times(n, time.Millisecond)
		default:
			schedule.At = fsm.Time(n)
		}
		if name != delayLevelProperty || n > 0 {
			return schedule, schedule.Check(fsm.Ceil(outside.Now()))
		}
	}
	return schedule, nil
}

// times stops at the longest duration, which is past every limit.
func times(n int64, unit time.Duration) time.Duration {
	return time.Duration(min(n, math.MaxInt64/int64(unit))) * unit
}

// properties writes the given ones, and then a message's headers. It leaves out those that a client could not read: lists,
// tables, text with a separator in it, and whatever does not fit.
func (f *frames) properties(e *message.Envelope, given ...field) {
	const reserved = 400 // For those that are added last.
	limit := len(f.buf) + maxPropertiesBytes - reserved
	for _, p := range given {
		f.property(p.name, p.value)
	}
	omitted, hasKey := 0, false
	for header := range e.Headers.Fields() {
		value, isText := headerText(header)
		if !isText || len(f.buf)+len(header.Name)+len(value) > limit || hasSeparator(header.Name) || hasSeparator(value) {
			omitted++
			continue
		}
		f.property(header.Name, value)
		if hasKey = hasKey || header.Name == uniqueKeyProperty; header.Name == replyToProperty && len(f.buf) < limit {
			f.property(clusterProperty, clusterName) // A consumer needs it to address its reply.
		}
	}
	if !hasKey && e.ID != "" && !hasSeparator(e.ID) {
		f.property(uniqueKeyProperty, e.ID)
	}
	if omitted > 0 {
		f.property(omittedProperty, strconv.Itoa(omitted))
	}
}

func (f *frames) property(name, value string) {
	f.raw(name)
	f.raw(afterName)
	f.raw(value)
	f.raw(afterValue)
}

func hasSeparator(text string) bool {
	return strings.Contains(text, afterName) || strings.Contains(text, afterValue)
}

// headerText writes a value as a selector reads it.
func headerText(header message.EncodedField) (text string, isText bool) {
	switch header.Kind {
	case message.KindText, message.KindBytes:
		return header.Text, true
	case message.KindInt, message.KindTime:
		return strconv.FormatInt(header.Number, 10), true
	case message.KindBool:
		return strconv.FormatBool(header.Number != 0), true
	case message.KindFloat:
		return strconv.FormatFloat(math.Float64frombits(uint64(header.Number)), 'f', -1, 64), true
	}
	return "", false
}

// A birth is what a record says of a message beside its properties. It is stored as message.Details.Birth.
type birth struct {
	time    int64
	host    netip.AddrPort
	flag    int32 // The application's.
	retries int32
	half    bool
}

func (b *birth) code(c *wire.Coder) {
	flag, retries, port := uint32(b.flag), uint32(b.retries), b.host.Port()
	var storage [16]byte
	address, _ := b.host.Addr().AppendBinary(storage[:0]) // It cannot fail.
	wire.Int(c, &b.time)
	wire.Bytes(c, &address)
	wire.Uint(c, &port)
	wire.Uint(c, &flag)
	wire.Uint(c, &retries)
	wire.Bool(c, &b.half)
	if c.Reading() {
		host, _ := netip.AddrFromSlice(address)
		b.flag, b.retries, b.host = int32(flag), int32(retries), netip.AddrPortFrom(host, port)
	}
}

func (b *birth) append(buf []byte) []byte {
	c := wire.Writer(buf)
	b.code(&c)
	return c.Written()
}

// readBirth gives the zero value for a message of another protocol.
func readBirth(stored string) (b birth) {
	c := wire.Reader(bytesOf(stored))
	b.code(&c)
	return b
}
