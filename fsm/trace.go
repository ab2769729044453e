package fsm

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// A Route is where a message would go. Each list has at most PageSize items.
type Route struct {
	Exchanges  []string // In the order reached.
	Hops       []Hop
	Queues     []string // With streams, by name.
	QueueCount int      // Zero if the message is unroutable.
	Truncated  bool
}

// A Hop is a binding that a message would follow. The default exchange's is implied.
type Hop struct {
	Binding
	Alternate bool // No binding matched, and ToExchange is the alternate exchange.
}

// A Trail is what routing did with a message, from which its Route follows.
type Trail struct {
	envelope  message.Envelope
	passages  []passage
	queues    []*queue
	truncated bool
}

// A passage is a message's way through one exchange.
type passage struct {
	exchange  *exchange
	bindings  tree[*binding]
	targets   []target
	alternate bool
}

// Trace routes a message as a publish would, and stores nothing. It may not run beside other queries.
func (s *State) Trace(caller Caller, m *message.Message) (*Trail, error) {
	id, err := s.identify(caller, vhostObservers)
	if err = cmp.Or(err, CheckMessage(m)); err != nil {
		return nil, err
	}
	first, err := id.vhost.findExchange(m.Exchange)
	if err != nil {
		return nil, err
	}
	t := &Trail{envelope: message.Encoded(m.Append(nil)).Envelope()}
	s.walk.trail = t
	t.queues = slices.Clone(s.walk.queuesFor(id.vhost, &t.envelope))
	if s.walk.trail = nil; len(t.passages) == 0 { // The default exchange has a short cut.
		t.pass(first, nil, false)
		for _, q := range t.queues {
			t.passages[0].targets = append(t.passages[0].targets, target{queue: q})
		}
	}
	return t, nil
}

func (t *Trail) pass(x *exchange, targets []target, alternate bool) {
	if len(t.passages) == PageSize {
		t.truncated = true
		return
	}
	t.passages = append(t.passages, passage{x, x.outbound.share(), slices.Clone(targets), alternate})
}

// Route needs no state, so the log does not wait for it.
func (t *Trail) Route() Route {
	r := Route{QueueCount: len(t.queues), Truncated: t.truncated || len(t.queues) > PageSize}
	slices.SortFunc(t.queues, (*queue).compareNames)
	for _, q := range t.queues[:min(len(t.queues), PageSize)] {
		r.Queues = append(r.Queues, q.name)
	}
	for _, p := range t.passages {
		r.Exchanges = append(r.Exchanges, p.exchange.name)
		slices.SortFunc(p.targets, target.compare)
		for _, to := range slices.Compact(p.targets) {
			if len(r.Hops) <= PageSize {
				r.Hops = append(r.Hops, p.hopsTo(to, t.envelope)...)
			}
		}
	}
	if len(r.Hops) > PageSize {
		r.Hops, r.Truncated = r.Hops[:PageSize], true
	}
	return r
}

// hopsTo finds which bindings led to a target. A router gives only targets, so this asks one whose targets are those bindings.
func (p *passage) hopsTo(to target, e message.Envelope) (hops []Hop) {
	x := p.exchange
	if p.alternate || x.name == "" {
		hop := Hop{Binding{Exchange: x.name}, p.alternate}
		hop.Queue, hop.ToExchange = to.names()
		hop.Key = hop.Queue
		return []Hop{hop}
	}
	var followed []*binding
	for b := range p.bindings.from(&binding{to: to}) {
		if b.to != to {
			break
		}
		followed = append(followed, b)
	}
	if len(followed) > 1 && x.Type != routing.ConsistentHash {
		router := routing.New[*binding](x.Type)
		for _, b := range followed {
			router.Add(b.rule, b)
		}
		followed = router.Match(nil, &e)
		for e.Key = range e.Copies.Keys() {
			followed = router.Match(followed, &e)
		}
		slices.SortFunc(followed, func(a, b *binding) int { return a.rule.Compare(b.rule) })
	}
	for _, b := range slices.Compact(followed) {
		hops = append(hops, Hop{Binding: b.describe()})
	}
	return hops
}
