package fsm

import "github.com/ferrymq/ferry/message"

// expiry returns when a message expires, by its own TTL or the queue's, or zero.
// A TTL of zero gives now: it has not yet passed when the message is first offered, and has come straight afterwards.
func (q *queue) expiry(it *item, now Time) Time {
	switch ttl, set := q.rules.duration(MessageTTL); {
	case !set:
		return it.expires
	case ttl == 0:
		return sooner(it.expires, min(it.arrived, now))
	default:
		return sooner(it.expires, it.arrived.add(ttl))
	}
}

// nextAlarm returns the first time at which a waiting message expires or is retried, or the zero alarm.
// The queue's TTL takes the oldest first, and a backlog expires in order, so only the first of each list is looked at.
func (q *queue) nextAlarm(now Time) alarm {
	w := &q.waiting
	next, _ := w.alarms.first()
	consider := func(it *item) {
		if expiry := (alarm{q.expiry(it, now), it.spot()}); expiry.at != 0 && (next.at == 0 || expiry.before(next)) {
			next = expiry
		}
	}
	considerFirst := func(t *tree[item]) {
		if q.rules.has(MessageTTL) {
			if it, found := t.first(); found {
				consider(&it)
			}
		}
	}
	for _, l := range w.lanes {
		if considerFirst(&l.loose); l.backlog.len > 0 {
			consider(&l.backlog.head)
		}
	}
	considerFirst(&w.aside)
	return next
}

// expire gives up the messages whose time is over and wakes those whose retry is due. It reports whether there were any.
func (s *State) expire(q *queue) (changed bool) {
	for next := q.nextAlarm(s.now); next.at != 0 && next.at <= s.now && s.doChore(); next = q.nextAlarm(s.now) {
		changed = true
		if it, aside := q.waiting.aside.get(item{place: next.place}); aside && it.retryAt == next.at {
			q.waiting.wake(next.place)
		} else {
			s.evict(q, next.spot, message.Expired)
		}
	}
	return changed
}

// noteUse starts the count towards Expires again.
func (s *State) noteUse(q *queue) {
	q.lastUsed = s.latest
	s.touch(q)
}

// renewQueues starts every count towards Expires again. A new leader cannot tell for how long there was none,
// and nobody could use a queue meanwhile.
func (s *State) renewQueues() {
	for _, q := range s.queues {
		if q.rules.has(Expires) {
			q.lastUsed = max(q.lastUsed, s.latest)
			s.outdate(q)
		}
	}
}

// unusedAt returns when the queue expires if nothing uses it, or zero.
func (q *queue) unusedAt() Time {
	if expires, set := q.rules.duration(Expires); set && len(q.holders) == 0 {
		return q.lastUsed.add(expires)
	}
	return 0
}

func (q *queue) fire(s *State) {
	q.wakeAt = 0
	if at := q.unusedAt(); at == 0 || at > s.now {
		s.touch(q)
	} else if due := q.nextAlarm(s.now).at; due != 0 && due <= at {
		s.touch(q) // Its messages expire first, however late both are noticed, or their dead letters would be lost.
	} else {
		s.deleteQueue(q)
	}
}
