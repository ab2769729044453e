package fsm

// touch notes that a queue has gained messages or room, for the dispatch that follows each command.
func (s *State) touch(q *queue) {
	if !q.touched {
		q.touched = true
		s.touched = append(s.touched, q)
	}
}

// dispatch hands ready messages to the subscribers that have room, in turn.
func (s *State) dispatch() {
	for _, q := range s.touched {
		q.touched = false
		for q.turns.Len() > 0 && q.ready.len() > 0 {
			next := q.turns.Front().Value.(*consumer)
			s.effects.Deliveries = append(s.effects.Deliveries, next.takeNext())
			q.turns.MoveToBack(next.turn)
			next.updateTurn()
		}
	}
	clear(s.touched)
	s.touched = s.touched[:0]
}

func (c *consumer) takeNext() Delivery {
	it := c.queue.ready.pop()
	c.queue.unacked++
	return Delivery{Consumer: c.id, Tag: c.held.add(it), Ref: it.ref, Redeliveries: it.redeliveries}
}

// updateTurn keeps a consumer among its queue's turns exactly while it has room. One that regains room goes last.
func (c *consumer) updateTurn() {
	switch hasRoom := c.held.len() < int(c.prefetch); {
	case hasRoom && c.turn == nil:
		c.turn = c.queue.turns.PushBack(c)
	case !hasRoom && c.turn != nil:
		c.queue.turns.Remove(c.turn)
		c.turn = nil
	}
}
