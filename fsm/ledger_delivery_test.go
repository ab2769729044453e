package fsm

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/message"
)

// This file has the ledger's account of how messages leave queues, and come back.

// A holderRecord outlasts its consumer by an entry.
type holderRecord struct {
	*consumer
	extendedAt Time

	sharing          shareName
	granted, lastTag Tag
	servedIn         int // The entry of its last delivery.

	deadline Time // Of a lease, with who lent it.
	lentBy   SessionID
	lentIn   uint64
}

func (l *ledger) heldBy(c *consumer) []*record {
	return slices.DeleteFunc(l.those(c.queue.id, isHeld), func(r *record) bool { return r.holder != c.id })
}

// delivery returns what a consumer holds under a tag, or nil.
func (l *ledger) delivery(holder ConsumerID, tag Tag) *record {
	for _, r := range l.records {
		if r.standing == isHeld && r.holder == holder && r.tag == tag {
			return r
		}
	}
	return nil
}

func (l *ledger) noteExtension(node NodeID, id ConsumerID, lease time.Duration) {
	if h := l.holders[id]; h != nil {
		h.extendedAt, h.deadline = l.state.now, l.state.latest.add(cmp.Or(lease, DefaultLease))
		h.lentBy, h.lentIn = l.sender(node).id, l.term
	}
}

func (l *ledger) noteStop(cmd *StopConsumer) {
	h := l.holders[cmd.Consumer]
	holding := len(l.heldBy(h.consumer)) > 0
	if holding && l.state.consumers[h.id] == nil && !h.queue.deleted || cmd.Leave && h.subscribed {
		l.fail("consumer %d has lost its deliveries by stopping, or has not left", h.id)
	}
	l.reachIf(cmd.Leave && holding && h.connection != nil, leftHolding)
}

// noteSettle lets the first of these lists that has a tag decide.
func (l *ledger) noteSettle(cmd *Settle) {
	if h := l.holders[cmd.Consumer]; h != nil && h.granted != 0 {
		h.granted = max(h.granted, cmd.Credit)
	}
	for _, tags := range []*[]Tag{&cmd.Ack, &cmd.Requeue, &cmd.Retry, &cmd.Reject, &cmd.Release} {
		for _, tag := range *tags {
			r := l.delivery(cmd.Consumer, tag)
			if r == nil {
				continue
			}
			switch q := l.queues[r.queue]; tags {
			case &cmd.Ack:
				r.standing = ""
			case &cmd.Requeue:
				r.crashes = 0
				l.noteFailure(q, r, backOffOf(q, r, q.rules.has(RetryDelay)))
			case &cmd.Retry:
				r.crashes = 0
				l.noteFailure(q, r, cmp.Or(cmd.RetryAfter, backOffOf(q, r, true)))
			case &cmd.Reject:
				l.giveUp(q, r, message.Rejected)
			default:
				r.deliveries--
				q.takeBack(r)
			}
		}
	}
}

func (q *queueRecord) takeBack(r *record) { r.standing, r.holder, q.overfilled = isWaiting, 0, true }

func backOffOf(q *queueRecord, r *record, waits bool) time.Duration {
	if !waits {
		return 0
	}
	wait := cmp.Or(time.Duration(q.rules.value(RetryDelay).Number), 100*time.Millisecond)
	longest := cmp.Or(time.Duration(q.rules.value(RetryMaxDelay).Number), max(wait, 30*time.Second))
	for range r.failures {
		wait = min(2*wait, longest)
	}
	return min(wait, longest)
}

func (l *ledger) noteFailure(q *queueRecord, r *record, wait time.Duration) {
	r.failures++
	if limit, set := q.rules.number(DeliveryLimit); set && uint64(r.failures) > limit {
		l.giveUp(q, r, message.PastDeliveryLimit)
	} else if q.takeBack(r); wait > 0 {
		r.retryAt = l.state.latest.add(wait)
	}
}

func (r *record) isSuspect() bool { return r.crashes >= crashesOfSuspect }

