package fsm

import (
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// ParkLost parks messages of which no node has a sound copy, and that the leader would have to read to send on.
// Each would otherwise hold up all that are behind it. It acts only on those that are next in turn.
type ParkLost struct {
	alwaysValid
	Refs []message.Ref
}

func (cmd *ParkLost) code(c *wire.Coder) { wire.List(c, &cmd.Refs, codeRef) }

func (cmd *ParkLost) apply(c *call) error {
	flowing, undelayed := inOrder(c.flowing), map[*vhost]map[Ticket]bool{}
	for _, ref := range cmd.Refs {
		if first, ok := c.firstDelayed.first(); ok && first.Ref == ref && first.Due <= c.now {
			c.undelay(first.vhost, first.delayed, "")
			tickets := undelayed[first.vhost]
			put(&tickets, Ticket{first.Due, message.Ref{Index: ref.Index, Offset: ref.Offset}}, true)
			undelayed[first.vhost] = tickets
			c.park(first.vhost, nil, item{ref: ref, cause: message.Damaged})
		}
		for _, d := range flowing {
			if d.backlog.len > 0 && d.backlog.head.ref == ref {
				it := c.takeDeadLetter(d)
				it.cause = message.Damaged
				c.park(d.vhost, &queue{id: d.source, name: d.queueName}, it)
			}
		}
	}
	for v, tickets := range undelayed {
		v.delayed.forgetIDs(tickets)
	}
	return nil
}

// forgetIDs searches the whole index, since these messages' ids cannot be read. The tickets have no sizes.
func (all *delayedMessages) forgetIDs(tickets map[Ticket]bool) {
	var found []row
	for named := range all.byID.all() {
		if tickets[Ticket{Time(named.value), message.Ref{Index: uint64(named.index), Offset: uint32(named.offset)}}] {
			found = append(found, named)
		}
	}
	for _, named := range found {
		all.byID.remove(named)
	}
}

// QueuesWith finds the first few queues and streams that had any of some messages. It visits every message,
// and returns a quick look-up of those that a state still has.
func (snap *Snapshot) QueuesWith(refs map[message.Ref]bool) func(*State) []QueueSize {
	var ids []uint64
	for q := range snap.queues.all() {
		has := false
		if q.visitRefs(func(ref message.Ref) { has = has || refs[ref] }); has && len(ids) < lostQueuesNamed {
			ids = append(ids, q.id)
		}
	}
	return func(s *State) (found []QueueSize) {
		for _, id := range ids {
			if q := s.queues[id]; q != nil {
				found = append(found, QueueSize{q.vhost.name, q.name, q.stored})
			}
		}
		return found
	}
}

const lostQueuesNamed = 20
