package fsm

import (
	"cmp"
	"math"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// A Ticket names a delayed message. Tickets are ordered by due time, and then as they were published.
type Ticket struct {
	Due Time
	Ref message.Ref
}

func (t *Ticket) code(c *wire.Coder) {
	wire.Int(c, &t.Due)
	codeRef(c, &t.Ref)
}

func (t Ticket) compare(other Ticket) int {
	return cmp.Or(cmp.Compare(t.Due, other.Due), t.Ref.Compare(other.Ref))
}

// A delayed message is routed when it falls due. Its envelope stays on disk until then, so it takes little memory.
type delayed struct {
	Ticket
	mayDrop bool
}

func (d delayed) row() row {
	r := row{int64(d.Due), int64(d.Ref.Index), int64(d.Ref.Offset), int64(d.Ref.Size) << 1}
	if d.mayDrop {
		r.value |= 1
	}
	return r
}

func delayedAt(r row) delayed {
	return delayed{Ticket{Time(r.key), message.Ref{Index: uint64(r.index), Offset: uint32(r.offset), Size: uint32(r.value >> 1)}}, r.value&1 != 0}
}

// delayedMessages are one virtual host's, so they go with it at no cost.
type delayedMessages struct {
	len   uint64
	first delayed // Zero if there is none.
	byDue rows
	byID  rows // Those that have ids, with their times.
}

// A firstDelayed is the next of a virtual host's delayed messages.
type firstDelayed struct {
	delayed
	vhost *vhost
}

func (f firstDelayed) before(other firstDelayed) bool { return f.compare(other.Ticket) < 0 }

func (s *State) setFirstDelayed(v *vhost, first delayed) {
	if v.delayed.first != (delayed{}) {
		s.firstDelayed.remove(firstDelayed{delayed: v.delayed.first})
	}
	if v.delayed.first = first; first != (delayed{}) {
		s.firstDelayed.add(firstDelayed{first, v})
	}
}

func (s *State) delay(v *vhost, t Ticket, id string, mayDrop bool) {
	all, d := &v.delayed, delayed{t, mayDrop}
	all.byDue.add(d.row())
	s.store(v, sizeOf(t.Ref))
	if all.len++; id != "" {
		all.byID.add(t.named(id))
	}
	if all.len == 1 || t.compare(all.first.Ticket) < 0 {
		s.setFirstDelayed(v, d)
	}
}

func (s *State) undelay(v *vhost, d delayed, id string) {
	all := &v.delayed
	all.byDue.remove(d.row())
	s.store(v, -sizeOf(d.Ref))
	if all.len--; id != "" {
		all.byID.remove(d.named(id))
	}
	if d == all.first {
		next, _ := all.byDue.first()
		s.setFirstDelayed(v, delayedAt(next))
	}
}

func (s *State) hasDelayedBy(t Time) bool {
	first, ok := s.firstDelayed.first()
	return ok && first.Due <= t
}

// DueBy returns the first tickets that are due by a time.
func (s *State) DueBy(now Time, limit int) (due []Ticket) {
	end := Ticket{now, message.Ref{Index: math.MaxUint64}} // No ticket from here on is among them.
	trim := func() {
		if slices.SortFunc(due, Ticket.compare); len(due) > limit {
			due, end = due[:limit], due[limit]
		}
	}
	for first := range s.firstDelayed.all() {
		if first.compare(end) >= 0 {
			break
		}
		taken := 0
		for r := range first.vhost.delayed.byDue.all() {
			t := delayedAt(r).Ticket
			if taken++; taken > limit || t.compare(end) >= 0 {
				break
			}
			due = append(due, t)
		}
		if len(due)/2 >= limit {
			trim()
		}
	}
	trim()
	return due
}

// Release routes delayed messages that are due. The leader sends it, with the envelopes that it has read from disk.
// It removes each ticket as it routes the message, so a repeat finds nothing to do.
// An empty one only lets time advance, which fires timers.
type Release struct {
	alwaysValid
	Messages []Released
}

// Released is a ticket with its message's envelope.
type Released struct {
	Ticket   Ticket
	Envelope message.Envelope
}

func codeReleased(c *wire.Coder, m *Released) {
	m.Ticket.code(c)
	m.Envelope.Code(c)
}

func (cmd *Release) code(c *wire.Coder) { wire.List(c, &cmd.Messages, codeReleased) }

func (cmd *Release) apply(c *call) error {
	enough := c.copies + MaxCopiesAtOnce // The leader brings the rest again.
	for _, m := range cmd.Messages {
		// Only the first may go, so that none overtakes a message that the leader had not yet seen.
		first, ok := c.firstDelayed.first()
		if !ok || first.Ticket != m.Ticket || m.Ticket.Due > c.now || c.copies > enough {
			continue
		}
		c.undelay(first.vhost, first.delayed, m.Envelope.ID)
		c.route(first.vhost, &arrival{m.Ticket.Ref, m.Envelope}, first.mayDrop)
	}
	return nil
}

func (a *archive) delayed(v *vhost) {
	wire.Uint(a.Coder, &v.delayed.len)
	first := v.delayed.first.row()
	if first.codeAfter(a.Coder, row{}); a.Reading() {
		a.state.setFirstDelayed(v, delayedAt(first))
	}
	a.rows(&v.delayed.byDue, func(r run, visit func(message.Ref)) {
		for c := r.cursor(); c.next(); {
			visit(delayedAt(c.at).Ref)
		}
	})
	a.rows(&v.delayed.byID, nil)
}
