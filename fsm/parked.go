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

type parked struct {
	vhost vhostID
	queue uint64
	item
}

func (v *vhost) parkedAt(id ParkedID) parked { return parked{v.id, id.Queue, item{place: id.Place}} }

func (p parked) before(other parked) bool {
	if p.vhost != other.vhost {
		return p.vhost < other.vhost
	}
	return p.queue < other.queue || p.queue == other.queue && p.place < other.place
}

func (p *parked) code(c *wire.Coder) {
	wire.Uint(c, &p.vhost)
	wire.Uint(c, &p.queue)
	p.item.code(c)
}

// park keeps a message for the queue that gave it up, or with nil, for routing again.
func (s *State) park(v *vhost, q *queue, it item) {
	it.place, it.arrived = s.newID(), s.now
	p := parked{vhost: v.id, item: it}
	if v.parked++; q != nil {
		p.queue = q.id
		q.parked++
	}
	s.parked.add(p)
}

func (s *State) unpark(v *vhost, p parked) {
	s.parked.remove(p)
	v.parked--
	if q := s.queues[p.queue]; q != nil {
		q.parked--
	} else if gone := v.goneQueues[p.queue]; gone != nil {
		if gone.parked--; gone.parked == 0 {
			delete(v.goneQueues, p.queue)
		}
	}
}

// A goneQueue has expired or ended by itself, and left parked messages, which only an operator may discard.
type goneQueue struct {
	id     uint64
	name   string
	parked uint64
}

// homeOf returns the name of the queue that gave a message up, if any did.
func (s *State) homeOf(v *vhost, p *parked) string {
	if q := s.queues[p.queue]; q != nil {
		return q.name
	} else if gone := v.goneQueues[p.queue]; gone != nil {
		return gone.name
	}
	return ""
}

// retryParked gives a message a fresh start at the back of its queue, unless that is full or missing.
func (s *State) retryParked(v *vhost, p parked) error {
	home := s.homeOf(v, &p)
	switch q := v.queues[home]; {
	case p.queue == 0:
		s.delay(v, Ticket{s.now, p.ref}, "", false)
	case q == nil || q.stream != nil:
		return Refuse(NotFound, "queue %q has gone, so the rest stay parked; declare it again, or discard its messages", home)
	case !s.hasRoom(q, p.bodySize):
		return errFull("the rest stay parked", q)
	default:
		it := p.item
		it.arrived, it.cause = s.latest, 0
		s.enqueue(q, it, &message.Envelope{})
	}
	s.unpark(v, p)
	return nil
}

func (s *State) discardParkedOf(q *queue) (removed uint64) {
	removed, q.parked = q.parked, 0
	q.vhost.parked -= removed
	q.vhost.discarded[discardQueueDeleted] += removed
	s.parked.removeFrom(q.vhost.parkedAt(ParkedID{Queue: q.id}), removed, func(parked) bool { return true })
	return removed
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
	after.Place++
	for p := range s.parked.from(id.vhost.parkedAt(after)) {
		if p.vhost != id.vhost.id || len(page) == PageSize {
			break
		}
		info := ParkedInfo{ID: ParkedID{p.queue, p.place}, Ref: p.ref, Since: p.arrived, Queue: s.homeOf(id.vhost, &p)}
		info.Reason = discardReasonNames[discardUnroutable]
		if p.cause != 0 {
			info.Reason = p.cause.String()
		}
		page = append(page, info)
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
		if p, found := c.parked.get(c.vhost.parkedAt(id)); found {
			if err := c.retryParked(c.vhost, p); err != nil {
				c.Refusals = []Refusal{{i, err}}
				break
			}
			c.Count++
		}
	}
	return nil
}

// DiscardParked discards parked messages.
type DiscardParked struct{ ParkedIDs }

func (cmd *DiscardParked) apply(c *call) error {
	for _, id := range cmd.IDs {
		if p, found := c.parked.get(c.vhost.parkedAt(id)); found {
			c.unpark(c.vhost, p)
			c.vhost.discarded[discardParked]++
			c.Count++
		}
	}
	return nil
}

func (a *archive) parked() {
	shareTree(a, &a.state.parked, (*parked).code, func(p parked) message.Ref { return p.ref })
}

func (a *archive) goneQueues(v *vhost) {
	codeAll(a, inOrder(v.goneQueues), func(gone *goneQueue) {
		wire.Uint(a.Coder, &gone.id)
		wire.String(a.Coder, &gone.name)
		wire.Uint(a.Coder, &gone.parked)
	}, func(gone *goneQueue) { put(&v.goneQueues, gone.id, gone) })
}
