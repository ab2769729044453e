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
	flowing := inOrder(c.flowing)
	for _, ref := range cmd.Refs {
		if first, ok := c.firstDelayed.first(); ok && first.Ref == ref && first.Due <= c.now {
			c.undelay(first.vhost, first.delayed, "") // Its id cannot be read, so that stays in the index, and leads nowhere.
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
	return nil
}
