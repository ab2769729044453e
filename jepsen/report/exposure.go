package report

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/jepsen/history"
	"github.com/ferrymq/ferry/jepsen/nemesis"
)

// Exposure says how much the faults had to destroy.
type Exposure struct {
	// Unconsumed counts the messages that were confirmed before a fault began, and first received after it was healed.
	Unconsumed  int
	LostSectors int
}

// Exposure leaves out the strikes that missed.
func (r *Result) Exposure() (x Exposure) {
	faults := r.Faults()
	for _, s := range faults {
		x.LostSectors += s.LostSectors
	}
	slices.SortFunc(faults, func(a, b nemesis.Strike) int { return cmp.Compare(a.Began, b.Began) })
	for i := len(faults) - 2; i >= 0; i-- {
		faults[i].Ended = min(faults[i].Ended, faults[i+1].Ended) // The first healing of any that begins from here on.
	}
	for _, w := range r.Workloads {
		x.Unconsumed += unconsumed(w.Events, faults)
	}
	return x
}

func unconsumed(events []history.Event, faults []nemesis.Strike) (count int) {
	received, healed := map[history.ID]bool{}, map[history.ID]time.Duration{}
	for _, e := range events {
		for len(faults) > 0 && faults[0].Began < e.Time {
			faults = faults[1:]
		}
		if e.Confirms() && len(faults) > 0 {
			healed[e.ID] = faults[0].Ended
		} else if e.Receives() && !received[e.ID] {
			if at, found := healed[e.ID]; found && at < e.Time {
				count++
			}
			received[e.ID] = true
		}
	}
	return count
}
