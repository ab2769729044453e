package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestStandardExchangesExistAndRoute(t *testing.T) {
	c := Start(t)
	for exchange, kind := range map[string]string{
		"amq.direct": "direct", "amq.fanout": "fanout", "amq.topic": "topic", "amq.headers": "headers", "amq.match": "headers",
	} {
		c.OK(c.ExchangeDeclarePassive(exchange, kind, true, false, false, false, nil))
		queue := c.Queue(nil)
		match := Table{"for": queue}
		c.OK(c.QueueBind(queue, queue, exchange, false, match))
		c.Post(exchange, queue, Message{Headers: match})
		for c.Take(queue).RoutingKey != queue { // Others may be using amq.fanout too.
			continue
		}
	}
}

func TestReservedNamesAreRefused(t *testing.T) {
	c := Start(t)
	c.Refused(403, c.ExchangeDeclare("amq."+c.Name(), "direct", true, false, false, false, nil))
	c.Refused(403, c.Declare("amq."+c.Name(), nil))
	c.Refused(403, c.ExchangeDelete("amq."+c.Name(), false, false))
}

func TestDefaultExchangeCannotBeChanged(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Refused(403, c.ExchangeDeclare("", "direct", true, false, false, false, nil))
	c.Refused(403, c.ExchangeDelete("", false, false))
	c.Refused(403, c.QueueBind(queue, "key", "", false, nil))
	c.Refused(403, c.QueueUnbind(queue, queue, "", nil))
	c.Refused(403, c.ExchangeBind("amq.direct", "key", "", false, nil))
}

func TestExchangeRedeclareMustBeEquivalent(t *testing.T) {
	c := Start(t)
	exchange := c.Exchange("direct")
	c.Refused(406, c.ExchangeDeclare(exchange, "topic", true, false, false, false, nil))
	c.Refused(406, c.ExchangeDeclare(exchange, "direct", false, false, false, false, nil))
	c.Refused(406, c.ExchangeDeclare(exchange, "direct", true, true, false, false, nil))
	c.Refused(406, c.ExchangeDeclare(exchange, "direct", true, false, true, false, nil))
	c.Refused(406, c.ExchangeDeclare(exchange, "direct", true, false, false, false, Table{"alternate-exchange": "other"}))
	c.OK(c.ExchangeDeclare(exchange, "direct", true, false, false, false, nil))
	c.OK(c.ExchangeDeclarePassive(exchange, "topic", false, true, true, false, nil)) // Passive looks only at the name.
}

func TestUnknownExchangeTypeIsRefused(t *testing.T) {
	c := Start(t)
	c.Refused(406, c.ExchangeDeclare(c.ExchangeName(), "unheard-of", true, false, false, false, nil))
}

func TestExchangeDeleteTakesItsBindings(t *testing.T) {
	c := Start(t)
	exchange := c.Exchange("direct")
	c.BoundQueue(exchange, "key")
	c.Refused(406, c.ExchangeDelete(exchange, true, false)) // if-unused
	c.Equal("routable", c.Routable(exchange, "key"), true)
	c.OK(c.ExchangeDelete(exchange, false, false))
	c.ExpectExchangeGone(exchange)
	c.OK(c.ExchangeDeclare(exchange, "direct", true, false, false, false, nil))
	c.Equal("routable after redeclare", c.Routable(exchange, "key"), false)
}

func TestAutoDeleteExchangeGoesWithItsLastBinding(t *testing.T) {
	c := Start(t)
	exchange := c.ExchangeName()
	c.OK(c.ExchangeDeclare(exchange, "direct", true, true, false, false, nil))
	queue := c.BoundQueue(exchange, "a", "b")
	c.OK(c.QueueUnbind(queue, "a", exchange, nil))
	c.Route(exchange, "a", "b")
	c.Drain(queue, "b")
	c.OK(c.QueueUnbind(queue, "b", exchange, nil))
	c.ExpectExchangeGone(exchange)
}

func TestInternalExchangeTakesMessagesOnlyFromExchanges(t *testing.T) {
	c := Start(t)
	front, internal := c.Exchange("fanout"), c.ExchangeName()
	c.OK(c.ExchangeDeclare(internal, "fanout", true, false, true, false, nil))
	c.OK(c.ExchangeBind(internal, "", front, false, nil))
	queue := c.BoundQueue(internal, "")
	c.Refused(403, c.Publish(internal, "", false, false, Text("direct")))
	c.Route(front, "relayed")
	c.Drain(queue, "relayed")
}
