package routing

import (
	"errors"
	"fmt"

	"github.com/ferrymq/ferry/message"
)

// A HashInput says what a ConsistentHash exchange hashes in place of the routing key. It has one field at most.
type HashInput struct {
	Header   string
	Property Property
}

// A Property is one of a message's that can be hashed. The numbers are stored.
type Property uint8

// The properties. Zero is none.
const (
	MessageID Property = iota + 1
	CorrelationID
	Timestamp
)

var propertyNames = [...]string{"none", MessageID: "message_id", CorrelationID: "correlation_id", Timestamp: "timestamp"}

// String returns RabbitMQ's name for the property.
func (p Property) String() string {
	if int(p) >= len(propertyNames) {
		return fmt.Sprintf("property %d", uint8(p))
	}
	return propertyNames[p]
}

// Check refuses an input that has no meaning on an exchange of a type.
func (in HashInput) Check(t Type) error {
	switch {
	case in == HashInput{}:
	case t != ConsistentHash:
		return fmt.Errorf("a %v exchange hashes nothing; leave out hash-header and hash-property, or make it consistent-hash", t)
	case in.Header != "" && in.Property != 0:
		return errors.New("hash-header and hash-property are mutually exclusive; give one")
	case int(in.Property) >= len(propertyNames):
		return errors.New("the hash-property is unknown; use message_id, correlation_id or timestamp")
	case len(in.Header) > message.MaxNameBytes:
		return fmt.Errorf("the hash-header has %d bytes and the limit is %d; shorten it", len(in.Header), message.MaxNameBytes)
	}
	return nil
}

// hash gives the same for all the messages that lack the input.
func (in HashInput) hash(e *message.Envelope) uint64 {
	switch {
	case in.Header != "":
		for field := range e.Headers.Fields() {
			if field.Name == in.Header {
				return hashText(field.Text) + mix(uint64(field.Number))
			}
		}
		return 0
	case in.Property == MessageID:
		return hashText(e.ID)
	case in.Property == CorrelationID:
		return hashText(e.Properties.CorrelationID())
	case in.Property == Timestamp:
		return mix(e.Properties.Timestamp())
	}
	return hashText(e.Key)
}
