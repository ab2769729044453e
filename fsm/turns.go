package fsm

import (
	"cmp"
	"container/heap"
	"slices"
)

// turns has a queue's subscribers that have room: the highest priority first, and then whoever has waited longest.
type turns struct {
	heap turnHeap
	last uint64
}

// A turn is a consumer's place in its queue's turns.
type turn struct {
	number uint64 // Zero while it has no room.
	index  int
}

func (c *consumer) hasRoom() bool {
	return c.held.len() < int(c.prefetch) && c.probation.ends == 0 && (c.credit == 0 || c.held.lastTag < c.credit) && !c.share.isFull() && !c.hasItsRation()
}

// update keeps a consumer among the turns exactly while it has room. One that regains room goes last.
func (t *turns) update(c *consumer) {
	switch hasRoom := c.hasRoom(); {
	case hasRoom && c.turn.number == 0:
		t.last++
		c.turn.number = t.last
		heap.Push(&t.heap, c)
	case !hasRoom && c.turn.number != 0:
		heap.Remove(&t.heap, c.turn.index)
		c.turn = turn{}
	}
}

// served sends a consumer to the back.
func (t *turns) served(c *consumer) {
	if t.update(c); c.turn.number != 0 && len(t.heap) > 1 {
		t.last++
		c.turn.number = t.last
		heap.Fix(&t.heap, c.turn.index)
	}
}

func (t *turns) inOrder() []*consumer { return slices.SortedFunc(slices.Values(t.heap), compareTurns) }

func compareTurns(a, b *consumer) int {
	return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.turn.number, b.turn.number))
}

// nextConsumer returns the subscriber that gets the next message, or nil.
func (q *queue) nextConsumer() *consumer {
	if len(q.turns.heap) == 0 {
		return nil
	}
	if !q.hasSingleActiveConsumer() {
		return q.turns.heap[0]
	}
	if q.active == nil {
		q.active = q.elect()
	}
	if !q.active.hasRoom() || q.awaitsHandover() {
		return nil
	}
	return q.active
}

// awaitsHandover has a new active consumer wait until the one before has settled everything, so that two never work at once.
// RabbitMQ's queues do not wait for one that has been cancelled.
func (q *queue) awaitsHandover() bool {
	if othersHold := q.unacked > uint64(q.active.held.len()); !othersHold || q.dialect.Flavor == Native {
		return othersHold
	}
	for _, c := range q.holders {
		if c != q.active && c.subscribed && c.held.len() > 0 {
			return true
		}
	}
	return false
}

func (q *queue) hasSingleActiveConsumer() bool {
	on, _ := q.rules.number(SingleActiveConsumer)
	return on != 0
}

// hasClassicActiveConsumer finds the queues whose subscribers take over strictly by age.
func (q *queue) hasClassicActiveConsumer() bool {
	return q.dialect.Flavor == Classic && q.hasSingleActiveConsumer()
}

// elect returns the oldest of the subscribers with the highest priority that have not stopped.
func (q *queue) elect() (elected *consumer) {
	for _, c := range q.holders {
		if c.prefetch > 0 && (elected == nil || c.priority > elected.priority || c.priority == elected.priority && c.id < elected.id) {
			elected = c
		}
	}
	return elected
}

// turnHeap implements heap.Interface.
type turnHeap []*consumer

func (h turnHeap) Len() int           { return len(h) }
func (h turnHeap) Less(i, j int) bool { return compareTurns(h[i], h[j]) < 0 }

func (h turnHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].turn.index, h[j].turn.index = i, j
}

func (h *turnHeap) Push(added any) {
	c := added.(*consumer)
	c.turn.index, *h = len(*h), append(*h, c)
}

func (h *turnHeap) Pop() any {
	*h = slices.Delete(*h, len(*h)-1, len(*h))
	return nil
}
