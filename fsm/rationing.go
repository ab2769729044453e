package fsm

import "github.com/ferrymq/ferry/wire"

// A delivery takes some fifty times the memory of a waiting message, and holding publishers does nothing to stop consumers
// from taking a backlog. So while consumers hold as many as the smallest node has memory for, deliveries are rationed:
// none gets more than DefaultPrefetch.

// LimitUnacked says how many unsettled deliveries the node has memory for, for as long as its session lasts.
type LimitUnacked struct {
	alwaysValid
	Count uint64 // Zero for any number.
}

func (cmd *LimitUnacked) code(c *wire.Coder) { wire.Uint(c, &cmd.Count) }

func (cmd *LimitUnacked) apply(c *call) error {
	c.session.maxUnacked = cmd.Count
	c.findMaxUnacked()
	return nil
}

func (s *State) findMaxUnacked() {
	s.maxUnacked = 0
	for _, session := range s.sessions {
		if limit := session.maxUnacked; session.open && limit != 0 && (s.maxUnacked == 0 || limit < s.maxUnacked) {
			s.maxUnacked = limit
		}
	}
}

// countUnacked follows any change in what a queue's consumers hold.
func (s *State) countUnacked(q *queue, more int) {
	q.unacked += uint64(more)
	s.unacked += uint64(more)
}

func (c *consumer) hasItsRation() bool { return c.rationed && c.held.len() >= DefaultPrefetch }

// startRationing follows each delivery. It only takes turns away, so its order does not matter.
func (s *State) startRationing() {
	if s.rationing || s.maxUnacked == 0 || s.unacked < s.maxUnacked {
		return
	}
	s.rationing = true
	for _, c := range s.consumers {
		if c.rationed = true; c.hasItsRation() {
			c.queue.turns.update(c)
			s.outdate(c.queue)
		}
	}
}

// endRationing waits for a margin, since each change visits every consumer.
func (s *State) endRationing() {
	if !s.rationing || s.maxUnacked != 0 && s.unacked > s.maxUnacked/4*3 {
		return
	}
	s.rationing = false
	for _, c := range inOrder(s.consumers) {
		wasStopped := c.hasItsRation()
		if c.rationed = false; wasStopped {
			c.queue.turns.update(c)
			s.touch(c.queue)
		}
	}
}

func (a *archive) rationing() {
	if wire.Bool(a.Coder, &a.state.rationing); a.Reading() {
		a.state.findMaxUnacked()
	}
}
