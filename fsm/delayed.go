package fsm

import (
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

// A delayed message is routed when it falls due. Its envelope stays on disk until then, so it takes little memory.
//
// It is packed into 28 bytes. A tree that is filled in order has half-empty nodes, so each byte costs two.
type delayed struct {
	due, index  halves
	offset      uint32
	sizeAndDrop uint32 // The message's size, above one bit that says whether it may be dropped.
	vhost       vhostID
}

// halves is 64 bits that need no padding beside 32-bit fields.
type halves struct{ high, low uint32 }

func halve(n uint64) halves { return halves{uint32(n >> 32), uint32(n)} }

func (h halves) whole() uint64 { return uint64(h.high)<<32 | uint64(h.low) }

func newDelayed(t Ticket, vhost vhostID, mayDrop bool) delayed {
	d := delayed{halve(uint64(t.Due)), halve(t.Ref.Index), t.Ref.Offset, t.Ref.Size << 1, vhost}
	if mayDrop {
		d.sizeAndDrop |= 1
	}
	return d
}

func (d delayed) ticket() Ticket {
	return Ticket{Time(d.due.whole()), message.Ref{Index: d.index.whole(), Offset: d.offset, Size: d.sizeAndDrop >> 1}}
}

func (d delayed) mayDrop() bool { return d.sizeAndDrop&1 != 0 }

func (d delayed) before(other delayed) bool {
	if d.due != other.due {
		return int64(d.due.whole()) < int64(other.due.whole())
	}
	return d.storedBefore(&other)
}

func (d *delayed) storedBefore(other *delayed) bool {
	return d.index.whole() < other.index.whole() || d.index == other.index && d.offset < other.offset
}

func (d *delayed) code(c *wire.Coder) {
	ticket, mayDrop := d.ticket(), d.mayDrop()
	ticket.code(c)
	wire.Uint(c, &d.vhost)
	wire.Bool(c, &mayDrop)
	*d = newDelayed(ticket, d.vhost, mayDrop)
}

func (s *State) delay(v *vhost, t Ticket, id string, mayDrop bool) {
	d := newDelayed(t, v.id, mayDrop)
	s.delayed.add(d)
	if v.delayed++; id != "" {
		s.namedDelayed.add(namedDelayed{hashText(id), d})
	}
}

func (s *State) undelay(d delayed, id string) {
	s.delayed.remove(d)
	if s.vhostsByID[d.vhost].delayed--; id != "" {
		s.namedDelayed.remove(namedDelayed{hashText(id), d})
	}
}

func (s *State) hasDelayedBy(t Time) bool {
	first, ok := s.delayed.first()
	return ok && first.ticket().Due <= t
}

// DueBy returns the first tickets that are due by a time.
func (s *State) DueBy(now Time, limit int) []Ticket {
	var due []Ticket
	for d := range s.delayed.all() {
		if d.ticket().Due > now || len(due) == limit {
			break
		}
		due = append(due, d.ticket())
	}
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
	for _, m := range cmd.Messages {
		// Only the first may go, so that none overtakes a message that the leader had not yet seen.
		first, ok := c.delayed.first()
		if !ok || first.ticket() != m.Ticket || m.Ticket.Due > c.now {
			continue
		}
		c.undelay(first, m.Envelope.ID)
		c.route(c.vhostsByID[first.vhost], &arrival{m.Ticket.Ref, m.Envelope}, first.mayDrop())
	}
	return nil
}

func (a *archive) delayed() {
	shareTree(a, &a.state.delayed, (*delayed).code, func(d delayed) message.Ref { return d.ticket().Ref })
	shareTree(a, &a.state.namedDelayed, (*namedDelayed).code, nil)
}
