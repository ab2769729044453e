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
// With hiddenGets, the client repeats a get whose answer is lost, so a message may have been delivered to nobody with no sign of it.
func Linearizable(hiddenGets bool) Checker {
	model := porcupine.Model{
		Init:  func() any { return []item(nil) },
		Equal: func(a, b any) bool { return slices.Equal(a.([]item), b.([]item)) },
		Step: func(state, input, _ any) (bool, any) {
			return step(slices.Clone(state.([]item)), input.(call), hiddenGets)
		},
	}
	return Checker{"linearizable", "Publish, get, ack and requeue are linearizable", func(l *ledger, v *Verdict) {
		queues := operations(l)
		for _, queue := range slices.Sorted(maps.Keys(queues)) {
			switch porcupine.CheckOperationsTimeout(model, queues[queue], searchLimit) {
			case porcupine.Ok:
			case porcupine.Illegal:
				v.violate("no order of the %d calls on queue %d explains their answers", len(queues[queue]), queue)
			case porcupine.Unknown:
				v.violate("the %d calls on queue %d could not be put in order within %v", len(queues[queue]), queue, searchLimit)
			}
		}
	}}
}

// A call is a request with its answer.
type call struct {
	request history.Kind
	answer  history.Event
	// unseen says of a publish that its message was first delivered to nobody.
	unseen bool
	// holds says of a delivery that its settlement was confirmed.
	holds bool
}

func operations(l *ledger) map[uint16][]porcupine.Operation {
	seenFresh, until := map[history.ID]bool{}, surelyHeld(l.events)
	for _, e := range l.events {
		if e.Kind == history.Deliver && !e.Marked {
			seenFresh[e.ID] = true
		}
	}
	queues, asked := map[uint16][]porcupine.Operation{}, map[history.Process]history.Event{}
	for i, e := range l.events {
		if e.Kind == history.Send || e.Kind == history.Get || e.Kind == history.Settle || e.Kind == history.HandBack {
			asked[e.Process] = e
			continue
		}
		request, received := asked[e.Process], l.fates[e.ID].received
		op := porcupine.Operation{Input: call{request.Kind, e, received && !seenFresh[e.ID], until[i] > 0}, Call: int64(request.Time), Return: int64(e.Time)}
		switch {
		case e.Kind == history.Refuse, e.Kind == history.Void, e.Kind == history.Doubt && !received, e.Kind == history.Fail && request.Kind != history.Get:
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
	id       history.ID
	standing standing
	marked   bool // How it comes next.
	unseen   bool
}

type standing uint8

const (
	owed   standing = iota // No get may pass it by.
	held                   // No get may take it.
	adrift                 // It may be held, or back in its place, at any time.
)

func step(queue []item, c call, hiddenGets bool) (legal bool, after []item) {
	at := slices.IndexFunc(queue, func(i item) bool { return i.id == c.answer.ID })
	head := slices.IndexFunc(queue, func(i item) bool { return i.standing == owed })
	switch {
	case c.request == history.Send && c.unseen && hiddenGets:
		return true, append(queue, item{id: c.answer.ID, standing: adrift, marked: true})
	case c.request == history.Send:
		return true, append(queue, item{id: c.answer.ID, unseen: c.unseen})
	case c.answer.Kind == history.Empty:
		return head < 0, queue
	case c.answer.Kind == history.Fail:
		// The get may have taken the head, which then came back with or without a mark.
		if head >= 0 {
			queue[head].standing, queue[head].marked = adrift, queue[head].marked || queue[head].unseen
		}
		return true, queue
	case at < 0:
		return false, queue
	case c.answer.Kind == history.Ack:
		return true, slices.Delete(queue, at, at+1)
	case c.answer.Kind == history.Requeue:
		if queue[at].standing = owed; hiddenGets {
			queue[at].standing = adrift
		}
		return true, queue
	}
	legal = (head < 0 || head >= at) && queue[at].standing != held && c.answer.Marked == queue[at].marked
	if queue[at].standing, queue[at].marked = adrift, true; c.holds {
		queue[at].standing = held
	}
	return legal, queue
}
