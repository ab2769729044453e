package check

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/ferrymq/ferry/jepsen/history"
)

const searchLimit = time.Minute

// Linearizable takes each partition of the history as a queue of its own, on which each process does one thing at a time.
var Linearizable = Checker{"linearizable", "Publish, get and ack are linearizable", func(l *ledger, v *Verdict) {
	queues := operations(l)
	for _, queue := range slices.Sorted(maps.Keys(queues)) {
		switch porcupine.CheckOperationsTimeout(queueModel, queues[queue], searchLimit) {
		case porcupine.Ok:
		case porcupine.Illegal:
			v.violate("no order of the %d calls on queue %d explains their answers", len(queues[queue]), queue)
		case porcupine.Unknown:
			v.violate("the %d calls on queue %d could not be put in order within %v", len(queues[queue]), queue, searchLimit)
		}
	}
}}

// A call is a request with its answer.
type call struct {
	request history.Kind
	answer  history.Event
	// unseen says of a publish that its message was first delivered to nobody, as when a client asks again after a lost answer.
	unseen bool
}

func operations(l *ledger) map[uint16][]porcupine.Operation {
	seenFresh := map[history.ID]bool{}
	for _, e := range l.events {
		if e.Kind == history.Deliver && !e.Marked {
			seenFresh[e.ID] = true
		}
	}
	queues, asked := map[uint16][]porcupine.Operation{}, map[history.Process]history.Event{}
	for _, e := range l.events {
		if e.Kind == history.Send || e.Kind == history.Get || e.Kind == history.Settle {
			asked[e.Process] = e
			continue
		}
		request, received := asked[e.Process], l.fates[e.ID].received
		op := porcupine.Operation{Input: call{request.Kind, e, received && !seenFresh[e.ID]}, Call: int64(request.Time), Return: int64(e.Time)}
		switch {
		case e.Kind == history.Refuse, e.Kind == history.Doubt && !received, e.Kind == history.Fail && request.Kind == history.Settle:
			continue // Nothing shows that it took effect.
		case e.Kind == history.Doubt, e.Kind == history.Fail:
			op.Return = math.MaxInt64 // It may take effect at any later time.
		}
		queues[request.Partition] = append(queues[request.Partition], op)
	}
	return queues
}

// An item is a message in the model's queue. It keeps its place until it is acknowledged.
type item struct {
	id history.ID
	// owed says that no get may pass it by. One that has been delivered may be held, or back in its place, at any time.
	owed   bool
	marked bool // How it comes next.
}

var queueModel = porcupine.Model{
	Init:  func() any { return []item(nil) },
	Equal: func(a, b any) bool { return slices.Equal(a.([]item), b.([]item)) },
	Step: func(state, input, _ any) (bool, any) {
		return step(slices.Clone(state.([]item)), input.(call))
	},
}

func step(queue []item, c call) (legal bool, after []item) {
	at := slices.IndexFunc(queue, func(i item) bool { return i.id == c.answer.ID })
	head := slices.IndexFunc(queue, func(i item) bool { return i.owed })
	switch {
	case c.request == history.Send:
		return true, append(queue, item{id: c.answer.ID, owed: !c.unseen, marked: c.unseen})
	case c.answer.Kind == history.Empty:
		return head < 0, queue
	case c.answer.Kind == history.Fail:
		// The get may have taken the head, which its node then gave back unmarked.
		if head >= 0 {
			queue[head].owed = false
		}
		return true, queue
	case at < 0:
		return false, queue
	case c.answer.Kind == history.Ack:
		return true, slices.Delete(queue, at, at+1)
	}
	legal = (head < 0 || head >= at) && c.answer.Marked == queue[at].marked
	queue[at].owed, queue[at].marked = false, true
	return legal, queue
}
