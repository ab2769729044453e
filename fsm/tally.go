package fsm

import "github.com/ferrymq/ferry/wire"

// This file counts what happens to messages. Rates go by the log's time, so every node has the same, and none needs a timer.

// A Flow has a figure for each step of a message's way, which counts once for each queue or stream that it enters.
// A stream's messages count as delivered and acknowledged when a group commits its offset past them.
type Flow[N uint64 | float64] struct{ Published, Delivered, Redelivered, Acknowledged N }

type (
	// Totals count from the making of a queue, a virtual host or the cluster.
	Totals = Flow[uint64]
	// Rates are messages a second, over the last RateSeconds whole seconds.
	Rates = Flow[float64]
)

// RateSeconds is short enough to follow a change, and long enough to smooth out batches.
const RateSeconds = 3

func (f *Flow[N]) add(more Flow[N]) {
	f.Published += more.Published
	f.Delivered += more.Delivered
	f.Redelivered += more.Redelivered
	f.Acknowledged += more.Acknowledged
}

type event uint8

const (
	published event = iota
	delivered
	redelivered // It counts as delivered too.
	acknowledged
	events
)

type counts [events]uint64

func flowOf[N uint64 | float64](of func(event) N) Flow[N] {
	return Flow[N]{of(published), of(delivered), of(redelivered), of(acknowledged)}
}

func (n *counts) totals() Totals { return flowOf(func(e event) uint64 { return n[e] }) }

func (n *counts) code(c *wire.Coder) {
	record := c.Begin()
	for e := range n {
		wire.Uint(c, &n[e])
	}
	c.End(record)
}

// A second is a Time in whole seconds.
type second int64

func (t Time) second() second { return second(t / 1000) }

// A tally is a queue's or a virtual host's counts.
type tally struct {
	counts counts
	meter  *meter // Nil unless they have lately changed. It decides nothing, so a snapshot leaves it out.
}

// A meter remembers what the counts were as each of the last few seconds began. Their low bits give the differences.
type meter struct {
	last  second // The latest in which they changed.
	began [RateSeconds + 1][events]uint32
}

func (m *meter) at(t second) *[events]uint32 { return &m.began[uint64(t)%uint64(len(m.began))] }

// A meterCheck is when to see whether a tally has gone quiet.
type meterCheck struct {
	due   second
	tally *tally
}

// count is on the path of every message.
func (s *State) count(q *queue, e event, n uint64) {
	now := s.now.second()
	for _, t := range [...]*tally{&q.tally, &q.vhost.tally} {
		if t.meter == nil || t.meter.last != now {
			s.wind(t, now)
		}
		t.counts[e] += n
	}
	s.counts[e] += n
}

// wind comes before the first change in a second.
func (s *State) wind(t *tally, now second) {
	from := now - RateSeconds
	if t.meter == nil {
		t.meter, s.meterChecks = &meter{}, append(s.meterChecks, meterCheck{now + RateSeconds + 1, t})
	} else {
		from = max(from, t.meter.last+1)
	}
	for t.meter.last = now; from <= now; from++ {
		for e, n := range t.counts {
			t.meter.at(from)[e] = uint32(n)
		}
	}
}

// dropQuietMeters frees some of those whose rates have fallen to zero.
func (s *State) dropQuietMeters() {
	now := s.now.second()
	for i := 0; i < maxTimersPerEntry && len(s.meterChecks) > 0 && s.meterChecks[0].due <= now; i++ {
		t := s.meterChecks[0].tally
		s.meterChecks[0], s.meterChecks = meterCheck{}, s.meterChecks[1:]
		if t.meter.last+RateSeconds >= now {
			s.meterChecks = append(s.meterChecks, meterCheck{now + RateSeconds + 1, t})
		} else if t.meter = nil; len(s.meterChecks) == 0 {
			s.meterChecks = nil
		}
	}
}

// rates needs a time that is not before the state's.
func (t *tally) rates(now Time) Rates {
	if t.meter == nil {
		return Rates{}
	}
	began := func(at second, e event) uint32 {
		if at > t.meter.last {
			return uint32(t.counts[e])
		}
		return t.meter.at(at)[e]
	}
	return flowOf(func(e event) float64 {
		return float64(began(now.second(), e)-began(now.second()-RateSeconds, e)) / RateSeconds
	})
}

// countCommitted follows a move of a group's offset.
func (s *State) countCommitted(g *group, to Position) {
	if from := max(g.claims[to.Partition].offset, g.queue.stream.partitions[to.Partition].first()); to.Offset > from {
		s.count(g.queue, delivered, to.Offset-from)
		s.count(g.queue, acknowledged, to.Offset-from)
	}
}
