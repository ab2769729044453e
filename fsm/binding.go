package fsm

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
	"github.com/ferrymq/ferry/wire"
)

// A Binding leads from an exchange to a queue or stream, or else to another exchange.
type Binding struct {
	Exchange   string
	Queue      string
	ToExchange string
	Key        string
	Headers    message.Table
	Selector   routing.Selector
}

// Validate implements Command.
func (b *Binding) Validate() error {
	if b.Exchange == "" {
		return Refuse(Invalid, "the default exchange reaches every queue by its name and takes no bindings; name another exchange")
	}
	if (b.Queue == "") == (b.ToExchange == "") {
		return Refuse(Invalid, "a binding leads to either a queue or an exchange; name exactly one")
	}
	if err := b.Headers.CheckLimits(); err != nil {
		return Refuse(TooLarge, "%v", err)
	}
	if err := routing.CheckHeaders(b.Headers); err != nil {
		return Refuse(Invalid, "%v", err)
	}
	if _, err := CompileSelector(b.Selector); err != nil {
		return err
	}
	return cmp.Or(
		checkName("exchange name", b.Exchange),
		checkName("destination name", b.Queue+b.ToExchange),
		checkLength("binding key", b.Key, message.MaxNameBytes))
}

func (b *Binding) code(c *wire.Coder) {
	wire.String(c, &b.Exchange)
	wire.String(c, &b.Queue)
	wire.String(c, &b.ToExchange)
	wire.String(c, &b.Key)
	headers := b.Headers.Encode()
	if wire.Bytes(c, &headers); c.Reading() {
		b.Headers = headers.Decode()
	}
	codeSelector(c, &b.Selector)
}

func (b *Binding) rule() routing.Rule {
	rule := routing.NewRule(b.Key, b.Headers)
	rule.Selector = b.Selector
	return rule
}

// A binding is a Binding whose names have been looked up. Only its place ever changes.
type binding struct {
	from  *exchange
	to    target
	rule  routing.Rule
	place int // Where its target's inbound has it.
}

// before orders one exchange's bindings: those to exchanges first, then by name and by rule.
func (b *binding) before(other *binding) bool {
	if b.to == other.to {
		return b.rule.Compare(other.rule) < 0
	}
	return b.to.compare(other.to) < 0
}

func (b *binding) describe() Binding {
	described := Binding{Exchange: b.from.name, Key: b.rule.Key, Headers: b.rule.Headers(), Selector: b.rule.Selector}
	described.Queue, described.ToExchange = b.to.names()
	return described
}

// A target has one of its two fields.
type target struct {
	queue    *queue
	exchange *exchange
}

// A destination is what queues and exchanges have in common as targets.
type destination struct {
	inbound []*binding
	seenAt  uint64 // The walk that last reached it.
}

func (t target) destination() *destination {
	if t.queue != nil {
		return &t.queue.destination
	}
	return &t.exchange.destination
}

// names gives one of its two results.
func (t target) names() (queue, exchange string) {
	if t.queue != nil {
		return t.queue.name, ""
	}
	return "", t.exchange.name
}

func (t target) compare(other target) int {
	queue, exchange := t.names()
	otherQueue, otherExchange := other.names()
	return cmp.Or(cmp.Compare(queue, otherQueue), cmp.Compare(exchange, otherExchange))
}

// uniqueName tells a queue from an exchange of the same name. Consistent hashing goes by it, so it must not change.
func (t target) uniqueName() string {
	if t.queue != nil {
		return "queue " + t.queue.name
	}
	return "exchange " + t.exchange.name
}

func (id identity) resolve(b *Binding) (resolved *binding, err error) {
	resolved = &binding{rule: b.rule()}
	if resolved.from, err = id.useExchange(b.Exchange, read); err != nil {
		return resolved, err
	}
	if err := id.user.topicGrant(id.vhost, b.Exchange).need(id.user, read, b.Key); err != nil {
		return resolved, err
	}
	if b.Queue != "" {
		resolved.to.queue, err = id.useQueueOrStream(b.Queue, write)
	} else {
		resolved.to.exchange, err = id.useExchange(b.ToExchange, write)
	}
	return resolved, err
}

