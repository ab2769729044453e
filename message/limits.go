package message

import "fmt"

const (
	// MaxBodyBytes is RabbitMQ's default limit. A message is replicated whole, and holds up all others meanwhile.
	MaxBodyBytes = 16 << 20
	// MaxHeaderBytes is what fits in one AMQP frame of the usual size.
	MaxHeaderBytes = 128 << 10
	// MaxHeaderDepth bounds recursion. A table with no list or table inside is 1 deep.
	MaxHeaderDepth = 16
	// MaxNameBytes bounds names, routing keys and properties, so that each fits in an AMQP short string.
	MaxNameBytes = 255
)

// fieldOverhead is what a field counts towards MaxHeaderBytes beside its name and text.
const fieldOverhead = 4

// CheckLimits says which limit m is past, if any.
func (m *Message) CheckLimits() error {
	if len(m.Body) > MaxBodyBytes {
		return fmt.Errorf("the body has %d bytes and the limit is %d (16 MiB); store it elsewhere and send a link",
			len(m.Body), MaxBodyBytes)
	}
	for _, part := range [...]struct{ name, text string }{
		{"exchange name", m.Exchange}, {"routing key or queue name", m.Key}, {"id", m.ID}, {"order key", m.OrderKey},
		{"content type", m.ContentType}, {"correlation id", m.CorrelationID}, {"reply-to", m.ReplyTo},
		{"content encoding", m.ContentEncoding}, {"type", m.Type}, {"app id", m.AppID}, {"user id", m.UserID}, {"cluster id", m.ClusterID},
	} {
		if len(part.text) > MaxNameBytes {
			return fmt.Errorf("the %s has %d bytes and the limit is %d; shorten it", part.name, len(part.text), MaxNameBytes)
		}
	}
	return m.Headers.CheckLimits()
}

// CheckLimits says which limit t is past, if any.
func (t Table) CheckLimits() error {
	size, err := t.measure(1)
	if err == nil && size > MaxHeaderBytes {
		return fmt.Errorf("the headers have %d bytes and the limit is %d (128 KiB); move data into the body", size, MaxHeaderBytes)
	}
	return err
}

func (t Table) measure(depth int) (size int, err error) {
	for _, field := range t {
		if depth > MaxHeaderDepth {
			return 0, fmt.Errorf("the headers nest more than %d deep; flatten them", MaxHeaderDepth)
		}
		if len(field.Name) > MaxNameBytes {
			return 0, fmt.Errorf("a header's name has %d bytes and the limit is %d; shorten it", len(field.Name), MaxNameBytes)
		}
		nested, err := field.Value.Fields.measure(depth + 1)
		if err != nil {
			return 0, err
		}
		size += fieldOverhead + len(field.Name) + len(field.Value.Text) + nested
	}
	return size, nil
}

// CheckFrame refuses a message whose headers and properties would not fit in MaxHeaderBytes as AMQP writes them.
// AMQP cannot divide them, and some of its clients drop the connection on which too large a frame comes.
func (m *Message) CheckFrame() error {
	const framing = 160 // With the properties' lengths and numbers, and the headers for an order key and a count of deliveries.
	size := framing + m.Headers.amqpSize(true) + len(m.ID) + len(m.OrderKey) + len(m.ContentType) + len(m.CorrelationID) + len(m.ReplyTo) +
		len(m.ContentEncoding) + len(m.Type) + len(m.AppID) + len(m.UserID) + len(m.ClusterID)
	if size > MaxHeaderBytes {
		return fmt.Errorf("the headers and properties would take %d bytes over AMQP and the limit is %d (128 KiB); move data into the body", size, MaxHeaderBytes)
	}
	return nil
}

// amqpValueBytes is what a value takes after its type, apart from its text and fields.
var amqpValueBytes = [...]int{KindBool: 1, KindInt: 8, KindFloat: 8, KindTime: 8, KindText: 4, KindBytes: 4, KindList: 4, KindTable: 4}

func (t Table) amqpSize(named bool) (size int) {
	for i := range t {
		v := &t[i].Value
		if size += 1 + amqpValueBytes[v.Kind] + len(v.Text) + v.Fields.amqpSize(v.Kind == KindTable); named {
			size += 1 + len(t[i].Name)
		}
	}
	return size
}
