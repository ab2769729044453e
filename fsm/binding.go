package fsm

import (
	"bytes"
	"cmp"
	"maps"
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

func (b Binding) compare(other Binding) int {
	if order := cmp.Or(cmp.Compare(b.Exchange, other.Exchange), cmp.Compare(b.Queue, other.Queue),
		cmp.Compare(b.ToExchange, other.ToExchange), cmp.Compare(b.Key, other.Key),
		cmp.Compare(b.Selector.Tags, other.Selector.Tags), cmp.Compare(b.Selector.SQL, other.Selector.SQL)); order != 0 {
		return order
	}
	return bytes.Compare(b.Headers.Encode(), other.Headers.Encode())
}

// A binding is a Binding whose names have been looked up.
type binding struct {
	from *exchange
	to   target
	rule routing.Rule
}

// A target has one of its two fields.
type target struct {
	queue    *queue
	exchange *exchange
}

// A destination is what queues and exchanges have in common as targets.
type destination struct {
	inbound map[binding]struct{}
	seenAt  uint64 // The walk that last reached it.
}

func (t target) destination() *destination {
	if t.queue != nil {
		return &t.queue.destination
	}
	return &t.exchange.destination
}

// uniqueName tells a queue from an exchange of the same name. Consistent hashing goes by it, so it must not change.
func (t target) uniqueName() string {
	if t.queue != nil {
		return "queue " + t.queue.name
	}
	return "exchange " + t.exchange.name
}

func (id identity) resolve(b *Binding) (resolved binding, err error) {
	resolved.rule = b.rule()
	if resolved.from, err = id.useExchange(b.Exchange, read); err != nil {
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
	if err := b.from.Type.CheckRule(b.rule); err != nil {
		return Refuse(Invalid, "exchange %q cannot take this binding: %v", cmd.Exchange, err)
	}
	if !b.exists() {
		if err := b.from.router.Admit(b.rule, b.to); err != nil {
			return Refuse(TooLarge, "exchange %q cannot take this binding: %v", cmd.Exchange, err)
		}
		b.link()
	}
	c.retryDeadLetters(c.vhost)
	return nil
}

func (b binding) exists() bool {
	_, exists := b.from.outbound[b]
	return exists
}

// add knows no limits, so that whatever was stored can be restored.
func (b binding) add() {
	if !b.exists() {
		b.from.router.Add(b.rule, b.to)
		b.link()
	}
}

func (b binding) link() {
	put(&b.from.outbound, b, struct{}{})
	put(&b.to.destination().inbound, b, struct{}{})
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

func (v *vhost) removeBinding(b binding) {
	if !b.exists() {
		return
	}
	delete(b.from.outbound, b)
	delete(b.to.destination().inbound, b)
	b.from.router.Remove(b.rule, b.to)
	if b.from.AutoDelete && len(b.from.outbound) == 0 {
		v.deleteExchange(b.from)
	}
}

// removeBindings ends in the same state in any order.
func (v *vhost) removeBindings(set map[binding]struct{}) {
	for b := range set {
		v.removeBinding(b)
	}
}

// ListBindings lists a virtual host's bindings by exchange.
func (s *State) ListBindings(caller Caller) ([]Binding, error) {
	id, err := s.identify(caller, vhostUsers)
	if err != nil {
		return nil, err
	}
	return id.vhost.bindings(), nil
}

func (v *vhost) bindings() []Binding { return describeBindings(v.allBindings()) }

func (v *vhost) allBindings() (all []binding) {
	for _, x := range v.exchanges {
		all = slices.AppendSeq(slices.Grow(all, len(x.outbound)), maps.Keys(x.outbound))
	}
	return all
}

// describeBindings reads only names, which never change, so it may run beside Apply.
func describeBindings(all []binding) []Binding {
	list := make([]Binding, len(all))
	for i, b := range all {
		list[i] = Binding{Exchange: b.from.name, Key: b.rule.Key, Headers: b.rule.Headers(), Selector: b.rule.Selector}
		if b.to.queue != nil {
			list[i].Queue = b.to.queue.name
		} else {
			list[i].ToExchange = b.to.exchange.name
		}
	}
	slices.SortFunc(list, Binding.compare)
	return list
}

// bindings are a shared part, since sorting very many would hold up the log.
func (a *archive) bindings(v *vhost) {
	all := v.allBindings()
	a.parts = append(a.parts, part{func(c *wire.Coder) {
		codeValues(&archive{Coder: c}, describeBindings(all), func(b *Binding) { b.code(c) }, func(named Binding) {
			b := binding{from: v.exchanges[named.Exchange], rule: named.rule()}
			if named.Queue != "" {
				b.to.queue = v.queues[named.Queue]
			} else {
				b.to.exchange = v.exchanges[named.ToExchange]
			}
			if b.from == nil || b.to == (target{}) {
				c.Fail()
				return
			}
			b.add()
		})
	}, noRefs})
}