// Bind adds a binding, unless it is there. It refuses one that would make its exchange slow to route.
type Bind struct{ Binding }

func (cmd *Bind) apply(c *call) error {
	b, err := c.resolve(&cmd.Binding)
	if err != nil {
		return err
	}
	if err := b.checkRule(); err != nil {
		return err
	}
	if !b.exists() {
		if err := c.mayFeed(cmd.ToExchange); err != nil {
			return err
		}
		if err := b.admit(); err != nil {
			return err
		}
	}
	c.retryDeadLetters(c.vhost)
	return nil
}

func (b *binding) checkRule() error {
	if err := b.from.Type.CheckRule(b.rule); err != nil {
		return Refuse(Invalid, "exchange %q cannot take this binding: %v", b.from.name, err)
	}
	return nil
}

// admit adds a binding that is not there, unless its router is at a limit.
func (b *binding) admit() error {
	if err := b.from.router.Admit(b.rule, b.to); err != nil {
		return Refuse(TooLarge, "exchange %q cannot take this binding: %v", b.from.name, err)
	}
	b.link()
	return nil
}

func (b *binding) exists() bool {
	_, exists := b.from.outbound.get(b)
	return exists
}

// add knows no limits, so that whatever was stored can be restored.
func (b *binding) add() {
	if !b.exists() {
		b.from.router.Add(b.rule, b.to)
		b.link()
	}
}

func (b *binding) link() {
	to := b.to.destination()
	b.place, to.inbound = len(to.inbound), append(to.inbound, b)
	b.from.outbound.add(b)
}

// Unbind removes a binding, if it is there.
type Unbind struct{ Binding }

func (cmd *Unbind) apply(c *call) error {
	b, err := c.resolve(&cmd.Binding)
	if err == nil {
		c.vhost.removeBinding(b)
		c.retryDeadLetters(c.vhost)
	}
	return unlessMissing(err)
}

func (v *vhost) removeBinding(like *binding) {
	if from := like.from; like.unlink() && from.AutoDelete && from.outbound.len() == 0 {
		v.deleteExchange(from)
	}
}

// unlink removes the binding that is like this one, and reports whether there was any.
func (b *binding) unlink() bool {
	b, exists := b.from.outbound.remove(b)
	if !exists {
		return false
	}
	to := b.to.destination()
	last := len(to.inbound) - 1
	to.inbound[last].place, to.inbound[b.place] = b.place, to.inbound[last]
	to.inbound = slices.Delete(to.inbound, last, last+1)
	b.from.router.Remove(b.rule, b.to)
	return true
}

// removeInbound ends in the same state in any order.
func (v *vhost) removeInbound(to *destination) {
	for len(to.inbound) > 0 {
		v.removeBinding(to.inbound[0])
	}
}

// bindings puts an exchange's among a snapshot's parts. They are stored by name, and names never change.
func (a *archive) bindings(v *vhost, x *exchange) {
	bound := x.outbound.len() > 0
	if wire.Bool(a.Coder, &bound); !bound {
		return
	}
	shared := x.outbound.share()
	described := func(yield func(Binding) bool) {
		shared.all()(func(b *binding) bool { return yield(b.describe()) })
	}
	a.parts = append(a.parts, part{func(a *archive) {
		codeEach(a, shared.len(), described, func(b *Binding) { b.code(a.Coder) }, func(named Binding) {
			b := &binding{from: x, rule: named.rule()}
			if named.Queue != "" {
				b.to.queue = v.queues[named.Queue]
			} else {
				b.to.exchange = v.exchanges[named.ToExchange]
			}
			if b.to == (target{}) {
				a.Fail()
				return
			}
			b.add()
		})
	}, noRefs})
}
