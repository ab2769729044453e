package client

import "github.com/ferrymq/ferry/api"

// A HashHeader is an [ExchangeOption] that has a [ConsistentHash] exchange hash this header in place of the key.
type HashHeader string

// A HashProperty is an [ExchangeOption] that has a [ConsistentHash] exchange hash a property in place of the key.
type HashProperty int

// The properties that can be hashed.
const (
	HashMessageID     = HashProperty(api.HashProperty_HASH_PROPERTY_MESSAGE_ID)
	HashCorrelationID = HashProperty(api.HashProperty_HASH_PROPERTY_CORRELATION_ID)
	HashTimestamp     = HashProperty(api.HashProperty_HASH_PROPERTY_TIMESTAMP)
)

var hashPropertyNames = enum[HashProperty]{HashMessageID: "message_id", HashCorrelationID: "correlation_id", HashTimestamp: "timestamp"}

func (h HashHeader) applyToExchange(r *api.DeclareExchangeRequest) { r.HashHeader = string(h) }

func (p HashProperty) applyToExchange(r *api.DeclareExchangeRequest) {
	r.HashProperty = api.HashProperty(p)
}

// String gives RabbitMQ's name for the property.
func (p HashProperty) String() string { return hashPropertyNames.name(p) }

// MarshalText gives the property's name.
func (p HashProperty) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a property's name, in any case.
func (p *HashProperty) UnmarshalText(name []byte) (err error) {
	*p, err = hashPropertyNames.parse(string(name), "a property that can be hashed")
	return err
}
