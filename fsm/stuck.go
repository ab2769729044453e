package fsm

import (
	"fmt"
	"time"
)

// This file says why a queue does not drain. It is worked out when someone asks, and decides nothing.

// A StuckReason is the first of these that holds for a queue or a stream.
type StuckReason uint8

// The reasons.
const (
	NotStuck StuckReason = iota
	StuckFull
	StuckPaused
	StuckDeadLetters
	StuckNoConsumers
	StuckPrefetchFull
	StuckRetrying
	StuckOrderKey
	StuckGrowing
	StuckParked
	StuckIdleGroup
	StuckReasons // How many there are.
)

var stuckReasonNames = [StuckReasons]string{
	"", "full", "paused", "dead_letters_blocked", "no_consumers", "prefetch_full", "retrying", "order_key", "growing", "parked", "idle_group",
}

func (r StuckReason) String() string { return stuckReasonNames[r] }

const (
	// stuckAfter lets a burst pass, and consumers restart or poll.
	stuckAfter = 10 * time.Second
	// stalledAfter is longer, since consumers may be at work.
	stalledAfter = 30 * time.Second
	// growthMargin keeps a queue that holds its level from passing for one that grows.
	growthMargin = 1.1
)

// Stuck says why a queue is. It is zero for one that is not.
type Stuck struct {
	Reason StuckReason
	Words  string
}

// firstArrivals returns when the oldest deliverable message arrived, and the oldest that is aside. Either may be none.
func (w *waiting) firstArrivals() (deliverable, aside Time) {
	for _, l := range w.lanes {
		if !l.isEmpty() {
			deliverable = sooner(deliverable, l.first().arrived)
		}
	}
	first, _ := w.aside.first()
	return deliverable, first.arrived
}

// oldest returns when the oldest message arrived, or zero. Of each consumer's, only the first that it was given counts.
func (q *queue) oldest() Time {
	oldest := sooner(q.waiting.firstArrivals())
	if q.unacked > 0 {
		for _, holder := range q.holders {
			if holder.held.len() > 0 {
				oldest = sooner(oldest, holder.held.first().arrived)
			}
		}
	}
	if st := q.stream; st != nil {
		for i := range st.partitions {
			oldest = sooner(oldest, st.partitions[i].kept.head.arrived)
		}
	}
	return oldest
}

func (s *State) stuckReason(q *queue, now Time) StuckReason {
	w := &q.waiting
	switch {
	case q.stream != nil && q.idleGroup() != nil:
		return StuckIdleGroup
	case w.len > 0 && q.rejects(load{1, w.bytes / w.len}):
		return StuckFull
	case w.len > 0 && q.paused:
		return StuckPaused
	case q.vhost.blocked[q.id] != nil:
		return StuckDeadLetters
	}
	reason := q.delayReason(now)
	if reason == NotStuck && q.parked() > 0 {
		return StuckParked
	}
	return reason
}

// delayReason says why messages wait in a queue that is free to deliver them.
func (q *queue) delayReason(now Time) StuckReason {
	deliverable, aside := q.waiting.firstArrivals()
	rates := q.tally.rates(now)
	switch {
	case q.waiting.len == 0, q.subscribers == 0 && q.isForDelay(now):
		return NotStuck
	case deliverable != 0 && q.subscribers == 0 && (q.moved == 0 || now.since(q.moved) >= stuckAfter):
		return StuckNoConsumers
	case deliverable != 0 && q.subscribers > 0 && min(now.since(q.moved), now.since(deliverable)) >= stalledAfter:
		return StuckPrefetchFull
	case now.since(deliverable) >= stuckAfter && rates.Published > growthMargin*rates.Acknowledged:
		return StuckGrowing
	case deliverable != 0 || now.since(aside) < stuckAfter:
		return NotStuck
	case q.waiting.retrying > 0:
		return StuckRetrying
	}
	return StuckOrderKey
}

// isForDelay finds a queue whose messages are meant to wait, until they expire and go on to another.
func (q *queue) isForDelay(now Time) bool {
	return q.rules.has(DeadLetterExchange) && q.nextAlarm(now).at != 0
}

// idleGroup returns the first by name of the groups that lag and have no members, or nil.
func (q *queue) idleGroup() (idle *group) {
	for _, g := range q.stream.groups {
		if (idle == nil || g.name < idle.name) && !g.isAttended() && g.totalLag() > 0 {
			idle = g
		}
	}
	return idle
}

func (g *group) isAttended() bool {
	for range g.queue.vhost.rosters[g.name].readers(g.queue.name) {
		return true
	}
	return len(g.members) > 0
}

func (s *State) explain(q *queue, reason StuckReason, now Time) string {
	w := &q.waiting
	switch reason {
	case StuckFull:
		cause := q.delayReason(now)
		if q.paused {
			cause = StuckPaused
		}
		if cause == NotStuck {
			return "full, and refusing new messages"
		}
		return "full, and refusing new messages; " + s.explain(q, cause, now)
	case StuckPaused:
		return "paused"
	case StuckDeadLetters:
		d := q.vhost.blocked[q.id]
		return fmt.Sprintf("%s waiting for room in queue %q", plural(d.backlog.len, "dead letter"), d.blocker.name)
	case StuckNoConsumers:
		return "no consumers"
	case StuckPrefetchFull:
		who := "every consumer's"
		if q.hasSingleActiveConsumer() {
			who = "the active consumer's"
		}
		return fmt.Sprintf("%s prefetch is full, and nothing has been acknowledged for %v", who, now.since(q.moved).Truncate(time.Second))
	case StuckRetrying:
		words := plural(w.retrying, "message") + " waiting to be retried"
		if behind := w.len - w.retrying; behind > 0 {
			words += fmt.Sprintf(", and %d for earlier ones with the same order key", behind)
		}
		return words
	case StuckOrderKey:
		return plural(w.len, "message") + " waiting for earlier ones with the same order key to be acknowledged"
	case StuckGrowing:
		rates := q.tally.rates(now)
		return fmt.Sprintf("growing faster than it drains: %.1f a second arrive, and %.1f are acknowledged", rates.Published, rates.Acknowledged)
	case StuckParked:
		return plural(q.parked(), "message") + " parked, to be retried or discarded"
	case StuckIdleGroup:
		g := q.idleGroup()
		return fmt.Sprintf("group %q has no members, and is %s behind", g.name, plural(g.totalLag(), "message"))
	}
	return ""
}

func plural(n uint64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
