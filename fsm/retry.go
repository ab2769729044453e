package fsm

import (
	"cmp"
	"errors"
	"math"
	"time"

	"github.com/ferrymq/ferry/message"
)

// This file says what becomes of a delivery that was not handled.

// backOff returns how long a message waits after its next failure.
func (q *queue) backOff(it *item) time.Duration {
	first, _ := q.rules.duration(RetryDelay)
	first = cmp.Or(first, defaultRetryDelay)
	longest, _ := q.rules.duration(RetryMaxDelay)
	longest = cmp.Or(longest, max(defaultRetryMaxDelay, first))
	if first > longest>>it.failures {
		return longest
	}
	return first << it.failures
}

// requeueDelay is backOff for a queue that asks for it, and otherwise nothing.
func (q *queue) requeueDelay(it *item) time.Duration {
	if q.rules.has(RetryDelay) {
		return q.backOff(it)
	}
	return 0
}

// fail counts a failure against a message, which then returns after a wait, or is given up.
func (s *State) fail(q *queue, it *item, wait time.Duration) {
	it.failures++
	if limit, set := q.rules.number(DeliveryLimit); set && uint64(it.failures) > limit {
		it.redeliveries++
		q.waiting.finish(it.key)
		s.giveUp(q, *it, message.PastDeliveryLimit)
		return
	}
	if wait > 0 {
		it.retryAt = s.latest.add(wait)
	}
	q.redeliver(it)
}

// redeliver gives a message its place again, marked.
func (q *queue) redeliver(it *item) {
	it.redeliveries++
	q.waiting.putBack(it)
}

// isSuspect reports whether so many consumers have ended with the message that it may be what ends them.
func (it *item) isSuspect() bool { return it.crashes >= crashesOfSuspect }

// An ending says how far a consumer's end is the doing of its messages.
type ending uint8

const (
	blameless ending = iota // The broker ended it, or lost it.
	orderly                 // It closed without settling them.
	crash
)

func endingOf(reason error) ending {
	switch {
	case errors.Is(reason, errUnsubscribed), errors.Is(reason, errConnectionClosed), errors.Is(reason, errLeaseRanOut):
		return crash
	case errors.Is(reason, errLeft), errors.Is(reason, ErrForfeited):
		return orderly
	}
	return blameless
}

// takeBack returns what an ended consumer held. A crash counts against all of it, unless one message stands out.
// Only such a one can go past the delivery limit, so a poison message takes no other with it.
func (s *State) takeBack(q *queue, held []heldItem, ending ending) {
	var suspects int
	for i := range held {
		if held[i].isSuspect() {
			suspects++
		}
	}
	limit, limited := q.rules.number(DeliveryLimit)
	var crashes uint8
	if ending == crash && (limited || q.dialect.Flavor != Classic) { // A classic queue's consumers may keep messages for hours.
		crashes = 1
	}
	for i := range held {
		switch it := &held[i].item; {
		case ending == blameless || suspects == 1 && !it.isSuspect():
			q.redeliver(it)
		case suspects == 1 && q.hasSingleActiveConsumer(): // Such a queue is chosen for its order, which lost connections must not upset.
			s.fail(q, it, q.requeueDelay(it))
		case suspects == 1: // It waits, so that the others are handled between its crashes.
			s.fail(q, it, q.backOff(it))
		case len(held) == 1:
			it.crashes += crashes
			s.fail(q, it, q.requeueDelay(it))
		default:
			it.failures++
			if it.crashes = min(it.crashes, math.MaxUint8-1) + crashes; limited && uint64(it.failures) >= limit {
				it.crashes = max(it.crashes, crashesOfSuspect) // Its last chance is one by itself.
			}
			q.redeliver(it)
		}
	}
}
