package fsm

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// Redrive moves messages of a Page back to the queues that gave them up, each in one step, so a repeat finds nothing.
// It answers with the Count that it moved, and with Refusals: a NotFound one was passed over, and any other stopped it.
type Redrive struct {
	Shelf
	QueueID uint64
	Moves   []Move // In order.
}

// A Move is a position, and unless the message is parked, the copy that Revive made of it.
type Move struct {
	Position uint64
	Carried
}

// Revive gives a dead letter the address that it had in the queue where it last died, and appends that copy to buf.
// It makes none of any other message.
func Revive(dead message.Encoded, buf []byte) (revived message.Encoded, _ []byte) {
	m, err := dead.Decode()
	if err != nil || len(m.Deaths) == 0 {
		return nil, buf
	}
	m.Exchange, m.Key = m.Deaths[0].Exchange, m.Deaths[0].Key
	start := len(buf)
	buf = m.Append(buf)
	return buf[start:], buf
}

// Validate implements Command.
func (cmd *Redrive) Validate() error {
	return cmp.Or(checkName("queue name", cmd.Queue), checkCount("number of messages to move", len(cmd.Moves), PageSize))
}

func (cmd *Redrive) code(c *wire.Coder) {
	wire.String(c, &cmd.Queue)
	wire.Bool(c, &cmd.Parked)
	wire.Uint(c, &cmd.QueueID)
	wire.List(c, &cmd.Moves, func(c *wire.Coder, m *Move) {
		wire.Uint(c, &m.Position)
		m.code(c)
	})
}

func (cmd *Redrive) apply(c *call) error {
	q, err := c.useQueue(cmd.Queue, read)
	switch {
	case err != nil:
		return err
	case q.id != cmd.QueueID:
		return Refuse(NotFound, "queue %q has been deleted and declared again; start the redrive again", q.name)
	case cmd.Parked:
		return cmd.moveParked(c, q)
	}
	cmd.moveDeadLetters(c, q)
	return nil
}

func (cmd *Redrive) moveParked(c *call, q *queue) error {
	if err := c.need(write, "queue", q.name); err != nil {
		return err
	}
	var retry RetryParked
	for _, move := range cmd.Moves {
		retry.IDs = append(retry.IDs, ParkedID{q.id, move.Position})
	}
	return retry.apply(c)
}

var errNoOrigin = Refuse(NotFound, "the message is not a dead letter of another queue that exists")

// moveDeadLetters pushes nothing out of a full queue, whatever that would do with a publish.
func (cmd *Redrive) moveDeadLetters(c *call, from *queue) {
	var (
		places   []uint64
		targets  []*queue
		arrivals []arrival
		reserved reservation
		allowed  *queue
	)
	for i := range cmd.Moves {
		move := &cmd.Moves[i]
		m := c.arrivalOf(&move.Carried)
		var to *queue
		if deaths := m.Deaths.Decode(); len(deaths) > 0 {
			to = c.vhost.queues[deaths[0].Queue]
		}
		if to == nil || to == from || len(places) > 0 && move.Position <= places[len(places)-1] {
			c.Refusals = append(c.Refusals, Refusal{i, errNoOrigin})
			continue
		}
		var err error
		if to != allowed {
			allowed, err = to, c.need(write, "queue", to.name)
		}
		if err == nil && to.exceeds(reserved.add(to, m.BodySize)) {
			err = errFull("the rest were not moved", to)
		}
		if err != nil {
			c.Refusals = append(c.Refusals, Refusal{i, err})
			break
		}
		places, targets, arrivals = append(places, move.Position), append(targets, to), append(arrivals, m)
	}
	for _, it := range from.waiting.evictAll(places) {
		i, _ := slices.BinarySearch(places, it.place)
		c.storeIn(from, -sizeOf(it.ref))
		c.enqueue(targets[i], c.newItem(&arrivals[i]), &arrivals[i].Envelope)
		c.Count++
	}
	c.touch(from)
}
