package fsm

import (
	"sort"

	"github.com/ferrymq/ferry/wire"
)

// HistorySeconds is how far back the cluster's charts go.
const HistorySeconds = 300

// A mark is how the cluster stood as a second began. Only a second with an entry gets one,
// so it also stands for those since the mark before.
type mark struct {
	second         second
	counts         counts
	ready, unacked uint64
}

func (s *State) mark() mark { return mark{s.now.second(), s.counts, s.ready, s.unacked} }

// beginSecond comes before anything else happens in one.
func (s *State) beginSecond() {
	for len(s.history) > 0 && s.history[0].second < s.now.second()-HistorySeconds-RateSeconds {
		s.history = s.history[1:]
	}
	s.history = append(s.history, s.mark())
}

// recountReady keeps the cluster's count in step with a queue that has changed.
func (s *State) recountReady(q *queue) {
	s.ready += q.waiting.ready() - q.countedReady
	q.countedReady = q.waiting.ready()
}

// A Sample is the whole cluster at the start of one second. Its depths leave out streams.
type Sample struct {
	Time           Time
	Rates          Rates
	Ready, Unacked uint64
}

// samples returns one for each of the last HistorySeconds, oldest first.
func (s *State) samples(now Time) []Sample {
	began := func(at second) mark {
		if i := sort.Search(len(s.history), func(i int) bool { return s.history[i].second >= at }); i < len(s.history) {
			return s.history[i]
		}
		return s.mark()
	}
	samples := make([]Sample, HistorySeconds)
	for i := range samples {
		at := now.second() - second(HistorySeconds-1-i)
		before, after := began(at-RateSeconds), began(at)
		rates := flowOf(func(e event) float64 { return float64(after.counts[e]-before.counts[e]) / RateSeconds })
		samples[i] = Sample{Time(at * 1000), rates, after.ready, after.unacked}
	}
	return samples
}

func (a *archive) history() {
	a.state.counts.code(a.Coder)
	codeValues(a, a.state.history, func(m *mark) {
		wire.Int(a.Coder, &m.second)
		m.counts.code(a.Coder)
		wire.Uint(a.Coder, &m.ready)
		wire.Uint(a.Coder, &m.unacked)
	}, func(m mark) { a.state.history = append(a.state.history, m) })
}
