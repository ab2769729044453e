package check

import (
	"iter"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/jepsen/history"
)

// A simulation is a correct queue, with what its clients saw.
type simulation struct {
	random *rand.Rand
	// lossy is the share of publishes and gets whose answers are lost.
	lossy  float64
	queue  []*simulated
	events []history.Event
}

type simulated struct {
	id           history.ID
	held, marked bool
}

// A simulatedProcess lets the others run at each pause.
type simulatedProcess struct {
	*simulation
	name  history.Process
	pause func()
}

func (p simulatedProcess) record(e history.Event) {
	p.pause()
	e.Time, e.Process = time.Duration(len(p.events)), p.name
	p.events = append(p.events, e)
	p.pause()
}

func (p simulatedProcess) publish(id history.ID) {
	p.record(history.Event{Kind: history.Send, ID: id})
	answer := history.Confirm
	if p.random.Float64() < p.lossy {
		answer = history.Doubt
	}
	p.queue = append(p.queue, &simulated{id: id})
	p.record(history.Event{Kind: answer, ID: id})
}

func (p simulatedProcess) getAndSettle() {
	p.record(history.Event{Kind: history.Get})
	head, lost := slices.IndexFunc(p.queue, func(m *simulated) bool { return !m.held }), p.random.Float64() < p.lossy
	switch {
	case lost && (head < 0 || p.random.IntN(2) == 0):
		p.record(history.Event{Kind: history.Fail})
		return
	case head < 0:
		p.record(history.Event{Kind: history.Empty})
		return
	}
	m := p.queue[head]
	delivery := history.Event{Kind: history.Deliver, ID: m.id, Marked: m.marked}
	m.held, m.marked = true, true
	if lost {
		p.record(history.Event{Kind: history.Fail})
		m.held = false
		return
	}
	p.record(delivery)
	if p.random.IntN(4) == 0 {
		p.record(history.Event{Kind: history.HandBack, ID: m.id})
		m.held = false
		p.record(history.Event{Kind: history.Requeue, ID: m.id})
		return
	}
	p.record(history.Event{Kind: history.Settle, ID: m.id})
	p.queue = slices.DeleteFunc(p.queue, func(other *simulated) bool { return other == m })
	p.record(history.Event{Kind: history.Ack, ID: m.id})
}

// simulate has three processes take turns that nearly all overlap, as on a slow network, and then empties the queue.
func simulate(seed uint64) []history.Event {
	s := &simulation{random: rand.New(rand.NewPCG(seed, 0)), lossy: float64(seed%3) / 4}
	var running []func() (struct{}, bool)
	for name := range history.Process(3) {
		resume, stop := iter.Pull(func(yield func(struct{}) bool) {
			p := simulatedProcess{s, name, func() { yield(struct{}{}) }}
			for turn := range uint64(14) {
				if s.random.IntN(3) == 0 {
					p.getAndSettle()
				} else {
					p.publish(history.NewID(name, turn+1))
				}
			}
		})
		defer stop()
		running = append(running, resume)
	}
	for len(running) > 0 {
		i := s.random.IntN(len(running))
		if _, more := running[i](); !more {
			running = slices.Delete(running, i, i+1)
		}
	}
	for s.lossy = 0; len(s.queue) > 0; {
		simulatedProcess{s, 3, func() {}}.getAndSettle()
	}
	return s.events
}

func TestAHistoryIsPutInOrderHoweverItsCallsOverlap(t *testing.T) {
	for seed := range uint64(300) {
		for _, hiddenGets := range []bool{false, true} {
			if v := Run(simulate(seed), Linearizable(hiddenGets))[0]; v.Violations > 0 {
				t.Fatalf("seed %d, hidden gets %t: %v", seed, hiddenGets, v.Examples)
			}
		}
	}
}