func (l *ledger) noteEndedConsumers(stops []ConsumerStop) {
	for _, h := range inOrder(l.holders) {
		q, held := l.queues[h.queue.id], l.heldBy(h.consumer)
		q.used = l.state.now
		if slices.ContainsFunc(stops, func(stop ConsumerStop) bool { return stop.Consumer == h.id && CodeOf(stop.Err) == TimedOut }) {
			timeout, set := q.rules.duration(ConsumerTimeout)
			if !set || !slices.ContainsFunc(held, func(r *record) bool { return max(r.since, h.extendedAt).add(timeout) <= l.state.now }) {
				l.fail("consumer %d has timed out early", h.id)
			}
			l.reach(timedOut)
		}
		if l.state.consumers[h.id] != nil {
			if h.connection == nil && h.wakeAt != h.deadline {
				l.fail("lease %d ends at %d, want %d", h.id, h.wakeAt, h.deadline)
			}
			continue
		}
		if delete(l.holders, h.id); l.hasCrashed(h) {
			l.noteCrash(q, held)
			continue
		}
		for _, r := range held {
			q.takeBack(r)
			_, replaced := l.cmd.(*Connect)
			l.reachIf(q.rules.has(DeliveryLimit) && replaced, replacedWithoutBlame)
			l.reachIf(q.rules.has(DeliveryLimit) && h.connection != nil && !h.connection.session.open, nodeLostWithoutBlame)
		}
	}
}

// hasCrashed reports whether a consumer has ended by its own doing.
func (l *ledger) hasCrashed(h *holderRecord) bool {
	switch cmd := l.cmd.(type) {
	case *Unsubscribe:
		return cmd.Consumer == h.id
	case *Publish:
		return h.sharing.id != 0 && slices.Contains(cmd.Stakes, h.sharing.id)
	case *Disconnect:
		return h.connection != nil && cmd.Connection == h.connection.id
	case *Barrier:
		lender := l.state.Session(h.lentBy.Node)
		return h.connection == nil && h.deadline <= l.state.now && lender.ID == h.lentBy && lender.Open && h.lentIn == l.term
	}
	return false
}

// noteCrash gives up no message unless it alone is to blame.
func (l *ledger) noteCrash(q *queueRecord, held []*record) {
	suspects := slices.DeleteFunc(slices.Clone(held), func(r *record) bool { return !r.isSuspect() })
	limit, limited := q.rules.number(DeliveryLimit)
	singleActive, _ := q.rules.number(SingleActiveConsumer)
	crashes := 1
	_, forfeited := l.cmd.(*Publish)
	if cmd, _ := l.cmd.(*Unsubscribe); forfeited || cmd != nil && cmd.Orderly {
		crashes = 0
		l.reachIf(len(held) > 0, leftInOrder)
	} else if q.dialect.Flavor == Classic && !limited {
		crashes = 0
		l.reachIf(len(held) > 0, classicCrashForgiven)
	}
	for _, r := range held {
		switch {
		case len(suspects) == 1 && r == suspects[0]:
			l.noteFailure(q, r, backOffOf(q, r, q.rules.has(RetryDelay) || singleActive == 0))
			l.reach(suspectBlamed)
		case len(suspects) == 1:
			q.takeBack(r)
		case len(held) == 1:
			r.crashes += crashes
			l.noteFailure(q, r, backOffOf(q, r, q.rules.has(RetryDelay)))
		default:
			q.takeBack(r)
			if r.failures, r.crashes = r.failures+1, r.crashes+crashes; limited && uint64(r.failures) >= limit {
				r.crashes = max(r.crashes, crashesOfSuspect)
			}
		}
	}
}

