package fsm

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// This file lets users find and change delayed messages. Their ids and routes are on disk,
// so a query gives tickets, the node reads the messages, and a command brings their envelopes.

// A namedDelayed finds a delayed message by a hash of its id.
type namedDelayed struct {
	id uint64
	delayed
}

func (n namedDelayed) before(other namedDelayed) bool {
	return n.id < other.id || n.id == other.id && n.storedBefore(&other.delayed)
}

func (n *namedDelayed) code(c *wire.Coder) {
	wire.Uint(c, &n.id)
	n.delayed.code(c)
}

const (
	ticketPrefix = "ferry-"
	ticketFormat = ticketPrefix + "%d-%d-%d"
)

// String names the ticket, as the id of a message that has none.
func (t Ticket) String() string { return fmt.Sprintf(ticketFormat, t.Due, t.Ref.Index, t.Ref.Offset) }

// ParseTicket returns a ticket that compares equal to the one that String named.
func ParseTicket(name string) (t Ticket, ok bool) {
	if !strings.HasPrefix(name, ticketPrefix) {
		return t, false
	}
	_, err := fmt.Sscanf(name, ticketFormat, &t.Due, &t.Ref.Index, &t.Ref.Offset)
	if err != nil || t.String() != name {
		return Ticket{}, false
	}
	return t, true
}

// ID returns what users call the delayed message.
func (r *Released) ID() string {
	if r.Envelope.ID != "" {
		return r.Envelope.ID
	}
	return r.Ticket.String()
}

// ListDelayed returns some of a virtual host's tickets after one, and the ticket to carry on from, which is zero at the end.
func (s *State) ListDelayed(caller Caller, after Ticket) (page []Ticket, next Ticket, err error) {
	id, err := s.identify(caller, vhostUsers)
	if err != nil {
		return nil, next, err
	}
	after.Ref.Offset++
	var seen, bytes int
	for d := range s.delayed.from(newDelayed(after, 0, false)) {
		if seen++; len(page) == PageSize || seen > maxScan || bytes >= maxScanBytes {
			return page, next, nil
		}
		if next = d.ticket(); d.vhost == id.vhost.id {
			page, bytes = append(page, next), bytes+int(next.Ref.Size)
		}
	}
	return page, Ticket{}, nil
}

// Visible returns those of some delayed messages that the caller may see and change.
func (s *State) Visible(caller Caller, messages []Released) (visible []Released, err error) {
	id, err := s.identify(caller, vhostUsers)
	for i := 0; i < len(messages) && err == nil; i++ {
		if id.user.mayHandle(id.vhost, &messages[i].Envelope) {
			visible = append(visible, messages[i])
		}
	}
	return visible, err
}

// FindDelayed returns the tickets of the messages with these ids, and perhaps of others whose ids have the same hash.
func (s *State) FindDelayed(caller Caller, ids []string) (found []Ticket, err error) {
	id, err := s.identify(caller, vhostUsers)
	if err = cmp.Or(err, checkCount("number of ids", len(ids), PageSize)); err != nil {
		return nil, err
	}
	for _, name := range ids {
		hash := hashText(name)
		for named := range s.namedDelayed.from(namedDelayed{id: hash}) {
			if named.id != hash {
				break
			} else if named.vhost == id.vhost.id {
				found = append(found, named.ticket())
			}
		}
		if ticket, ok := ParseTicket(name); ok {
			if d, ok := s.delayed.get(newDelayed(ticket, 0, false)); ok && d.vhost == id.vhost.id {
				found = append(found, d.ticket())
			}
		}
	}
	return found, nil
}

// Reschedule gives delayed messages a new time, or cancels them. It answers with the Count of those that were still delayed.
type Reschedule struct {
	Messages []Released
	Cancel   bool
	To       Schedule // With no delay or time, they are due now.
}

// Validate implements Command. The schedule is checked with the messages.
func (cmd *Reschedule) Validate() error {
	return checkCount("number of messages", len(cmd.Messages), MaxBatchMessages)
}

func (cmd *Reschedule) code(c *wire.Coder) {
	wire.List(c, &cmd.Messages, codeReleased)
	wire.Bool(c, &cmd.Cancel)
	cmd.To.code(c)
}

func (cmd *Reschedule) apply(c *call) error {
	for i := range cmd.Messages {
		if m := &cmd.Messages[i]; !c.user.mayHandle(c.vhost, &m.Envelope) {
			return Refuse(Forbidden, "changing scheduled message %q takes the permissions to publish and to read it; "+
				"an administrator can give them with `ferry user grant`", m.ID())
		}
	}
	for i := range cmd.Messages {
		m := &cmd.Messages[i]
		d, found := c.findDelayed(m.Ticket, &m.Envelope)
		if !found || d.vhost != c.vhost.id {
			continue
		}
		c.undelay(d, m.Envelope.ID)
		if c.Count++; cmd.Cancel {
			c.vhost.discarded[discardCancelled]++
		} else {
			c.delay(c.vhost, Ticket{cmp.Or(c.due(cmd.To), c.now), d.ticket().Ref}, m.Envelope.ID, d.mayDrop())
		}
	}
	return nil
}

// findDelayed finds a message that has an id even if it has been rescheduled since its ticket was read.
func (s *State) findDelayed(t Ticket, e *message.Envelope) (delayed, bool) {
	like := newDelayed(t, 0, false)
	if named, found := s.namedDelayed.get(namedDelayed{hashText(e.ID), like}); found {
		return named.delayed, true
	}
	return s.delayed.get(like)
}
