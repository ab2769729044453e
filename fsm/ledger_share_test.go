package fsm

import "slices"

// This file has the ledger's account of what holds a subscriber back beside its prefetch: its credit and its share.

// A shareName is zero for no share.
type shareName struct {
	connection ConnectionID
	id         ShareID
}

func (l *ledger) noteSubscribe(caller Caller, cmd *Subscribe, id ConsumerID) {
	h := l.holders[id]
	if h.granted = cmd.Credit; cmd.Share != 0 {
		h.sharing = shareName{caller.Connection, cmd.Share}
	}
}

func (l *ledger) isShareFull(name shareName) bool {
	limit, held := l.shareLimits[name], 0
	if name.id == 0 || limit == 0 {
		return false
	}
	for _, h := range l.holders {
		if h.sharing == name {
			held += len(l.heldBy(h.consumer))
		}
	}
	return held >= int(limit)
}

// hasOwnRoom leaves the share out.
func (l *ledger) hasOwnRoom(h *holderRecord) bool {
	held := l.heldBy(h.consumer)
	return len(held) < int(h.prefetch) && (h.granted == 0 || h.lastTag < h.granted) &&
		!slices.ContainsFunc(held, func(r *record) bool { return r.isSuspect() && r.until.add(maxProbation) > l.state.now })
}

// starved returns the subscribers that only their share keeps from a message.
func (l *ledger) starved() (found []*holderRecord) {
	for _, h := range inOrder(l.holders) {
		q := h.queue
		if l.isShareFull(h.sharing) && l.hasOwnRoom(h) && !q.paused && !q.hasSingleActiveConsumer() &&
			slices.ContainsFunc(l.those(q.id, isWaiting), func(r *record) bool { return r.next }) {
			found = append(found, h)
		}
	}
	return found
}

// checkFairness lets a share's new room pass a starved subscriber by only for a queue with one that has waited as long.
// It comes before the entry's deliveries are noted.
func (l *ledger) checkFairness(starved []*holderRecord, deliveries []Delivery) {
	for _, h := range starved {
		var servedBefore, servedAfter bool
		for _, d := range deliveries {
			to := l.holders[d.Consumer]
			if to.sharing != h.sharing {
				continue
			}
			if slices.ContainsFunc(inOrder(l.holders), func(o *holderRecord) bool {
				return o.sharing == h.sharing && o.queue == to.queue && o.servedIn <= h.servedIn
			}) {
				servedBefore = true
			} else {
				servedAfter = true
			}
		}
		l.reachIf(servedBefore, shareReopened)
		if servedAfter && !servedBefore && slices.Contains(l.starvedStill(), h) {
			l.fail("consumer %d has waited longest for its share, and another queue has taken the room", h.id)
		}
	}
}

// starvedStill returns the subscribers whose queues, by the census, still have a message that was next.
func (l *ledger) starvedStill() []*holderRecord {
	return slices.DeleteFunc(inOrder(l.holders), func(h *holderRecord) bool {
		return !l.hasOwnRoom(h) || h.queue.paused || h.queue.hasSingleActiveConsumer() ||
			!slices.ContainsFunc(l.those(h.queue.id, isWaiting), func(r *record) bool { return r.next && l.census[r.copyID].standing == isWaiting })
	})
}