// noteDispatch asks for a reason for each thing that a queue has done unasked.
func (l *ledger) noteDispatch(q *queueRecord, deliveries []Delivery) {
	for _, r := range l.those(q.id, isKept) { // Streams have a model of their own, which says when.
		if _, kept := l.census[r.copyID]; !kept && (q.rules.has(MaxAge) || q.rules.has(MaxLengthBytes)) {
			l.discard(r, discardRetention)
		}
	}
	deliveries = slices.DeleteFunc(deliveries, func(d Delivery) bool { return l.holders[d.Consumer].queue != q.queue })
	if !l.deliversMidway(q) {
		l.markNext(q)
	}
	dropped := l.noteLosses(q)
	var freed []*record // Deliveries that a loss may have led to.
	for _, d := range deliveries {
		if r := l.noteDelivery(q, d); r.OrderKey != "" {
			freed = append(freed, r)
		}
	}
	waiting := l.those(q.id, isWaiting)
	for _, r := range waiting {
		if r.retryAt <= l.state.now {
			r.retryAt = 0
		}
	}
	l.markNext(q)
	if (q.overflow() == DropHead || q.admitted && !q.overfilled) && !fits(q.queue, loadOf(waiting)) {
		l.fail("queue %q has %+v, which is past its limit", q.name, loadOf(waiting))
	}
	if len(dropped) > 0 && !q.unsure {
		largest := slices.MaxFunc(dropped, func(a, b *record) int { return cmp.Compare(a.BodySize, b.BodySize) })
		if fits(q.queue, loadOf(slices.Concat(waiting, freed)).plus(largest.BodySize)) {
			l.fail("queue %q has dropped a message for which it has room", q.name)
		}
	}
}

// deliversMidway reports whether the queue may have made room by delivering before the command was over.
func (l *ledger) deliversMidway(q *queueRecord) bool {
	switch l.cmd.(type) {
	case *Publish, *ForwardDeadLetters:
		return q.overflow() != DropHead
	case *RetryParked, *Redrive:
		return q.rules.has(MaxLength) || q.rules.has(MaxLengthBytes)
	}
	return false
}

func (l *ledger) markNext(q *queueRecord) {
	taken := map[string]bool{}
	for _, r := range l.those(q.id, isWaiting, isHeld) {
		r.next = r.standing == isWaiting && r.retryAt == 0 && !taken[r.OrderKey]
		taken[r.OrderKey] = r.OrderKey != ""
	}
}

func (l *ledger) expiryOf(q *queueRecord, r *record) Time {
	return expiryUnder(q.rules, r.arrived, r.expires, l.state.now)
}

// noteLosses accounts for the waiting messages that have gone, and returns those that had not expired.
func (l *ledger) noteLosses(q *queueRecord) (dropped []*record) {
	drops := q.overflow() == DropHead && (q.rules.has(MaxLength) || q.rules.has(MaxLengthBytes))
	behind := false // An earlier message still waits.
	for _, r := range l.those(q.id, isWaiting) {
		got, found := l.census[r.copyID]
		expiry := l.expiryOf(q, r)
		expired := expiry != 0 && expiry <= l.state.now
		switch {
		case got.standing == isWaiting || got.standing == isHeld:
			behind = behind || got.standing == isWaiting
		case expired && drops && l.clockWentBack: // It may have been hidden behind one that was stamped late.
			if q.unsure = true; found {
				l.giveUp(q, r, got.cause)
			} else {
				r.standing = ""
				l.discardsOf(r.vhost).unsure++
			}
		case expired:
			l.reachIf(behind, expiredMidQueue)
			l.reachIf(r.retryAt > l.state.now, expiredBeforeRetry)
			l.giveUp(q, r, message.Expired)
		case !drops:
			l.fail("message %+v has gone from %q, and expires at %d", r.copyID, q.name, expiry)
		case behind && q.rules.value(MaxPriority).Number == 0:
			l.fail("queue %q has dropped a message that was not at its front", q.name)
		default:
			l.giveUp(q, r, message.Overflowed)
			dropped = append(dropped, r)
		}
	}
	return dropped
}

