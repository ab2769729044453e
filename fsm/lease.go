package fsm

import (
	"cmp"
	"errors"
	"time"

	"github.com/ferrymq/ferry/wire"
)

// Get lends the caller messages that are ready. They return to the queue unless they are settled in time,
// through any node. It answers with Consumer, Deliveries, and the Count of messages that are still ready.
type Get struct {
	Queue string
	Limit uint32        // Zero for one.
	Lease time.Duration // Zero for DefaultLease.
	Hold  bool          // In place of a lease: the caller's connection holds them for as long as it lasts.
	Share ShareID       // With Hold, the share that they count towards.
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
	wire.Bool(c, &cmd.Hold)
	wire.Uint(c, &cmd.Share)
}

func (cmd *Get) apply(c *call) error {
	q, err := c.useQueue(cmd.Queue, read)
	if err != nil {
		return err
	}
	if q.dialect.Flavor != Classic && (q.monopolised || q.hasSingleActiveConsumer()) {
		return Refuse(InUse, "queue %q delivers to one consumer only, so it lends nothing; subscribe to it, or peek", q.name)
	}
	lease := &consumer{queue: q, user: c.user}
	if cmd.Hold {
		if err := c.needLocalConnection(); err != nil {
			return err
		}
		lease.connection = c.connection
	}
	c.noteUse(q)
	for bytes := 0; bytes < maxGetBytes && len(c.Deliveries) < int(max(cmd.Limit, 1)); {
		it, found := c.takeFront(q)
		if !found {
			break
		}
		if lease.id == 0 {
			if lease.id = ConsumerID(c.newID()); cmd.Hold {
				lease.share = c.connection.openShare(cmd.Share)
			}
			if c.addConsumer(lease); !cmd.Hold {
				c.lend(lease, cmp.Or(cmd.Lease, DefaultLease))
			}
		} else if it.isSuspect() {
			q.waiting.putBack(&it)
			break
		}
		c.Deliveries = append(c.Deliveries, c.hand(lease, &it))
		if bytes += int(it.ref.Size); it.isSuspect() {
			break
		}
	}
	c.Consumer, c.Count, c.Flavor = lease.id, q.waiting.ready(), q.dialect.Flavor
	return nil
}

func (c *call) lend(lease *consumer, d time.Duration) {
	lease.lender, lease.term = c.session.id, c.term
	c.setTimer(&lease.wakeAt, c.latest.add(d), uint64(lease.id), lease)
}

var errLeaseRanOut = errors.New("the lease has run out")

// endLease blames the borrower only if the node that lent the messages, and the leader, have lasted.
func (s *State) endLease(lease *consumer) {
	if lender := s.sessions[lease.lender.Node]; lender != nil && lender.id == lease.lender && lender.open && lease.term == s.term {
		s.removeConsumer(lease, errLeaseRanOut)
	} else {
		s.removeConsumer(lease, ErrSessionEnded)
	}
}
