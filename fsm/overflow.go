package fsm

import (
	"fmt"

	"github.com/ferrymq/ferry/message"
)

// A load is some messages, and the bytes of their bodies.
type load struct{ messages, bytes uint64 }

func (l load) plus(bodySize uint32) load { return load{l.messages + 1, l.bytes + uint64(bodySize)} }

// exceeds reports whether the queue would be past a length limit with some more.
func (q *queue) exceeds(more load) bool {
	if q.rules == nil || q.stream != nil {
		return false
	}
	length, hasLength := q.rules.number(MaxLength)
	bytes, hasBytes := q.rules.number(MaxLengthBytes)
	return hasLength && q.waiting.len+more.messages > length || hasBytes && q.waiting.bytes+more.bytes > bytes
}

func (q *queue) overflow() uint64 {
	overflow, _ := q.rules.number(Overflow)
	return overflow
}

// rejects reports whether the queue has no room for some more, and would not make any.
func (q *queue) rejects(more load) bool { return q.overflow() != DropHead && q.exceeds(more) }

// hasRoom reports whether one more message fits, once consumers have taken what they can of those just before it.
func (s *State) hasRoom(q *queue, bodySize uint32) bool {
	if q.exceeds(load{}.plus(bodySize)) {
		s.deliver(q)
		s.touch(q)
	}
	return !q.exceeds(load{}.plus(bodySize))
}

// isOutsize reports whether a queue that takes other messages would turn this one away even if it were empty.
func (q *queue) isOutsize(bodySize uint32) bool {
	bytes, _ := q.rules.number(MaxLengthBytes)
	return q.overflow() != DropHead && bytes > 0 && uint64(bodySize) > bytes
}

// refuses reports whether the queue turns one more message away.
func (s *State) refuses(q *queue, bodySize uint32) bool {
	return q.overflow() != DropHead && !s.hasRoom(q, bodySize)
}

func (q *queue) overflows() bool { return q.overflow() == DropHead && q.exceeds(load{}) }

// dropOverflow gives up messages from the front until the queue is within its limits. It reports whether there were any.
func (s *State) dropOverflow(q *queue) (changed bool) {
	maxPriority, _ := q.rules.number(MaxPriority)
	for q.overflows() && s.doChore() {
		head, aside := q.waiting.aside.first()
		if front := q.waiting.lanes.front(uint8(maxPriority)); front != nil && (!aside || front.firstPlace() < head.place) {
			head = front.first()
		}
		s.evict(q, head.spot(), message.Overflowed)
		changed = true
	}
	return changed
}

// errFull names the queues that have no room. The outcome says what became of the message.
func errFull(outcome string, full ...*queue) error {
	const maxNamed = 10
	what := fmt.Sprintf("queue %q is", full[0].name)
	if len(full) > 1 {
		var names []string
		for _, q := range full[:min(len(full), maxNamed)] {
			names = append(names, q.name)
		}
		what = fmt.Sprintf("%d queues, %q among them, are", len(full), names)
	}
	return Refuse(Full, "%s full, so %s; try again when consumers have caught up, or raise max-length or max-length-bytes", what, outcome)
}

// A reservation adds up what several messages would bring to each queue, before any of them enters.
type reservation map[*queue]load

// add returns the queue's load with one more message.
func (r *reservation) add(q *queue, bodySize uint32) load {
	if !q.rules.has(MaxLength) && !q.rules.has(MaxLengthBytes) {
		return load{}
	}
	reserved := (*r)[q].plus(bodySize)
	put(r, q, reserved)
	return reserved
}