func (l *ledger) noteDelivery(q *queueRecord, d Delivery) *record {
	all, now := l.those(q.id, isWaiting, isHeld), l.state.now
	at := slices.IndexFunc(all, func(r *record) bool { return r.ref == d.Ref && r.standing == isWaiting })
	if at < 0 {
		l.fail("message %v is delivered, and was not waiting in %q", d.Ref, q.name)
	}
	r := all[at]
	switch expiry := l.expiryOf(q, r); {
	case q.paused:
		l.fail("queue %q delivers while it is paused", q.name)
	case expiry != 0 && expiry < now:
		l.fail("message %v is delivered, and expired at %d", r.ref, expiry)
	case r.retryAt > now:
		l.fail("message %v is delivered, and its retry is due at %d", r.ref, r.retryAt)
	case d.Redeliveries != r.deliveries:
		l.fail("message %v was delivered %d times, and is marked %d", r.ref, r.deliveries, d.Redeliveries)
	}
	rank := func(r *record) int64 { return min(int64(r.Priority), q.rules.value(MaxPriority).Number) }
	for i, other := range all {
		sameKey := r.OrderKey != "" && other.OrderKey == r.OrderKey
		switch {
		case sameKey && (i < at || other.standing == isHeld):
			l.fail("message %v is delivered out of its key's turn", r.ref)
		case other.next && (rank(other) > rank(r) || rank(other) == rank(r) && i < at):
			l.fail("message %v is delivered before %v", r.ref, other.ref)
		}
		l.reachIf(other.next && i < at, priorityOvertook)
		l.reachIf(sameKey && i > at && r.retryAt != 0, retryKeptItsKey)
		l.reachIf(other.standing == isWaiting && !other.next && other.retryAt == 0 && i < at, stuckKeyPassed)
	}
	l.checkReceiver(q, l.holders[d.Consumer].consumer, r)
	l.reachIf(r.retryAt != 0 && r.failures > 2, backedOff)
	r.standing, r.holder, r.tag, r.since, r.until = isHeld, d.Consumer, d.Tag, now, l.state.latest
	r.deliveries, r.retryAt, r.next = r.deliveries+1, 0, false
	h := l.holders[d.Consumer]
	h.lastTag, h.servedIn = d.Tag, len(l.log)
	l.reachIf(d.Tag == h.granted, creditSpent)
	l.reachIf(l.isShareFull(h.sharing), shareFilled)
	return r
}

// hasRoom reports whether a subscriber is within its prefetch, its credit and its share, and not alone with a suspect.
func (l *ledger) hasRoom(c *consumer) bool {
	h := l.holders[c.id]
	return l.hasOwnRoom(h) && !l.isShareFull(h.sharing)
}

// mustWaitForOthers says whether a single active consumer must. On RabbitMQ's types of queue, only subscribers hold it up.
func (l *ledger) mustWaitForOthers(q *queueRecord, c *consumer) bool {
	if q.dialect.Flavor == Native {
		return len(l.heldBy(c)) < len(l.those(q.id, isHeld))
	}
	return slices.ContainsFunc(inOrder(q.holders), func(other *consumer) bool { return other != c && other.subscribed && len(l.heldBy(other)) > 0 })
}

func (l *ledger) checkReceiver(q *queueRecord, c *consumer, r *record) {
	held, single := l.heldBy(c), q.hasSingleActiveConsumer()
	_, got := l.cmd.(*Get)
	got = got && !c.subscribed
	jumps := got && q.dialect.Flavor == Classic // As in RabbitMQ, a get passes an exclusive or single active consumer.
	switch {
	case single && !jumps && (c != activeOf(q.queue) || l.mustWaitForOthers(q, c)):
		l.fail("consumer %d is not the one active consumer of %q", c.id, q.name)
	case !got && !l.hasRoom(c):
		l.fail("consumer %d is full, stopped or has a suspect, and gets another message", c.id)
	case got && len(held) > 0 && (r.isSuspect() || held[0].isSuspect()):
		l.fail("lease %d has a suspect among other messages", c.id)
	}
	for _, other := range q.holders {
		if other != c && other.exclusive && other.subscribed && !jumps {
			l.fail("consumer %d gets a message while %d is exclusive", c.id, other.id)
		}
		if other != c && !got && l.hasRoom(other) && !other.share.isFull() { // Another queue may have filled its share.
			if other.priority > c.priority && !l.deliversMidway(q) {
				l.fail("consumer %d gets a message while %d has room and a higher priority", c.id, other.id)
			}
			l.reachIf(single, consumerStoodBy)
			l.reachIf(!single && other.priority < c.priority, consumerOutranked)
		}
	}
	l.reachIf(r.isSuspect(), suspectDelivered)
	l.reachIf(c.exclusive, exclusiveServed)
}
