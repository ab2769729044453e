package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestDirectMatchesKeysLiterally(t *testing.T) {
	c := Start(t)
	exchange := c.Exchange("direct")
	queue, twin := c.BoundQueue(exchange, "", "a.*", "#", "Key"), c.BoundQueue(exchange, "Key")
	c.Route(exchange, "", "a.b", "a.*", "#", "key", "Key")
	c.Drain(queue, "", "a.*", "#", "Key")
	c.Drain(twin, "Key")
}

func TestRepeatedBindingCountsOnce(t *testing.T) {
	c := Start(t)
	exchange := c.Exchange("direct")
	queue := c.BoundQueue(exchange, "key", "key")
	c.Route(exchange, "key")
	c.Drain(queue, "key")
	c.OK(c.QueueUnbind(queue, "key", exchange, nil))
	c.Equal("routable", c.Routable(exchange, "key"), false)
}

func TestTopicHashMatchesZeroOrMoreWords(t *testing.T) {
	c := Start(t)
	exchange := c.Exchange("topic")
	all, tail := c.BoundQueue(exchange, "#"), c.BoundQueue(exchange, "a.#")
	head, middle := c.BoundQueue(exchange, "#.z"), c.BoundQueue(exchange, "a.#.z")
	keys := []string{"", "a", "z", "az", "a.z", "a.b.c.z", "a.z.b", "b.a.z"}
	c.Route(exchange, keys...)
	c.Drain(all, keys...)
	c.Drain(tail, "a", "a.z", "a.b.c.z", "a.z.b")
	c.Drain(head, "z", "a.z", "a.b.c.z", "b.a.z")
	c.Drain(middle, "a.z", "a.b.c.z")
}

func TestTopicStarMatchesExactlyOneWord(t *testing.T) {
	c := Start(t)
	exchange := c.Exchange("topic")
	one, two := c.BoundQueue(exchange, "*"), c.BoundQueue(exchange, "a.*")
	some, none := c.BoundQueue(exchange, "*.#"), c.BoundQueue(exchange, "")
	c.Route(exchange, "", "a", "a.b", "a.b.c")
	c.Drain(one, "a")
	c.Drain(two, "a.b")
	c.Drain(some, "a", "a.b", "a.b.c")
	c.Drain(none, "")
}

func TestHeadersMatchAllOrAny(t *testing.T) {
	c := Start(t)
	exchange := c.Exchange("headers")
	all := c.MatchingQueue(exchange, Table{"x-match": "all", "a": 1, "b": "two"})
	unstated := c.MatchingQueue(exchange, Table{"a": 1, "b": "two"})
	either := c.MatchingQueue(exchange, Table{"x-match": "any", "a": 1, "b": "two"})
	c.Post(exchange, "ignored", Message{Body: []byte("both"), Headers: Table{"a": 1, "b": "two", "c": 3}})
	c.Post(exchange, "", Message{Body: []byte("one"), Headers: Table{"a": 1, "b": "other"}})
	c.Post(exchange, "", Message{Body: []byte("neither"), Headers: Table{"a": 2}})
	c.Post(exchange, "", Text("no headers"))
	c.Drain(all, "both")
	c.Drain(unstated, "both")
	c.Drain(either, "both", "one")
	c.Refused(406, c.QueueBind(all, "", exchange, false, Table{"x-match": "most"}))
}

func TestHeadersMatchXNamesOnlyWithX(t *testing.T) {
	c := Start(t)
	exchange := c.Exchange("headers")
	bound := func(mode string) string { return c.MatchingQueue(exchange, Table{"x-match": mode, "a": 1, "x-b": 2}) }
	all, allWithX, either, eitherWithX := bound("all"), bound("all-with-x"), bound("any"), bound("any-with-x")
	c.Post(exchange, "", Message{Body: []byte("a"), Headers: Table{"a": 1}})
	c.Post(exchange, "", Message{Body: []byte("x"), Headers: Table{"x-b": 2}})
	c.Post(exchange, "", Message{Body: []byte("both"), Headers: Table{"a": 1, "x-b": 2}})
	c.Drain(all, "a", "both")
	c.Drain(allWithX, "both")
	c.Drain(either, "a", "both")
	c.Drain(eitherWithX, "a", "x", "both")
}

func TestExchangeBindingFiltersAtEachHop(t *testing.T) {
	c := Start(t)
	source, destination := c.Exchange("topic"), c.Exchange("direct")
	c.OK(c.ExchangeBind(destination, "a.*", source, false, nil))
	queue := c.BoundQueue(destination, "a.b", "z.z")
	c.Route(source, "a.b", "a.c", "z.z")
	c.Equal("exchange", c.Drain(queue, "a.b")[0].Exchange, source)
	c.OK(c.ExchangeUnbind(destination, "a.*", source, false, nil))
	c.Equal("routable after unbind", c.Routable(source, "a.b"), false)
}

func TestExchangeBindingCycleDeliversOnce(t *testing.T) {
	c := Start(t)
	ring := []string{c.Exchange("fanout"), c.Exchange("fanout"), c.Exchange("fanout")}
	queue := c.Queue(nil)
	for i, exchange := range ring {
		c.OK(c.ExchangeBind(ring[(i+1)%len(ring)], "", exchange, false, nil))
		c.Bind(queue, exchange, "")
	}
	c.Route(ring[0], "once")
	c.Drain(queue, "once")
}

func TestAlternateExchangeGetsOnlyUnroutedMessages(t *testing.T) {
	c := Start(t)
	alternate := c.Exchange("topic")
	exchange := c.ExchangeWith("direct", Table{"alternate-exchange": alternate})
	bound, leftovers := c.BoundQueue(exchange, "a.known"), c.BoundQueue(alternate, "a.*")
	c.Route(exchange, "a.known")
	c.Equal("routable through the alternate", c.Routable(exchange, "a.stray"), true)
	c.Equal("routable through neither", c.Routable(exchange, "b.stray"), false)
	c.Drain(bound, "a.known")
	c.Equal("exchange", c.Drain(leftovers, "a.stray")[0].Exchange, exchange)
}

func TestCCAndBCCAddKeysAndBCCIsHidden(t *testing.T) {
	c := Start(t)
	exchange := c.Exchange("direct")
	queues := []string{c.BoundQueue(exchange, "to"), c.BoundQueue(exchange, "cc"),
		c.BoundQueue(exchange, "bcc"), c.BoundQueue(exchange, "to", "cc", "bcc")}
	c.Post(exchange, "to", Message{Body: []byte("a"), Headers: Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}})
	for _, queue := range queues {
		got := c.Drain(queue, "a")[0]
		c.Equal("routing key", got.RoutingKey, "to")
		c.Equal("headers", got.Headers, Table{"CC": []any{"cc"}})
	}
}

func TestEmptyAlternateExchangeIsNone(t *testing.T) {
	c := Start(t)
	c.Equal("routable", c.Routable(c.ExchangeWith("direct", Table{"alternate-exchange": ""}), c.Queue(nil)), false)
}
