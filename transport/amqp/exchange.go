package amqp

import (
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/routing"
)

const delayedType = "x-delayed-message"

var exchangeTypes = map[string]routing.Type{
	"direct": routing.Direct, "fanout": routing.Fanout, "topic": routing.Topic, "headers": routing.Headers,
	"x-consistent-hash": routing.ConsistentHash,
}

var errDefaultExchange = fault(accessRefused, "operation not permitted on the default exchange; name another")

func (ch *channel) declareExchange(d *decoder) error {
	d.short()
	cmd, typeName := &fsm.DeclareExchange{Name: stripLineEnds(d.shortString())}, d.shortString()
	var passive, durable, noWait bool
	d.bits(&passive, &durable, &cmd.AutoDelete, &cmd.Internal, &noWait)
	given := &arguments{table: d.table(), of: "arg"}
	switch {
	case d.err != nil:
		return d.err
	case cmd.Name == "":
		return errDefaultExchange
	case passive:
		return ch.checkExchange(cmd.Name, noWait)
	}
	if cmd.Transient, cmd.Delaying = !durable, typeName == delayedType; cmd.Delaying {
		typeName, _ = given.text("x-delayed-type")
	}
	var known bool
	if cmd.Type, known = exchangeTypes[typeName]; !known && cmd.Delaying {
		given.refuse("x-delayed-type", "give the type by which the exchange routes, such as direct")
	} else if !known {
		return fault(preconditionFailed, "unknown exchange type %.64q; use direct, fanout, topic, headers, x-consistent-hash or %s", typeName, delayedType)
	}
	if alternate, _ := given.text(fsm.AlternateExchange.String()); alternate != "" {
		cmd.Settings = fsm.Settings{fsm.AlternateExchange: {Text: alternate}}
	}
	if cmd.Type == routing.ConsistentHash {
		cmd.HashOn.Header, _ = given.text("hash-header")
		if i, found := given.choice("hash-property", "message_id", "correlation_id", "timestamp"); found {
			cmd.HashOn.Property = routing.MessageID + routing.Property(i)
		}
	}
	if given.err != nil {
		return given.err
	}
	return ch.call(cmd, noWait, exchangeDeclareOK, nil)
}

func (ch *channel) checkExchange(name string, noWait bool) error {
	_, err := query(ch.connection, func(state *fsm.State) (fsm.ExchangeKind, error) { return state.KindOfExchange(ch.caller, name) })
	if err != nil {
		return err
	}
	return ch.call(nil, noWait, exchangeDeclareOK, nil)
}

func (ch *channel) deleteExchange(d *decoder) error {
	d.short()
	cmd := &fsm.DeleteExchange{Name: stripLineEnds(d.shortString())}
	var noWait bool
	switch d.bits(&cmd.IfUnused, &noWait); {
	case d.err != nil:
		return d.err
	case cmd.Name == "":
		return errDefaultExchange
	case strings.HasPrefix(cmd.Name, "amq."):
		return fault(accessRefused, "exchange %q has a reserved name and cannot be deleted; remove its bindings instead", cmd.Name)
	}
	return ch.call(cmd, noWait, exchangeDeleteOK, nil)
}

var bindReplies = map[method]method{
	queueBind: queueBindOK, queueUnbind: queueUnbindOK, exchangeBind: exchangeBindOK, exchangeUnbind: exchangeUnbindOK,
}

// bind serves the four methods that add and remove bindings, which have the same fields.
func (ch *channel) bind(d *decoder) (err error) {
	d.short()
	destination := stripLineEnds(d.shortString())
	b := fsm.Binding{Exchange: stripLineEnds(d.shortString()), Key: d.shortString()}
	var noWait bool
	if ch.current != queueUnbind {
		d.bits(&noWait)
	}
	given := &arguments{table: d.table(), of: "arg"}
	b.Selector = given.selector()
	b.Headers = given.table.Without(sqlArgument).Without(tagsArgument)
	toQueue := ch.current.class() == queueBind.class()
	switch {
	case d.err != nil:
		return d.err
	case given.err != nil:
		return given.err
	case b.Exchange == "" || destination == "" && !toQueue:
		return errDefaultExchange
	case toQueue:
		if b.Queue, err = ch.queueNamed(destination); err != nil {
			return err
		}
		if destination == "" && b.Key == "" {
			b.Key = b.Queue
		}
	default:
		b.ToExchange = destination
	}
	var cmd fsm.Command = &fsm.Unbind{Binding: b}
	if ch.current == queueBind || ch.current == exchangeBind {
		cmd = &fsm.Bind{Binding: b}
	}
	return ch.call(cmd, noWait, bindReplies[ch.current], nil)
}
