package fsm

import (
	"cmp"
	"iter"
	"slices"

	"github.com/ferrymq/ferry/message"
)

// A Shelf is a queue's waiting messages, or its parked ones.
type Shelf struct {
	Queue  string
	Parked bool
}

// A Page is some of a shelf's messages, in the order in which they came.
type Page struct {
	Messages []Peeked
	QueueID  uint64 // Positions mean nothing in another queue of the same name.
	Total    uint64 // How many messages the shelf has.
	End      uint64 // No message has a later position yet.
}

// Peeked is a message that stays where it is.
type Peeked struct {
	Position       uint64
	Ref            message.Ref
	Redeliveries   uint32
	Since, RetryAt Time
}

// Peek returns the messages after a position: up to limit (zero for PageSize), and no more once it has 1 MiB.
func (s *State) Peek(caller Caller, shelf Shelf, after uint64, limit int) (Page, error) {
	id, err := s.identify(caller, vhostUsers)
	if err = cmp.Or(err, checkName("queue name", shelf.Queue), checkCount("number of messages to peek at", limit, PageSize)); err != nil {
		return Page{}, err
	}
	q, err := id.useQueue(shelf.Queue, read)
	if err != nil {
		return Page{}, err
	}
	page, lists := Page{QueueID: q.id, Total: q.waiting.len, End: q.waiting.lastPlace}, q.waiting.after(after)
	if shelf.Parked {
		page.Total, page.End, lists = q.parked(), s.lastID, nil
		if l := q.vhost.lots[q.id]; l != nil {
			lists = append(lists, l.items.from(item{place: after + 1}))
		}
	}
	bytes := 0
	for _, it := range firstOf(lists, cmp.Or(limit, PageSize)) {
		if bytes >= maxGetBytes || it.place <= after {
			break
		}
		page.Messages = append(page.Messages, Peeked{it.place, it.ref, it.redeliveries, it.arrived, it.retryAt})
		bytes += int(it.ref.Size)
	}
	return page, nil
}

// after returns the waiting messages that come after a place, as lists that are each in order.
func (w *waiting) after(place uint64) []iter.Seq[item] {
	lists := []iter.Seq[item]{w.aside.from(item{place: place + 1})}
	for _, l := range w.lanes {
		lists = append(lists, l.loose.from(item{place: place + 1}), l.backlog.from(func(it item) bool { return it.place > place }))
	}
	return lists
}

// firstOf returns the first items of several lists that are each in order.
func firstOf(lists []iter.Seq[item], limit int) (first []item) {
	for _, list := range lists {
		before := len(first)
		for it := range list {
			if len(first)-before == limit || before == limit && it.place > first[limit-1].place {
				break
			}
			first = append(first, it)
		}
		if before > 0 && len(first) > before {
			slices.SortFunc(first, item.compare)
		}
		first = first[:min(len(first), limit)]
	}
	return first
}
