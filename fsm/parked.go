package fsm

import (
	"fmt"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// A ParkedID names a message that is kept until an operator retries or discards it: one that is past its
// delivery limit, or that had nowhere to go when it fell due, was committed or was dead-lettered.
type ParkedID struct {
	Queue uint64 // The id of the queue that gave it up, or zero.
	Place uint64
}

func (id ParkedID) String() string { return fmt.Sprintf("%d-%d", id.Queue, id.Place) }

// ParseParkedID reads what String wrote.
func ParseParkedID(text string) (ParkedID, error) {
	var id ParkedID
	if _, err := fmt.Sscanf(text, "%d-%d", &id.Queue, &id.Place); err != nil || id.String() != text {
		return ParkedID{}, Refuse(Invalid, "%.64q is not the id of a parked message, which looks like 12-3456; see `ferry parked list`", text)
	}
	return id, nil
}

// A lot has the messages that one queue has parked, or with no queue, those that are to be routed again.
// It is never empty. It outlasts a queue that ends by itself, since only an operator may discard them.
type lot struct {
	queue uint64
	name  string
	items tree[item]
}

func (q *queue) parked() uint64 {
	if l := q.vhost.lots[q.id]; l != nil {
		return uint64(l.items.len())
	}
	return 0
}

func (v *vhost) parked() (count uint64) {
	for _, l := range v.lots {
		count += uint64(l.items.len())
	}
	return count
}

// park keeps a message for the queue that gave it up, or with nil, for routing again.
func (s *State) park(v *vhost, q *queue, it item) {
	var home lot
	if q != nil {
		home.queue, home.name = q.id, q.name
	}
	if v.lots[home.queue] == nil {
		put(&v.lots, home.queue, &lot{queue: home.queue, name: home.name})
	}
	it.place, it.arrived = s.newID(), s.now
	v.lots[home.queue].items.add(it)
	s.store(v, sizeOf(it.ref))
}

func (v *vhost) findParked(id ParkedID) (item, bool) {
	if l := v.lots[id.Queue]; l != nil {
		return l.items.get(item{place: id.Place})
	}
	return item{}, false
}

func (s *State) unpark(v *vhost, id ParkedID) {
	l := v.lots[id.Queue]
	it, _ := l.items.remove(item{place: id.Place})
	if s.store(v, -sizeOf(it.ref)); l.items.len() == 0 {
		delete(v.lots, id.Queue)
	}
}

// retryParked gives a message a fresh start at the back of its queue, unless that is full or missing.
func (s *State) retryParked(v *vhost, from *lot, it item) error {
	switch q := v.queues[from.name]; {
	case from.queue == 0:
		s.delay(v, Ticket{s.now, it.ref}, "", false)
	case q == nil || q.stream != nil:
		return Refuse(NotFound, "queue %q has gone, so the rest stay parked; declare it again, or discard its messages", from.name)
	case !s.hasRoom(q, it.bodySize):
		return errFull("the rest stay parked", q)
	default:
		it.arrived, it.cause = s.latest, 0
		s.enqueue(q, it, &message.Envelope{})
	}
	return nil
}

func (s *State) discardParked(q *queue) (discarded uint64) {
	if discarded = q.parked(); discarded > 0 {
		for it := range q.vhost.lots[q.id].items.all() {
			s.store(q.vhost, -sizeOf(it.ref))
		}
	}
	q.vhost.discarded[discardQueueDeleted] += discarded
	delete(q.vhost.lots, q.id)
	return discarded
}

// ParkedInfo describes a parked message.
type ParkedInfo struct {
	ID     ParkedID
	Ref    message.Ref
	Since  Time
	Queue  string
	Reason string
}

// ListParked lists a page of a virtual host's parked messages, by queue and then in the order parked.
func (s *State) ListParked(caller Caller, after ParkedID) ([]ParkedInfo, error) {
	id, err := s.identify(caller, vhostAdministrators)
	if err != nil {
		return nil, err
	}
	var page []ParkedInfo
	for _, l := range inOrder(id.vhost.lots) {
		var start item
		if l.queue < after.Queue {
			continue
		} else if l.queue == after.Queue {
			start.place = after.Place + 1
		}
		for it := range l.items.from(start) {
			if len(page) == PageSize {
				return page, nil
			}
			reason := discardReasonNames[discardUnroutable]
			if it.cause != 0 {
				reason = it.cause.String()
			}
			page = append(page, ParkedInfo{ParkedID{l.queue, it.place}, it.ref, it.arrived, l.name, reason})
		}
	}
	return page, nil
}

// ParkedIDs chooses parked messages for a command, which answers with the Count of those that it acted on.
type ParkedIDs struct{ IDs []ParkedID }

// Validate implements Command.
func (p *ParkedIDs) Validate() error { return checkCount("number of ids", len(p.IDs), PageSize) }

func (p *ParkedIDs) code(c *wire.Coder) {
	wire.List(c, &p.IDs, func(c *wire.Coder, id *ParkedID) {
		wire.Uint(c, &id.Queue)
		wire.Uint(c, &id.Place)
	})
}

// RetryParked returns parked messages to their queues, or has them routed again.
// It stops at one whose queue is full or missing, and answers with that among the Refusals.
type RetryParked struct{ ParkedIDs }

func (cmd *RetryParked) apply(c *call) error {
	for i, id := range cmd.IDs {
		if it, found := c.vhost.findParked(id); found {
			if err := c.retryParked(c.vhost, c.vhost.lots[id.Queue], it); err != nil {
				c.Refusals = []Refusal{{i, err}}
				break
			}
			c.unpark(c.vhost, id)
			c.Count++
		}
	}
	return nil
}

// DiscardParked discards parked messages.
type DiscardParked struct{ ParkedIDs }

func (cmd *DiscardParked) apply(c *call) error {
	for _, id := range cmd.IDs {
		if _, found := c.vhost.findParked(id); found {
			c.unpark(c.vhost, id)
			c.vhost.discarded[discardParked]++
			c.Count++
		}
	}
	return nil
}

func (a *archive) lots(v *vhost) {
	codeAll(a, inOrder(v.lots), func(l *lot) {
		wire.Uint(a.Coder, &l.queue)
		wire.String(a.Coder, &l.name)
		a.items(&l.items)
	}, func(l *lot) { put(&v.lots, l.queue, l) })
}
