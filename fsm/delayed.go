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

// A delayed message is routed when it falls due. Its route stays on disk until then, so it takes little memory.
type delayed struct {
	Ticket
	vhost   vhostID
	mayDrop bool
}

func (d delayed) before(other delayed) bool {
	return d.Due < other.Due || d.Due == other.Due && d.Ref.Compare(other.Ref) < 0
}

func (d *delayed) code(c *wire.Coder) {
	d.Ticket.code(c)
	wire.Uint(c, &d.vhost)
	wire.Bool(c, &d.mayDrop)
}

func (s *State) delay(v *vhost, due Time, ref message.Ref, mayDrop bool) {
	s.delayed.ReplaceOrInsert(delayed{Ticket{due, ref}, v.id, mayDrop})
	v.delayed++
}

// DueBy returns the first tickets that are due by a time.
func (s *State) DueBy(now Time, limit int) []Ticket {
	var due []Ticket
	s.delayed.Ascend(func(d delayed) bool {
		if d.Due > now || len(due) == limit {
			return false
		}
		due = append(due, d.Ticket)
		return true
	})
	return due
}

// Release routes delayed messages that are due. The leader sends it, with the routes that it has read from disk.
// It removes each ticket as it routes the message, so a repeat finds nothing to do.
// An empty one only lets time advance, which fires timers.
type Release struct {
	alwaysValid
	Messages []Released
}

// Released is a ticket with its message's route.
type Released struct {
	Ticket Ticket
	Route  message.Route
}

func (cmd *Release) code(c *wire.Coder) {
	wire.List(c, &cmd.Messages, func(c *wire.Coder, m *Released) {
		m.Ticket.code(c)
		m.Route.Code(c)
	})
}

func (cmd *Release) apply(c *call) error {
	for _, m := range cmd.Messages {
		// Only the first may go, so that none overtakes a message that the leader had not yet seen.
		first, ok := c.delayed.Min()
		if !ok || first.Ticket != m.Ticket || first.Due > c.now {
			continue
		}
		c.delayed.DeleteMin()
		v := c.vhostsByID[first.vhost]
		v.delayed--
		c.place(v, c.walk.queuesFor(v, m.Route), first.Ref, first.mayDrop)
	}
	return nil
}
