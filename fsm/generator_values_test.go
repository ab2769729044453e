package fsm

import (
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

func pick[T any](g generator, choices ...T) (chosen T) {
	if len(choices) > 0 {
		chosen = choices[g.IntN(len(choices))]
	}
	return chosen
}

func (g generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// mostly returns the usual value, or now and then an odd one.
func mostly[T any](g generator, usual T, odd ...T) T {
	if g.oneIn(g.oddness) {
		return pick(g, odd...)
	}
	return usual
}

func some[T any](g generator, limit int, one func() T) (list []T) {
	for range g.IntN(limit + 1) {
		list = append(list, one())
	}
	return list
}

// disordered now and then repeats some of a list, and shuffles it.
func disordered[T any](g generator, list []T) []T {
	if len(list) > 0 && g.oneIn(6) {
		list = append(slices.Clone(list), some(g, 2, func() T { return pick(g, list...) })...)
		g.Shuffle(len(list), reflect.Swapper(list))
	}
	return list
}

func items[T ordered[T]](t *tree[T]) []T { return slices.Collect(t.all()) }

func (g generator) node() NodeID  { return pick[NodeID](g, "n1", "n2", "n3") }
func (g generator) user() string  { return pick(g, "ann", "bob", "guest") }
func (g generator) vhost() string { return mostly(g, DefaultVHost, "other") }
func (g generator) queue() string { return mostly(g, pick(g, "a", "b", "c"), "", "amq.x", "amq.gen-1") }
func (g generator) key() string   { return pick(g, "a", "b", "a.b", "#", "*", "") }
func (g generator) id() string    { return string(rune('A' + g.IntN(12))) }
func (g generator) group() string { return pick(g, "g", "h") }
func (g generator) inbox() string { return pick(g, "s", "t") }

func (g generator) exchange() string {
	return mostly(g, pick(g, "x", "y", "amq.fanout", "amq.topic"), "", "amq.x", "amq.headers")
}

func (g generator) share() ShareID { return pick[ShareID](g, 0, 0, 1, 1, 1, 2) }

func (g generator) exchangeKind() ExchangeKind {
	kind := ExchangeKind{
		Type: mostly(g, routing.Type(g.IntN(5)), 5), AutoDelete: g.oneIn(3), Internal: g.oneIn(6),
		Transient: g.oneIn(4), Delaying: g.oneIn(8), Native: g.oneIn(2),
	}
	if kind.Type == routing.ConsistentHash {
		kind.HashOn = pick(g, routing.HashInput{}, routing.HashInput{Header: "TAGS"}, routing.HashInput{Property: routing.Property(g.IntN(5))})
	}
	return kind
}

func (g generator) dialect() Dialect {
	if g.oneIn(2) {
		return Dialect{}
	}
	return Dialect{mostly(g, pick(g, Classic, Classic, Quorum), Quorum+1), g.oneIn(4), g.oneIn(4), false}
}

func (g generator) duration() time.Duration {
	return mostly(g, time.Duration(g.IntN(3000))*time.Millisecond, 0, 1, -time.Second, 2*MaxDelay)
}

func (g generator) headers() message.Table {
	return mostly(g, nil, message.Table{{Name: "h", Value: message.Text(g.key())}, {Name: "x-match", Value: message.Text(pick(g, "any", "all", "?"))}})
}

func (g generator) binding() Binding {
	if existing := g.state.vhosts[DefaultVHost]; existing != nil && g.oneIn(4) {
		return pick(g, existing.bindings()...)
	}
	b := Binding{Exchange: g.exchange(), Queue: g.queue(), Key: g.key(), Headers: g.headers()}
	if g.oneIn(3) {
		b.Queue, b.ToExchange = "", g.exchange()
	}
	if g.oneIn(4) {
		b.Selector = mostly(g, pick(g, routing.Selector{Tags: "a || b"}, routing.Selector{SQL: "TAGS <> 'a'"}), routing.Selector{SQL: "("})
	}
	if v := g.state.vhosts[DefaultVHost]; v != nil && v.exchanges[b.Exchange] != nil && v.exchanges[b.Exchange].Type == routing.ConsistentHash {
		b.Key = mostly(g, pick(g, "1", "2", "02"), "0", b.Key)
	}
	return b
}

func (g generator) value(setting Setting) Value {
	seconds := func(choices ...float64) Value {
		return Value{Number: int64(pick(g, choices...) * float64(time.Second))}
	}
	switch setting {
	case MessageTTL:
		return seconds(0, 0.5, 2, 5, 20)
	case Expires:
		return seconds(2, 20, 60)
	case MaxLength:
		return Value{Number: pick[int64](g, 0, 1, 2, 4, 8)}
	case MaxLengthBytes:
		return Value{Number: pick[int64](g, 3, 10, 30)}
	case Overflow, MaxPriority, DeliveryLimit:
		return Value{Number: g.Int64N(3)}
	case SingleActiveConsumer:
		return Value{Number: pick[int64](g, 0, 1, 1)}
	case DeadLetterExchange, AlternateExchange:
		return Value{Text: pick(g, "", "", g.exchange(), g.exchange(), "missing")}
	case DeadLetterKey:
		return Value{Text: g.queue()}
	case DedupeMaxIDs:
		return Value{Number: 1 + g.Int64N(6)}
	case RetryDelay, RetryMaxDelay:
		return seconds(0.001, 0.2, 1)
	default:
		return seconds(0.1, 1, 4, 30)
	}
}

// settings gives each of the settings in play one chance in some.
func (g generator) settings(scope Scope, oneIn int) Settings {
	settings := Settings{}
	for _, setting := range g.inPlay {
		if settingInfos[setting].scope&mostly(g, scope, scope, scope, Everything) != 0 && g.oneIn(oneIn) {
			settings[setting] = g.value(setting)
		}
	}
	return settings
}

// declared adds settings that do something only together, and that would seldom meet by chance.
func (g generator) declared() Settings {
	settings := g.settings(Queues, pick(g, 3, 5, 100))
	if g.oneIn(2) {
		settings[DeadLetterExchange], settings[DeadLetterKey] = Value{Text: pick(g, "", "", "amq.fanout")}, g.value(DeadLetterKey)
	}
	if g.oneIn(3) {
		settings[MaxLength], settings[Overflow] = Value{Number: 2 + g.Int64N(6)}, g.value(Overflow)
	}
	if g.oneIn(2) {
		settings[DeliveryLimit] = g.value(DeliveryLimit)
	}
	if g.oneIn(4) {
		settings[DedupeWindow] = lasting(10 * time.Second)
	}
	return settings
}

func (g generator) handling() (h message.Handling) {
	if g.oneIn(2) {
		h.ID = g.id()
	}
	if g.oneIn(2) {
		h.OrderKey = pick(g, "k", "k", "l", "m")
	}
	if g.oneIn(2) {
		h.Priority = pick[uint8](g, 1, 2, 255)
	}
	if h.Expires = g.oneIn(4); h.Expires {
		h.TTL = pick(g, 0, g.duration(), 3*g.duration())
	}
	if g.oneIn(8) {
		h.Copies = message.NewCopies(some(g, 3, func() string { return pick(g, g.queue(), g.key()) }))
	}
	return h
}

func (g generator) schedule() (s Schedule) {
	s.DropIfUnroutable = g.oneIn(4)
	switch g.IntN(g.oneDelayedIn * 2) {
	case 0:
		s.Delay = g.duration()
	case 1:
		s.At = g.stamp.Reached.add(g.duration() - time.Second/2)
	}
	return s
}

func (g generator) publishing() Publishing {
	m := message.Message{Key: g.queue(), Headers: g.headers(), Handling: g.handling(), Body: []byte(strings.Repeat("x", g.IntN(6)))}
	if g.oneIn(4) {
		m.CorrelationID, m.Timestamp = g.id(), g.Uint64N(9)
	}
	if g.oneIn(3) {
		m.Exchange, m.Key = g.exchange(), pick(g, g.queue(), g.key())
		m.Headers = append(m.Headers, message.Field{Name: "TAGS", Value: message.Text(g.queue())})
	} else if g.oneIn(15) {
		m.Key = InboxAddress(g.inbox())
	}
	return Publishing{Carried: Carried{Message: mostly(g, m.Append(nil), nil, []byte{0xff}, []byte("not a message"))}, Schedule: g.schedule()}
}

func (g generator) publishingOrAtomic() Publishing {
	if !g.oneIn(5) {
		return g.publishing()
	}
	return Publishing{Atomic: &Atomic{some(g, 3, g.publishing), some(g, 2, func() Settle { return g.settle(0) })}}
}

// holder prefers a consumer that has deliveries.
func (g generator) holder() *consumer {
	all := inOrder(g.state.consumers)
	holder := pick(g, all...)
	if holder != nil && holder.held.len() == 0 {
		holder = pick(g, all...)
	}
	if holder = mostly(g, holder, nil); holder == nil {
		return &consumer{id: ConsumerID(g.IntN(20))}
	}
	return holder
}

// settle now and then names the odd tag, or one that is settled.
func (g generator) settle(odd Tag) Settle {
	holder := g.holder()
	cmd := Settle{Consumer: holder.id, RetryAfter: pick(g, 0, g.duration()), Credit: pick(g, 0, 1, holder.held.lastTag+1, holder.held.lastTag+3)}
	for range min(1+g.IntN(3), max(holder.held.len(), 1)) {
		held := slices.DeleteFunc(slices.Clone(holder.held.items), func(it heldItem) bool { return it.settled })
		tags := pick(g, &cmd.Ack, &cmd.Ack, &cmd.Requeue, &cmd.Requeue, &cmd.Retry, &cmd.Retry, &cmd.Reject, &cmd.Release)
		*tags = append(*tags, mostly(g, pick(g, held...).tag, odd, min(holder.held.lastTag, 1)))
	}
	return cmd
}

func (g generator) sequence() Sequence {
	q := Sequence{Publisher: pick(g, "", "", "p", "q"), First: 1}
	if p := g.state.publishers.byName[ownedName{guest.User, q.Publisher}]; p != nil {
		q.First = max(p.next+1, 4) - g.Uint64N(4)
	}
	q.Answered = mostly(g, 0, q.First-1, q.First+1)
	return q
}

func (g generator) parkedIDs() ParkedIDs {
	return ParkedIDs{some(g, 3, func() ParkedID { return pick(g, allParked(g.state)...).id })}
}

// redrive is what a node sends for some of a page.
func (g generator) redrive() Redrive {
	cmd := Redrive{Shelf: Shelf{g.queue(), g.oneIn(4)}}
	page, _ := g.state.Peek(guest, cmd.Shelf, 0, 1+g.IntN(12))
	cmd.QueueID = mostly(g, page.QueueID, 1)
	for _, m := range page.Messages {
		if revived, _ := Revive(g.stored(m.Ref), nil); !g.oneIn(4) {
			cmd.Moves = append(cmd.Moves, Move{m.Position, Carried{Message: revived}})
		}
	}
	cmd.Moves = disordered(g, cmd.Moves)
	return cmd
}

func (g generator) wording() Wording {
	return pick(g, "", NewWording(nil), NewWording(message.Table{{Name: "x-queue-mode", Value: message.Text("lazy")}}))
}
