package client

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// An Exchange is a handle to an exchange, which routes messages to queues and to other exchanges.
type Exchange struct {
	conn *Conn
	name string
}

// An ExchangeType says how an exchange picks among its bindings.
type ExchangeType int

// The exchange types.
const (
	// Direct picks the bindings whose key equals the message's.
	Direct = ExchangeType(api.ExchangeType_EXCHANGE_TYPE_DIRECT)
	// Fanout picks every binding.
	Fanout = ExchangeType(api.ExchangeType_EXCHANGE_TYPE_FANOUT)
	// Topic reads a binding's key as a pattern of dotted words, where * stands for one word and # for any number.
	Topic = ExchangeType(api.ExchangeType_EXCHANGE_TYPE_TOPIC)
	// Headers picks by the message's headers. See [MatchAll] and [MatchAny].
	Headers = ExchangeType(api.ExchangeType_EXCHANGE_TYPE_HEADERS)
	// ConsistentHash picks one destination, by a hash of the message's key, or of a [HashHeader] or [HashProperty].
	// A binding's key is its weight, from "1" to "1000000".
	ConsistentHash = ExchangeType(api.ExchangeType_EXCHANGE_TYPE_CONSISTENT_HASH)
)

var exchangeTypeNames = enum[ExchangeType]{Direct: "direct", Fanout: "fanout", Topic: "topic", Headers: "headers", ConsistentHash: "consistent-hash"}

// ParseExchangeType reads what [ExchangeType.String] gives, in any case.
func ParseExchangeType(name string) (ExchangeType, error) {
	return exchangeTypeNames.parse(name, "an exchange type")
}

// String gives the type's name in lower case.
func (t ExchangeType) String() string { return exchangeTypeNames.name(t) }

// MarshalText gives the type's name.
func (t ExchangeType) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText reads a type's name.
func (t *ExchangeType) UnmarshalText(name []byte) (err error) {
	*t, err = ParseExchangeType(string(name))
	return err
}

// ExchangeInfo is an exchange's settings.
type ExchangeInfo struct {
	Name          string        `json:"name"`
	Type          ExchangeType  `json:"type"`
	AutoDelete    bool          `json:"auto_delete"`
	Internal      bool          `json:"internal"`
	Configuration Configuration `json:"configuration"`
	HashHeader    HashHeader    `json:"hash_header,omitempty"`
	HashProperty  HashProperty  `json:"hash_property,omitempty"`
	// Transient says that an AMQP client declared it as not durable. It is kept like any other.
	Transient bool `json:"transient"`
	// Delaying says that an AMQP client declared it as x-delayed-message.
	Delaying bool `json:"delaying"`
}

// Exchange returns a handle to an exchange, without checking that it exists.
// The default exchange, "", routes to the queue that the key names.
func (c *Conn) Exchange(name string) Exchange { return Exchange{c, name} }

// DeclareExchange creates an exchange, or checks that the existing one has these settings and fails with [ErrConflict]
// if not. After a reconnect, the Conn declares its auto-delete exchanges again, with their bindings.
func (c *Conn) DeclareExchange(ctx context.Context, name string, kind ExchangeType, opts ...ExchangeOption) (Exchange, error) {
	request := &api.DeclareExchangeRequest{Name: name, Type: api.ExchangeType(kind)}
	for _, opt := range opts {
		opt.applyToExchange(request)
	}
	if err := checkSettings(request.GetSettings()); err != nil {
		return c.Exchange(name), err
	}
	_, err := call(ctx, c, idempotent, noted(c, (*link).DeclareExchange, func(*api.DeclareExchangeResponse) {
		if request.GetAutoDelete() {
			c.temporary.exchanges[name] = request
		}
	}), request)
	return c.Exchange(name), err
}

// Exchanges lists the virtual host's exchanges by name.
func (c *Conn) Exchanges(ctx context.Context) ([]ExchangeInfo, error) {
	response, err := call(ctx, c, readOnly, (*link).ListExchanges, &api.ListExchangesRequest{})
	return lists.Map(response.GetExchanges(), exchangeFromAPI), err
}

func exchangeFromAPI(x *api.Exchange) ExchangeInfo {
	return ExchangeInfo{
		Name:          x.GetName(),
		Type:          ExchangeType(x.GetType()),
		AutoDelete:    x.GetAutoDelete(),
		Internal:      x.GetInternal(),
		Configuration: configurationFromAPI(x.GetConfiguration()),
		HashHeader:    HashHeader(x.GetHashHeader()),
		HashProperty:  HashProperty(x.GetHashProperty()),
		Transient:     x.GetTransient(),
		Delaying:      x.GetDelaying(),
	}
}

// Name returns the exchange's name.
func (x Exchange) Name() string { return x.name }

// Delete deletes the exchange and its bindings. Deleting a missing exchange succeeds.
func (x Exchange) Delete(ctx context.Context, opts ...DeleteOption) error {
	request := &api.DeleteExchangeRequest{Name: x.name}
	for _, opt := range opts {
		opt.applyToDeleteExchange(request)
	}
	_, err := call(ctx, x.conn, idempotent, noted(x.conn, (*link).DeleteExchange, func(*api.DeleteExchangeResponse) {
		x.conn.temporary.removeExchange(x.name)
	}), request)
	return err
}
