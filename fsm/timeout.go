package fsm

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/wire"
)

// This file has a subscriber's two clocks: the queue's ConsumerTimeout, and the time alone with a suspect.

// A probation keeps other messages from a subscriber while it has a suspect. It ends by itself,
// since a consumer that settles in batches would otherwise wait for ever.
type probation struct {
	tag  Tag
	ends Time // Zero if there is none.
}

func (s *State) startClocks(c *consumer, it *item, tag Tag) {
	if it.isSuspect() {
		c.probation = probation{tag, s.latest.add(maxProbation)}
		s.wakeBy(c, c.probation.ends)
	}
	if timeout, set := c.queue.rules.duration(ConsumerTimeout); set {
		s.wakeBy(c, s.latest.add(timeout/2))
	}
}

func (s *State) wakeBy(c *consumer, at Time) {
	if at != 0 && (c.wakeAt == 0 || at < c.wakeAt) {
		s.setTimer(&c.wakeAt, at, uint64(c.id), c)
	}
}

func (c *consumer) fire(s *State) {
	s.outdate(c.queue)
	if c.wakeAt = 0; c.connection == nil {
		s.endLease(c)
		return
	}
	if c.probation.ends != 0 && c.probation.ends <= s.now {
		c.probation = probation{}
		c.queue.turns.update(c)
		s.touch(c.queue)
	}
	s.wakeBy(c, sooner(c.probation.ends, s.checkTimeout(c)))
}

// checkTimeout returns when to check again, or zero.
//
// A subscriber is reminded halfway, and has the other half, under one leader, from when its node has passed that on.
// Then it is only stopped: its own node ends it. So no election, and no dead or stalled node, passes for a consumer that hangs.
func (s *State) checkTimeout(c *consumer) Time {
	timeout, set := c.queue.rules.duration(ConsumerTimeout)
	if !set || c.held.len() == 0 {
		return 0
	}
	switch halfway := max(c.held.oldest(), c.extended).add(timeout / 2); {
	case halfway > s.now:
		return halfway
	case c.reminded < halfway || c.term != s.term:
		c.reminded, c.heard, c.term = s.latest, 0, s.term
		s.effects.Reminders = append(s.effects.Reminders, c.id)
	case c.heard == 0:
	case c.heard.add(timeout/2) > s.now:
		return c.heard.add(timeout / 2)
	default:
		s.stopConsumer(c, Refuse(TimedOut, "the consumer held a message of queue %q for over %v, its consumer-timeout, so all that it held goes back; "+
			"settle sooner, extend the lease, or raise the timeout", c.queue.name, timeout))
	}
	return 0
}

// Reminded says that a node has passed a reminder on to its subscriber.
type Reminded struct {
	alwaysValid
	Consumer ConsumerID
}

func (cmd *Reminded) code(c *wire.Coder) { wire.Uint(c, &cmd.Consumer) }

func (cmd *Reminded) apply(c *call) error {
	if told := c.consumers[cmd.Consumer]; told != nil && told.reminded != 0 && told.heard == 0 {
		told.heard = c.latest
		c.outdate(told.queue)
		c.wakeBy(told, c.checkTimeout(told))
	}
	return nil
}

// extend starts a subscriber's timeout again.
func (s *State) extend(c *consumer) {
	c.extended = s.latest
	s.wakeBy(c, s.checkTimeout(c))
}

// Extend lets a consumer keep what it holds: a lease for the time given, and a subscriber for another ConsumerTimeout.
type Extend struct {
	Consumer ConsumerID
	Lease    time.Duration // Zero for DefaultLease.
}

// Validate implements Command.
func (cmd *Extend) Validate() error { return checkDuration("lease", cmd.Lease, maxLease) }

func (cmd *Extend) code(c *wire.Coder) {
	wire.Uint(c, &cmd.Consumer)
	wire.Int(c, &cmd.Lease)
}

func (cmd *Extend) apply(c *call) error {
	holder, err := c.useConsumer(cmd.Consumer)
	switch {
	case err != nil:
	case holder.connection == nil:
		c.lend(holder, cmp.Or(cmd.Lease, DefaultLease))
	default:
		c.extend(holder)
	}
	return err
}
