package rabbitmq

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/message"
)

// This file has the headers that mean something to the broker.

const (
	blindCopiesHeader = "BCC"
	pluginDelayHeader = "x-delay"
	delayHeader       = "x-deliver-after"
	deliverAtHeader   = "x-deliver-at"
	orderKeyHeader    = "x-order-key"
)

// DeliveryCountHeader says how often a message has come back to a quorum queue.
const DeliveryCountHeader = "x-delivery-count"

// The headers that say where in a stream a message is. The first is also a consumer's argument.
const (
	StreamOffsetHeader = "x-stream-offset"
	PartitionHeader    = "x-stream-partition"
)

// TakeInstructions acts on a published message's headers, and takes off those that consumers must not see or send again.
func TakeInstructions(m *message.Message, exchange fsm.ExchangeKind) (schedule fsm.Schedule, err error) {
	if len(m.Headers) == 0 {
		return schedule, nil
	}
	given := Arguments{table: m.Headers, of: "header"}
	copies := append(given.texts(message.CopiesHeader), given.texts(blindCopiesHeader)...)
	if len(copies) > message.MaxCopies || slices.ContainsFunc(copies, func(key string) bool { return len(key) > message.MaxNameBytes }) {
		return schedule, fsm.Refuse(fsm.Invalid, "CC and BCC may have %d keys of %d bytes; use a fanout or topic exchange for more",
			message.MaxCopies, message.MaxNameBytes)
	}
	m.Copies = message.NewCopies(copies)
	m.OrderKey, _ = given.text(orderKeyHeader)
	schedule.Delay, _ = given.duration(delayHeader)
	schedule.At, _ = given.time(deliverAtHeader)
	if given.err != nil {
		return schedule, given.err
	}
	m.Headers = slices.DeleteFunc(m.Headers, func(f message.Field) bool {
		return f.Name == blindCopiesHeader || f.Name == orderKeyHeader || f.Name == delayHeader || f.Name == deliverAtHeader
	})
	if len(m.Headers) == 0 {
		m.Blank |= HasHeaders
	}
	if exchange.Delaying {
		schedule.Delay = cmp.Or(takePluginDelay(m), schedule.Delay)
	}
	if schedule == (fsm.Schedule{}) {
		return schedule, nil
	}
	return schedule, schedule.Check(fsm.Ceil(outside.Now()))
}

// takePluginDelay does as RabbitMQ's plugin, whose consumers see x-delay negated.
func takePluginDelay(m *message.Message) time.Duration {
	i := slices.IndexFunc(m.Headers, func(f message.Field) bool { return f.Name == pluginDelayHeader })
	if i < 0 {
		return 0
	}
	header := &m.Headers[i].Value
	ms, isNumber := looseInteger(*header)
	if !isNumber || ms <= 0 {
		return 0
	}
	form := header.Form
	if *header = message.Int(-ms); form == 'I' {
		header.Form = form
	}
	return milliseconds(ms)
}

// ShowHandling adds the headers in which RabbitMQ's clients find what Ferry keeps beside them.
func ShowHandling(m *message.Message) {
	if m.OrderKey != "" {
		SetHeader(m, TextField(orderKeyHeader, m.OrderKey))
	}
	if len(m.Deaths) == 0 {
		return
	}
	history := message.Value{Kind: message.KindList}
	for _, death := range m.Deaths {
		history.Fields = append(history.Fields, message.Field{Value: describeDeath(m, death)})
		if death.First {
			showDeath(m, "x-first-death-", death)
		}
	}
	showDeath(m, "x-last-death-", m.Deaths[0])
	SetHeader(m, message.Field{Name: "x-death", Value: history})
}

// ShowDelivery is ShowHandling for a message from a queue.
func ShowDelivery(m *message.Message, flavor fsm.Flavor, redeliveries uint32) {
	if ShowHandling(m); flavor == fsm.Quorum && redeliveries > 0 {
		SetHeader(m, IntegerField(DeliveryCountHeader, uint64(redeliveries)))
	}
}

func showDeath(m *message.Message, prefix string, death message.Death) {
	SetHeader(m, TextField(prefix+"queue", death.Queue))
	SetHeader(m, TextField(prefix+"reason", death.Cause.String()))
	SetHeader(m, TextField(prefix+"exchange", death.Exchange))
}

func describeDeath(m *message.Message, death message.Death) message.Value {
	copies, _ := m.Headers.Get(message.CopiesHeader)
	fields := message.Table{
		IntegerField("count", death.Count), TextField("reason", death.Cause.String()), TextField("queue", death.Queue),
		{Name: "time", Value: message.Value{Kind: message.KindTime, Number: death.Time}}, TextField("exchange", death.Exchange),
		{Name: "routing-keys", Value: message.Value{Kind: message.KindList, Fields: append(message.Table{TextField("", death.Key)}, copies.Fields...)}},
	}
	if death.Expires {
		fields = append(fields, TextField("original-expiration", FormatTTL(death.TTL)))
	}
	return message.Value{Kind: message.KindTable, Fields: fields}
}

// SetHeader adds a header, or replaces it.
func SetHeader(m *message.Message, field message.Field) {
	m.Headers = append(m.Headers.Without(field.Name), field)
}

// TextField returns a field of a table.
func TextField(name, value string) message.Field {
	return message.Field{Name: name, Value: message.Text(value)}
}

// IntegerField returns a field of a table.
func IntegerField(name string, n uint64) message.Field {
	return message.Field{Name: name, Value: message.Int(int64(n))}
}
