package fsm

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/wire"
)

// Get lends the caller messages that are ready. They return to the queue unless they are settled in time,
// through any node. It answers with Consumer, Deliveries, and the Count of messages that are still ready.
type Get struct {
	Queue string
	Limit uint32        // Zero for one.
	Lease time.Duration // Zero for DefaultLease.
}

// Validate implements Command.
func (cmd *Get) Validate() error {
	return cmp.Or(
		checkName("queue name", cmd.Queue),
		checkCount("number of messages to get", int(cmd.Limit), maxGetCount),
		checkDuration("lease", cmd.Lease, maxLease))
}

func (cmd *Get) code(c *wire.Coder) {
	wire.String(c, &cmd.Queue)
	wire.Uint(c, &cmd.Limit)
	wire.Int(c, &cmd.Lease)
}

func (cmd *Get) apply(c *call) error {
	q, err := c.useQueue(cmd.Queue, read)
	if err != nil || q.ready.len() == 0 {
		return err
	}
	lease := &consumer{id: ConsumerID(c.newID()), queue: q, user: c.user, expires: c.latest.add(cmp.Or(cmd.Lease, DefaultLease))}
	c.addConsumer(lease)
	for bytes := 0; bytes < maxGetBytes && q.ready.len() > 0 && len(c.Deliveries) < int(max(cmd.Limit, 1)); {
		delivery := lease.takeNext()
		c.Deliveries = append(c.Deliveries, delivery)
		bytes += int(delivery.Ref.Size)
	}
	c.Consumer, c.Count = lease.id, q.ready.len()
	return nil
}

func (c *consumer) timer() timer { return timer{c.expires, uint64(c.id), c} }

func (c *consumer) fire(s *State) { s.removeConsumer(c, nil) }
