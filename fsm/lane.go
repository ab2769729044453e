package fsm

import "cmp"

// A laneKind is what the messages of a lane have in common.
type laneKind struct {
	priority uint8
	mortal   bool // They have TTLs of their own.
}

func (it *item) lane() laneKind { return laneKind{it.priority, it.expires != 0} }

// A lane holds a queue's deliverable messages of one kind. Lanes go by the messages' own priorities,
// so a queue's settings can change without moving any.
type lane struct {
	laneKind
	// backlog has messages that were never delivered, each of which expires no sooner than the one before.
	backlog backlog
	// loose has the rest: those that came back, waited for their key, or would expire out of turn.
	loose tree[item]
}

func (l *lane) isEmpty() bool { return l.backlog.len == 0 && l.loose.len() == 0 }

// firstPlace needs a lane that is not empty.
func (l *lane) firstPlace() uint64 {
	if l.loose.len() == 0 {
		return l.backlog.head.place
	}
	return l.first().place
}

// first needs a lane that is not empty.
func (l *lane) first() item {
	if loose, found := l.loose.first(); found && (l.backlog.len == 0 || loose.place < l.backlog.head.place) {
		return loose
	}
	return l.backlog.head
}

func (l *lane) compare(other *lane) int {
	if l.mortal == other.mortal || l.priority != other.priority {
		return cmp.Compare(l.priority, other.priority)
	} else if l.mortal {
		return 1
	}
	return -1
}

// lanes are in no order, and may be empty.
type lanes []*lane

func (all lanes) find(kind laneKind) *lane {
	for _, l := range all {
		if l.laneKind == kind {
			return l
		}
	}
	return nil
}

// open returns the lane of a kind, making it from an empty one if need be.
func (all *lanes) open(kind laneKind) *lane {
	if l := all.find(kind); l != nil {
		return l
	}
	for _, l := range *all {
		if l.isEmpty() {
			l.laneKind = kind
			return l
		}
	}
	*all = append(*all, &lane{laneKind: kind})
	return (*all)[len(*all)-1]
}

// front returns the lane with the next message to deliver, or nil: the oldest of those with the highest priority.
func (all lanes) front(maxPriority uint8) (front *lane) {
	for _, l := range all {
		if l.isEmpty() {
			continue
		}
		if front == nil {
			front = l
		} else if higher := cmp.Compare(min(l.priority, maxPriority), min(front.priority, maxPriority)); higher > 0 ||
			higher == 0 && l.firstPlace() < front.firstPlace() {
			front = l
		}
	}
	return front
}
