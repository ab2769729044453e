package amqp

import (
	"cmp"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

func (ch *channel) declareExchange(d *decoder) error {
	d.short()
	x := rabbitmq.Exchange{Name: stripLineEnds(d.shortString()), Type: d.shortString()}
	var passive, noWait bool
	d.bits(&passive, (*bool)(&x.Durable), (*bool)(&x.AutoDelete), (*bool)(&x.Internal), &noWait)
	if x.Arguments = rabbitmq.Table(d.table()); d.err != nil {
		return d.err
	}
	if passive && x.Name != "" {
		return ch.checkExchange(x.Name, noWait)
	}
	cmd, err := x.Command()
	if err != nil {
		return err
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
	if d.bits(&cmd.IfUnused, &noWait); d.err != nil {
		return d.err
	}
	if err := rabbitmq.CheckDeletion(cmd.Name); err != nil {
		return err
	}
	return ch.call(cmd, noWait, exchangeDeleteOK, nil)
}

var bindReplies = map[method]method{
	queueBind: queueBindOK, queueUnbind: queueUnbindOK, exchangeBind: exchangeBindOK, exchangeUnbind: exchangeUnbindOK,
}

// bind serves the four methods that add and remove bindings, which have the same fields.
func (ch *channel) bind(d *decoder) (err error) {
	d.short()
	b := rabbitmq.Binding{Destination: stripLineEnds(d.shortString()), Source: stripLineEnds(d.shortString()), RoutingKey: d.shortString()}
	var noWait bool
	if ch.current != queueUnbind {
		d.bits(&noWait)
	}
	if b.Arguments = rabbitmq.Table(d.table()); d.err != nil {
		return d.err
	}
	b.DestinationType = rabbitmq.ToQueue
	if ch.current == exchangeBind || ch.current == exchangeUnbind {
		b.DestinationType = rabbitmq.ToExchange
	} else if b.Destination == "" && b.Source != "" {
		if b.Destination, err = ch.queueNamed(""); err != nil {
			return err
		}
		b.RoutingKey = cmp.Or(b.RoutingKey, b.Destination)
	}
	bind, err := b.Command()
	if err != nil {
		return err
	}
	var cmd fsm.Command = bind
	if ch.current == queueUnbind || ch.current == exchangeUnbind {
		cmd = &fsm.Unbind{Binding: bind.Binding}
	}
	return ch.call(cmd, noWait, bindReplies[ch.current], nil)
}
