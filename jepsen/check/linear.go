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
	return Checker{"linearizable", "Publish, get, ack and requeue are linearizable", func(l *ledger, v *Verdict) {
		queues := operations(l)
		for _, queue := range slices.Sorted(maps.Keys(queues)) {
			switch search(queues[queue], hiddenGets) {
			case porcupine.Ok:
			case porcupine.Illegal:
				v.violate("no order of the %d calls on queue %d explains their answers", len(queues[queue]), queue)
			case porcupine.Unknown:
				v.violate("the %d calls on queue %d could not be put in order within %v", len(queues[queue]), queue, searchLimit)
			}
		}
	}}
}

// search looks for the order in which the fewest failed gets took a message.
// Each one that may have would excuse a wrong guess at the order of two publishes, and so multiply the search.
func search(ops []porcupine.Operation, hiddenGets bool) porcupine.CheckResult {
	start, failed := modelQueue{}, 0
	for _, op := range ops {
		if c := op.Input.(call); c.request == history.Send {
			start.unsent = append(start.unsent, c.deliveries.firstAnswered)
		} else if c.answer.Kind == history.Fail {
			failed++
		}
	}
	slices.Sort(start.unsent)
	result, deadline := porcupine.Illegal, time.Now().Add(searchLimit)
	for ; start.mayTake <= failed && result == porcupine.Illegal; start.mayTake++ {
		result = porcupine.CheckOperationsTimeout(queueModel(start, hiddenGets), ops, max(time.Until(deadline), 1))
	}
	return result
}

// A call is a request with its answer.
type call struct {
	request history.Kind
	answer  history.Event
	// deliveries are those of a publish's message.
	deliveries deliveries
	// holds says of a delivery that its settlement was confirmed.
	holds bool
}

// deliveries sums up the gets that returned one message.
type deliveries struct {
	firstAsked, firstAnswered time.Duration
	// unseen says that all were marked, so the message was first delivered to nobody.
	unseen bool
}

// eachAnswer calls visit with every answer's place in the history, and the request that it answers.
func eachAnswer(events []history.Event, visit func(at int, request, answer history.Event)) {
	asked := map[history.Process]history.Event{}
	for i, e := range events {
		if e.Kind == history.Send || e.Kind == history.Get || e.Kind == history.Settle || e.Kind == history.HandBack {
			asked[e.Process] = e
		} else {
			visit(i, asked[e.Process], e)
		}
	}
}

func deliveriesByMessage(events []history.Event) map[history.ID]deliveries {
	all := map[history.ID]deliveries{}
	eachAnswer(events, func(_ int, request, e history.Event) {
		switch d, seen := all[e.ID]; {
		case e.Kind == history.Deliver && !seen:
			all[e.ID] = deliveries{request.Time, e.Time, e.Marked}
		case e.Kind == history.Deliver:
			all[e.ID] = deliveries{min(d.firstAsked, request.Time), d.firstAnswered, d.unseen && e.Marked}
		}
	})
	return all
}

func operations(l *ledger) map[uint16][]porcupine.Operation {
	queues, delivered, until := map[uint16][]porcupine.Operation{}, deliveriesByMessage(l.events), surelyHeld(l.events)
	eachAnswer(l.events, func(at int, request, e history.Event) {
		d, received := delivered[e.ID]
		if !received {
			d = deliveries{firstAsked: math.MaxInt64, firstAnswered: math.MaxInt64}
		}
		op := porcupine.Operation{Input: call{request.Kind, e, d, until[at] > 0}, Call: int64(request.Time), Return: int64(e.Time)}
		switch {
		case e.Kind == history.Refuse, e.Kind == history.Void, e.Kind == history.Doubt && !received, e.Kind == history.Fail && request.Kind != history.Get:
			return // Nothing shows that it took effect.
		case e.Kind == history.Doubt:
			op.Return = math.MaxInt64 // It may take effect at any later time.
		case e.Kind == history.Fail:
			op.Return = op.Call // So may this, but the model keeps it until it is needed.
		}
		queues[request.Partition] = append(queues[request.Partition], op)
	})
	return queues
}
