package fsm

import (
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// evict gives up a waiting message.
func (s *State) evict(q *queue, at spot, cause message.Cause) {
	s.giveUp(q, q.waiting.evict(at), cause)
}

var discardReasonOf = map[message.Cause]discardReason{
	message.Rejected: discardRejected, message.Expired: discardExpired, message.Overflowed: discardOverflowed,
}

// giveUp dead-letters, parks or discards a message that has left its queue.
func (s *State) giveUp(q *queue, it item, cause message.Cause) {
	it = item{ref: it.ref, key: it.key, bodySize: it.bodySize, redeliveries: it.redeliveries, priority: it.priority, cause: cause}
	s.storeIn(q, -sizeOf(it.ref))
	switch {
	case q.rules.has(DeadLetterExchange):
		d := s.deadLetters[q.id]
		if d == nil {
			d = &deadLetters{source: q.id, queueName: q.name, mayDrop: q.dropsDeadLetters(), window: maxDeadLetterWindow}
			d.aimBy(q.rules)
			s.addDeadLetters(q.vhost, d)
		}
		it.place, it.arrived = s.newID(), s.now
		d.backlog.push(&it)
		s.store(q.vhost, sizeOf(it.ref))
	case cause == message.PastDeliveryLimit:
		s.park(q.vhost, q, it)
	default:
		q.vhost.discarded[discardReasonOf[cause]]++
	}
}

// deadLetters are the messages that one queue has given up, until the leader has read them and sent them on.
// They leave in order, and outlast their queue. There is always at least one.
type deadLetters struct {
	source    uint64 // The queue's id.
	queueName string
	vhost     *vhost
	exchange  string
	key       Value  // Off to keep each message's own.
	aim       uint64 // Counts the changes to those two, which void what the leader addressed before.
	mayDrop   bool   // Those with nowhere to go are discarded.
	backlog   backlog

	blocker *queue // The full queue that the first is waiting for, or nil.
	// window is how many the leader sends at once. It shrinks at a full queue, since the rest were written in vain.
	window uint32
}

// aimBy keeps the old destination if the queue no longer has one.
func (d *deadLetters) aimBy(r *rules) {
	if exchange, set := r.text(DeadLetterExchange); set && (exchange != d.exchange || r.value(DeadLetterKey) != d.key) {
		d.exchange, d.key, d.aim = exchange, r.value(DeadLetterKey), d.aim+1
	}
}

func (s *State) addDeadLetters(v *vhost, d *deadLetters) {
	d.vhost, s.deadLetters[d.source] = v, d
	s.setBlocker(d, d.blocker)
}

func (s *State) removeDeadLetters(d *deadLetters) {
	delete(s.deadLetters, d.source)
	delete(s.flowing, d.source)
	delete(d.vhost.blocked, d.source)
}

func (s *State) setBlocker(d *deadLetters, full *queue) {
	if d.blocker = full; full == nil {
		s.flowing[d.source] = d
		delete(d.vhost.blocked, d.source)
		return
	}
	full.awaited = true
	delete(s.flowing, d.source)
	put(&d.vhost.blocked, d.source, d)
}

// offerRoom lets the dead letters that wait for a queue go on, if it has room for them now.
func (s *State) offerRoom(q *queue) {
	q.awaited = false
	for _, d := range q.vhost.blocked {
		if d.blocker != q {
			continue
		}
		if q.rejects(load{}.plus(d.backlog.head.bodySize)) {
			q.awaited = true
		} else {
			s.setBlocker(d, nil)
		}
	}
}

// retryDeadLetters follows a change that may lead waiting dead letters elsewhere.
func (s *State) retryDeadLetters(v *vhost) {
	for _, d := range v.blocked {
		s.setBlocker(d, nil)
	}
}

// countDeadLetters includes those whose queues have gone.
func (s *State) countDeadLetters(v *vhost) (count uint64) {
	for _, d := range v.blocked {
		count += d.backlog.len
	}
	for _, d := range s.flowing {
		if d.vhost == v {
			count += d.backlog.len
		}
	}
	return count
}

// A DeadLetter is a message that the leader has to read, rewrite and send in a ForwardDeadLetters.
type DeadLetter struct {
	Ref  message.Ref
	from *deadLetterOrigin
	item item
}

type deadLetterOrigin struct {
	source, aim     uint64
	queue, exchange string
	key             Value
}

// HasDeadLetters reports whether NextDeadLetters would return any.
func (s *State) HasDeadLetters() bool { return len(s.flowing) > 0 }

// NextDeadLetters returns some dead letters, sharing the limits among their queues.
func (s *State) NextDeadLetters(maxCount, maxBytes int) (next []DeadLetter) {
	for _, d := range s.flowing { // In any order, so that none is always last.
		from := &deadLetterOrigin{d.source, d.aim, d.queueName, d.exchange, d.key}
		share := min(int(d.window), max(maxCount/len(s.flowing), 1))
		for it := range d.backlog.all() {
			if len(next) == maxCount || maxBytes <= 0 {
				return next
			}
			next = append(next, DeadLetter{it.ref, from, it})
			maxBytes -= int(it.ref.Size)
			if share--; share <= 0 {
				break
			}
		}
	}
	return next
}

// Rewrite adds the death to the message that Ref names, and addresses it. It appends the result to buf.
func (l *DeadLetter) Rewrite(m *message.Message, buf []byte) (Forwarded, []byte) {
	m.Die(l.from.queue, l.item.cause, int64(l.item.arrived))
	if m.Exchange = l.from.exchange; !l.from.key.Off {
		m.Readdress(l.from.key.Text)
	}
	start := len(buf)
	buf = m.Append(buf)
	return Forwarded{l.from.source, l.item.place, l.from.aim, Carried{Message: buf[start:]}}, buf
}

// ForwardDeadLetters takes each dead letter from its queue and routes its rewritten copy, in one step.
// So a repeat finds nothing to do.
type ForwardDeadLetters struct {
	alwaysValid
	Letters []Forwarded
}

// Forwarded is a dead letter's rewritten copy.
type Forwarded struct {
	Source, Place, Aim uint64
	Carried
}

func (cmd *ForwardDeadLetters) code(c *wire.Coder) {
	wire.List(c, &cmd.Letters, func(c *wire.Coder, f *Forwarded) {
		wire.Uint(c, &f.Source)
		wire.Uint(c, &f.Place)
		wire.Uint(c, &f.Aim)
		f.code(c)
	})
}

func (cmd *ForwardDeadLetters) apply(c *call) error {
	for i := range cmd.Letters {
		letter := &cmd.Letters[i]
		if d := c.flowing[letter.Source]; d != nil && d.backlog.head.place == letter.Place && d.aim == letter.Aim {
			m := c.arrivalOf(&letter.Carried)
			c.forward(d, &m)
		}
	}
	return nil
}

// forward puts the first dead letter into all of its queues, or has it wait for one that is full.
func (s *State) forward(d *deadLetters, m *arrival) {
	deaths := m.Deaths.Decode()
	reached := s.walk.queuesFor(d.vhost, &m.Envelope)
	queues := slices.DeleteFunc(reached, func(q *queue) bool { return deaths.Circles(q.name) })
	outsize := slices.ContainsFunc(queues, func(q *queue) bool { return q.isOutsize(m.BodySize) })
	if outsize {
		queues = nil // It is parked, or it would hold up the rest for ever.
	}
	if i := slices.IndexFunc(queues, func(q *queue) bool { return s.refuses(q, m.BodySize) }); i >= 0 {
		d.window = max(d.window/4, 1)
		s.setBlocker(d, queues[i])
		return
	}
	d.window = min(d.window+1, maxDeadLetterWindow)
	original := s.takeDeadLetter(d)
	for _, q := range queues {
		s.enqueue(q, s.newItem(m), &m.Envelope)
	}
	mustKeep := outsize || slices.ContainsFunc(deaths, func(d message.Death) bool { return d.Cause == message.PastDeliveryLimit })
	switch source := s.queues[d.source]; {
	case len(queues) > 0:
	case len(reached) > 0 && !mustKeep:
		d.vhost.discarded[discardCycle]++
	case d.mayDrop && !mustKeep:
		d.vhost.discarded[discardUnroutable]++
	case source != nil:
		s.park(d.vhost, source, original)
	default:
		s.park(d.vhost, nil, item{ref: m.ref, cause: original.cause})
	}
}

func (s *State) takeDeadLetter(d *deadLetters) item {
	first := d.backlog.pop()
	if s.store(d.vhost, -sizeOf(first.ref)); d.backlog.len == 0 {
		s.removeDeadLetters(d)
	}
	return first
}

func (a *archive) deadLetters() {
	codeAll(a, inOrder(a.state.deadLetters), func(d *deadLetters) {
		wire.Uint(a.Coder, &d.source)
		wire.String(a.Coder, &d.queueName)
		a.linkVHost(&d.vhost)
		wire.String(a.Coder, &d.exchange)
		wire.String(a.Coder, &d.key.Text)
		wire.Bool(a.Coder, &d.key.Off)
		wire.Uint(a.Coder, &d.aim)
		wire.Uint(a.Coder, &d.window)
		wire.Bool(a.Coder, &d.mayDrop)
		blocked := d.blocker != nil
		if wire.Bool(a.Coder, &blocked); blocked {
			link(a, &d.blocker, a.state.queues, wire.Uint, func(q *queue) uint64 { return q.id })
		}
		a.backlog(&d.backlog)
	}, func(d *deadLetters) { a.state.addDeadLetters(d.vhost, d) })
}
