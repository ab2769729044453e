package report

import (
	"testing"

	"github.com/ferrymq/ferry/jepsen/history"
	"github.com/ferrymq/ferry/jepsen/nemesis"
)

func TestOnlyAMessageThatOutwaitsAWholeFaultIsUnconsumed(t *testing.T) {
	r := Result{
		Strikes: []nemesis.Strike{
			{Began: 12, Ended: 14, LostSectors: 3}, {Began: 10, Ended: 20, LostSectors: 4}, {Began: 30, Ended: 31, LostSectors: 5, Missed: true},
		},
		Workloads: []Workload{{Events: []history.Event{
			{Time: 1, Kind: history.Confirm, ID: 1},
			{Time: 2, Kind: history.Confirm, ID: 2},
			{Time: 3, Kind: history.Confirm, ID: 3},
			{Time: 4, Kind: history.Doubt, ID: 4},
			{Time: 11, Kind: history.Deliver, ID: 1},
			{Time: 13, Kind: history.Confirm, ID: 5},
			{Time: 15, Kind: history.Deliver, ID: 2}, // It has waited through the inner fault.
			{Time: 40, Kind: history.Deliver, ID: 1},
			{Time: 41, Kind: history.Read, ID: 3},
			{Time: 42, Kind: history.Reread, ID: 3},
			{Time: 43, Kind: history.Deliver, ID: 4},
			{Time: 44, Kind: history.Deliver, ID: 5},
		}}},
	}
	if got, want := r.Exposure(), (Exposure{Unconsumed: 2, LostSectors: 7}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
