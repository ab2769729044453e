package fsm

import "github.com/ferrymq/ferry/message"

// An arrival is a stored message on its way into queues.
type arrival struct {
	ref message.Ref
	message.Envelope
}

func (s *State) newItem(m *arrival) item {
	it := item{ref: m.ref, arrived: s.latest, key: orderKey(hashText(m.OrderKey)), bodySize: m.BodySize, priority: m.Priority}
	if m.Expires && m.TTL > 0 {
		it.expires = s.latest.add(m.TTL)
	} else if m.Expires {
		it.expires = s.now
	}
	return it
}

// enqueue puts a message into a queue or a stream, whatever its limits and the ids that it has seen.
func (s *State) enqueue(q *queue, it item, e *message.Envelope) {
	if q.stream != nil {
		q.stream.append(it, e)
	} else {
		q.waiting.add(&it)
	}
	s.storeIn(q, sizeOf(it.ref))
	s.count(q, published, 1)
	s.copies++
	s.chores++ // It may have to make room.
	s.touch(q)
}

// A promise says whether a message's publisher can still be told no.
type promise bool

const (
	unconfirmed promise = false
	confirmed   promise = true
)

// offer puts a published message into those of its queues that have not had its id, and returns those that refuse it.
// None refuses one that is confirmed.
func (s *State) offer(queues []*queue, m *arrival, promise promise) (full []*queue) {
	it, id := s.newItem(m), dedupeID{text: m.ID}
	for _, q := range queues {
		switch {
		case s.isDuplicate(q, &id):
			q.vhost.discarded[discardDuplicate]++
		case promise == unconfirmed && s.refuses(q, m.BodySize):
			if full = append(full, q); q.overflow() == RejectPublishDLX && q.rules.has(DeadLetterExchange) {
				s.storeIn(q, sizeOf(it.ref))
				s.giveUp(q, it, message.Overflowed)
			} else if q.dialect.Flavor != Native { // A RabbitMQ client hears of it only if it takes confirms.
				q.vhost.discarded[discardOverflowed]++
			}
		default:
			s.enqueue(q, it, &m.Envelope)
			s.rememberID(q, &id)
		}
	}
	return full
}

// route puts a confirmed message into its queues. With none, it is dropped if that is allowed, and otherwise parked.
func (s *State) route(v *vhost, m *arrival, mayDrop bool) (parked bool) {
	switch queues := s.walk.queuesFor(v, &m.Envelope); {
	case len(queues) > 0:
		s.offer(queues, m, confirmed)
	case mayDrop || isReply(&m.Envelope):
		v.discarded[discardUnroutable]++
	default:
		s.park(v, nil, item{ref: m.ref})
		return true
	}
	return false
}

// release routes a confirmed message now, or when its schedule says.
func (s *State) release(v *vhost, m *arrival, schedule Schedule) (parked bool) {
	if due := s.due(schedule); due != 0 {
		s.delay(v, Ticket{due, m.ref}, m.ID, schedule.DropIfUnroutable)
		return false
	}
	return s.route(v, m, schedule.DropIfUnroutable)
}
