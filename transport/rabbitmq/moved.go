package rabbitmq

import (
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// A message that is moved in from another broker is published to MovingExchange, in a transaction, with its queue as the key.
// Two headers have the exchange and the key that it had there.
const (
	MovingExchange      = "amq.ferry.move"
	MovedExchangeHeader = "x-moved-exchange"
	MovedKeyHeader      = "x-moved-routing-key"
)

// TakeMoved makes such a message what it was before the other broker delivered it. It undoes ShowDelivery.
func TakeMoved(m *message.Message) error {
	given := Arguments{table: m.Headers, of: "header"}
	m.Exchange, _ = given.text(MovedExchangeHeader)
	m.Key, _ = given.text(MovedKeyHeader)
	taken := []string{MovedExchangeHeader, MovedKeyHeader, DeliveryCountHeader}
	if key, _ := given.Get(orderKeyHeader); key.Kind == message.KindText && len(key.Text) <= message.MaxNameBytes {
		m.OrderKey, taken = key.Text, append(taken, orderKeyHeader)
	}
	if m.Deaths = readDeaths(m.Headers); m.Deaths != nil {
		taken = append(taken, "x-death", "x-first-death-queue", "x-first-death-reason", "x-first-death-exchange",
			"x-last-death-queue", "x-last-death-reason", "x-last-death-exchange")
	}
	m.Headers = slices.DeleteFunc(m.Headers, func(f message.Field) bool { return slices.Contains(taken, f.Name) })
	if given.err != nil {
		return given.err
	}
	return fsm.CheckMessage(m)
}

// readDeaths returns nil unless the history is as a broker writes it. Any other stays a header.
func readDeaths(headers message.Table) (deaths message.Deaths) {
	history, _ := headers.Get("x-death")
	firstQueue, _ := headers.Get("x-first-death-queue")
	firstReason, _ := headers.Get("x-first-death-reason")
	for _, item := range history.Fields {
		given := NewArguments(item.Value.Fields)
		var death message.Death
		death.Queue, _ = given.text("queue")
		death.Exchange, _ = given.text("exchange")
		cause, hasCause := given.choice("reason", message.Rejected.String(), message.Expired.String(), message.Overflowed.String(), message.PastDeliveryLimit.String())
		count, _ := given.Integer("count")
		at, hasTime := given.time("time")
		keys := given.texts("routing-keys")
		expiration, expires := given.text("original-expiration")
		ttl, err := ParseTTL(expiration)
		if given.err != nil || !hasCause || !hasTime || count < 1 || len(keys) == 0 || expires && err != nil {
			return nil
		}
		death.Cause, death.Count, death.Time, death.Key = message.Rejected+message.Cause(cause), uint64(count), int64(at), keys[0]
		death.Expires, death.TTL, death.First = expires, ttl, death.Queue == firstQueue.Text && death.Cause.String() == firstReason.Text
		deaths = append(deaths, death)
	}
	return deaths
}
