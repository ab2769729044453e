package check

import (
	"hash/maphash"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/ferrymq/ferry/jepsen/history"
)

// queueModel is a FIFO queue that starts as given. What is unsent follows from which calls are done, so Equal leaves it out.
func queueModel(start modelQueue, hiddenGets bool) porcupine.Model {
	seed := maphash.MakeSeed()
	return porcupine.Model{
		Init: func() any { return start },
		Equal: func(a, b any) bool {
			x, y := a.(modelQueue), b.(modelQueue)
			return x.failed == y.failed && x.mayTake == y.mayTake && slices.Equal(x.items, y.items)
		},
		Hash: func(state any) uint64 {
			var h maphash.Hash
			h.SetSeed(seed)
			for _, i := range state.(modelQueue).items {
				maphash.WriteComparable(&h, i)
			}
			return h.Sum64()
		},
		Step: func(state, input, _ any) (bool, any) {
			q := state.(modelQueue)
			q.items = slices.Clone(q.items)
			legal := q.step(input.(call), hiddenGets)
			return legal && q.failed >= 0 && q.sureToBeTaken() <= q.mayTake, q
		},
	}
}

type modelQueue struct {
	items []item
	// failed counts the gets that have lost their answers, and are not yet known to have taken anything.
	failed int
	// mayTake is how many more of them may have taken a message.
	mayTake int
	// unsent has the first delivery's time for each publish to come, earliest first.
	unsent []time.Duration
}

// An item is a message in the model's queue. It keeps its place until it is acknowledged.
type item struct {
	id       history.ID
	standing standing
	marked   bool // How it comes next.
	unseen   bool
	// overtaken says that one behind it is delivered first.
	overtaken bool
}

type standing uint8

const (
	owed   standing = iota // No get may pass it by, unless a failed one took it.
	held                   // No get may take it.
	adrift                 // It may be held, or back in its place, at any time.
)

func (q *modelQueue) step(c call, hiddenGets bool) (legal bool) {
	at := slices.IndexFunc(q.items, func(i item) bool { return i.id == c.answer.ID })
	switch {
	case c.request == history.Send:
		q.publish(c, hiddenGets)
	case c.answer.Kind == history.Empty:
		q.passBy(q.items)
	case c.answer.Kind == history.Fail:
		q.failed++
	case at < 0:
		return false
	case c.answer.Kind == history.Ack:
		q.items = slices.Delete(q.items, at, at+1)
	case c.answer.Kind == history.Requeue && hiddenGets:
		q.items[at].standing = adrift
	case c.answer.Kind == history.Requeue:
		q.items[at].standing = owed
	default:
		return q.deliver(at, c)
	}
	return true
}

func (q *modelQueue) publish(c call, hiddenGets bool) {
	at := slices.Index(q.unsent, c.deliveries.firstAnswered)
	q.unsent = slices.Concat(q.unsent[:at], q.unsent[at+1:])
	sent := item{id: c.answer.ID, unseen: c.deliveries.unseen, overtaken: len(q.unsent) > 0 && q.unsent[0] < c.deliveries.firstAsked}
	if hiddenGets && sent.unseen {
		sent.standing, sent.marked = adrift, true
	}
	q.items = append(q.items, sent)
}

func (q *modelQueue) deliver(at int, c call) (legal bool) {
	q.passBy(q.items[:at])
	i := &q.items[at]
	if i.unseen && !i.marked {
		q.passBy(q.items[at : at+1])
	}
	legal = i.standing != held && c.answer.Marked == i.marked
	if i.standing, i.marked = adrift, true; c.holds {
		i.standing = held
	}
	return legal
}

// passBy needs a failed get for each item that is owed. That took it, and it comes back with or without a mark.
func (q *modelQueue) passBy(items []item) {
	for at, i := range items {
		if i.standing == owed {
			items[at].standing, items[at].marked = adrift, i.marked || i.unseen
			q.failed--
			q.mayTake--
		}
	}
}

// sureToBeTaken counts the items that will need a failed get.
// It shows a wrong order of two publishes at once, where the search would otherwise try every order of the later ones first.
func (q *modelQueue) sureToBeTaken() (count int) {
	for _, i := range q.items {
		if i.standing == owed && !i.marked && (i.unseen || i.overtaken) {
			count++
		}
	}
	return count
}
