package fsm

import "github.com/ferrymq/ferry/message"

// touch notes that a queue has changed, for the dispatch that follows each command.
func (s *State) touch(q *queue) {
	if !q.touched {
		q.touched = true
		s.touched = append(s.touched, q)
		s.outdate(q)
	}
}

// dispatch tends the queues that have changed.
func (s *State) dispatch() {
	s.endRationing()
	for _, q := range s.favoured {
		if !q.deleted {
			s.deliver(q)
		}
	}
	clear(s.favoured)
	s.favoured = s.favoured[:0]
	for _, q := range s.touched {
		if !q.deleted {
			s.tend(q)
			s.recountReady(q)
		}
		q.touched = false
	}
	clear(s.touched)
	s.touched = s.touched[:0]
	if s.stirred != nil {
		s.tellRosters()
	}
}

// tend delivers what a queue can, gives up what it must, and sets its timer for the rest.
// Delivery comes first, so that no limit takes a message that a consumer has room for.
func (s *State) tend(q *queue) {
	s.chores = max(s.chores, minChores)
	var next Time
	if q.stream != nil {
		next = s.tendStream(q)
	} else {
		for s.deliver(q); s.expire(q) || s.dropOverflow(q); {
			s.deliver(q)
		}
		if next = sooner(q.nextAlarm(s.now).at, q.unusedAt()); q.overflows() {
			next = s.now
		}
	}
	if next = sooner(next, s.tendSeenIDs(q)); next != 0 && (q.wakeAt == 0 || next < q.wakeAt) {
		s.setTimer(&q.wakeAt, next, q.id, q)
	}
	if q.awaited {
		s.offerRoom(q)
	}
}

// doChore reports whether the entry may do one more piece of the work that no command asked for.
// What is left goes on in the next, so that a million expiries hold nothing up.
func (s *State) doChore() bool {
	if s.chores == 0 {
		return false
	}
	s.chores--
	return true
}

// deliver hands messages to the subscribers that have room, in turn.
func (s *State) deliver(q *queue) {
	for q.waiting.len > 0 {
		next := q.nextConsumer()
		if next == nil {
			return
		}
		it, found := s.takeFront(q)
		if !found {
			return
		}
		s.effects.Deliveries = append(s.effects.Deliveries, s.hand(next, &it))
		q.turns.served(next)
		s.startRationing()
	}
}

// takeFront takes the next message to deliver. One that has expired is never that.
func (s *State) takeFront(q *queue) (it item, found bool) {
	maxPriority, _ := q.rules.number(MaxPriority)
	for !q.paused {
		front := q.waiting.lanes.front(uint8(maxPriority))
		if front == nil {
			break
		}
		it = front.first()
		if expiry := q.expiry(&it, s.now); expiry == 0 || expiry >= s.now {
			return q.waiting.take(front, it.place)
		} else if !s.doChore() {
			break
		}
		s.evict(q, it.spot(), message.Expired)
	}
	return item{}, false
}

func (s *State) hand(to *consumer, it *item) Delivery {
	s.countUnacked(to.queue, 1)
	if s.count(to.queue, delivered, 1); it.redeliveries > 0 {
		s.count(to.queue, redelivered, 1)
	} else {
		to.queue.moved = s.now
	}
	tag := to.held.add(it, s.latest)
	if to.connection != nil {
		s.startClocks(to, it, tag)
	}
	if sh := to.share; sh != nil {
		sh.served++
		to.servedAt = sh.served
		s.charge(sh, 1)
	}
	return Delivery{Consumer: to.id, Tag: tag, Ref: it.ref, Redeliveries: it.redeliveries}
}
