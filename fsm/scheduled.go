package fsm

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/wire"
)

// This file lets users find and change delayed messages. Their ids and routes are on disk,
// so a query gives tickets, the node reads the messages, and a command brings their envelopes.

// named returns the row that finds a delayed message by a hash of its id. Others may have the same hash.
func (t Ticket) named(id string) row {
	hash := hashText(id)
	return row{int64(uint32(hash ^ hash>>32)), int64(t.Ref.Index), int64(t.Ref.Offset), int64(t.Due)}
}

func (all *delayedMessages) get(t Ticket) (delayed, bool) {
	r, found := all.byDue.get(delayed{Ticket: t}.row())
	return delayedAt(r), found
}

func (all *delayedMessages) getNamed(named row) (delayed, bool) {
	named.key = named.value
	return all.get(delayedAt(named).Ticket)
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
	var bytes int
	for r := range id.vhost.delayed.byDue.from(delayed{Ticket: after}.row()) {
		if len(page) == PageSize || bytes >= maxScanBytes {
			return page, next, nil
		}
		next = delayedAt(r).Ticket
		page, bytes = append(page, next), bytes+int(next.Ref.Size)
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
	all := &id.vhost.delayed
	for _, name := range ids {
		start := Ticket{}.named(name)
		for named := range all.byID.from(start) {
			if named.key != start.key {
				break
			} else if d, ok := all.getNamed(named); ok {
				found = append(found, d.Ticket)
			}
		}
		if ticket, ok := ParseTicket(name); ok {
			if d, ok := all.get(ticket); ok {
				found = append(found, d.Ticket)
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
		d, found := c.vhost.delayed.find(m.Ticket, m.Envelope.ID)
		if !found {
			continue
		}
		c.undelay(c.vhost, d, m.Envelope.ID)
		if c.Count++; cmd.Cancel {
			c.vhost.discarded[discardCancelled]++
		} else {
			c.delay(c.vhost, Ticket{cmp.Or(c.due(cmd.To), c.now), d.Ref}, m.Envelope.ID, d.mayDrop)
		}
	}
	return nil
}

// find finds a message that has an id even if it has been rescheduled since its ticket was read.
func (all *delayedMessages) find(t Ticket, id string) (delayed, bool) {
	if named, found := all.byID.get(t.named(id)); found {
		return all.getNamed(named)
	}
	return all.get(t)
}
