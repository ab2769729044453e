package fsm

import (
	"cmp"

	"github.com/ferrymq/ferry/wire"
)

// MoveIn puts messages from another broker into one queue, whatever their exchanges and keys would say.
// All enter or none, and none pushes out another.
type MoveIn struct {
	Queue    string
	Messages []Carried
}

// Validate implements Command. Each message is checked before it is encoded.
func (cmd *MoveIn) Validate() error {
	return cmp.Or(checkName("queue name", cmd.Queue), checkCount("number of messages in the commit", len(cmd.Messages), MaxBatchMessages))
}

func (cmd *MoveIn) code(c *wire.Coder) {
	wire.String(c, &cmd.Queue)
	wire.List(c, &cmd.Messages, func(c *wire.Coder, m *Carried) { m.code(c) })
}

func (cmd *MoveIn) apply(c *call) error {
	q, err := c.useQueue(cmd.Queue, write)
	if err != nil {
		return err
	}
	arrivals := make([]arrival, len(cmd.Messages))
	var more load
	for i := range arrivals {
		if arrivals[i] = c.arrivalOf(&cmd.Messages[i]); arrivals[i].ref.Size == 0 {
			return errRefusedAtDoor
		}
		more = more.plus(arrivals[i].BodySize)
	}
	if q.exceeds(more) {
		return errFull("nothing of the commit was stored", q)
	}
	c.Routine = q.tally.counts.totals().Published > 0 // One line for a queue is enough.
	for i := range arrivals {
		c.offer([]*queue{q}, &arrivals[i], confirmed)
	}
	return nil
}
