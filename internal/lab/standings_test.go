package lab

import (
	"testing"

	"github.com/ferrymq/ferry/internal/load"
)

func TestSpread(t *testing.T) {
	rates := []float64{30, 10, 100, 20}
	for rounds, want := range map[int]Spread{1: {30, 30, 30}, 3: {10, 30, 100}, 4: {10, 25, 100}} {
		if got := spreadOf(rounds, func(round int) float64 { return rates[round] }); got != want {
			t.Errorf("over %d rounds, got %v, want %v", rounds, got, want)
		}
	}
}

func TestRatiosAreToTheBestPeer(t *testing.T) {
	series := func(name string, peer bool, rates ...float64) Series {
		s := Series{Contender: Contender{Name: name, Peer: peer}}
		for _, rate := range rates {
			s.Rounds = append(s.Rounds, Round{Result: load.Result{Rate: rate}})
		}
		return s
	}
	all := Standings{series("own", false, 8, 12, 16), series("low", true, 1, 3, 2), series("high", true, 4, 4, 4), series("aside", false, 99, 99, 99)}
	if got := all.Ratio(all[0], Rate); got != (Spread{2, 3, 4}) {
		t.Errorf("the ratio of rates is %v", got)
	}
	wait := Figure{Of: Rate.Of, IsWait: true}
	if got := all.Ratio(all[0], wait); got != (Spread{1.0 / 8, 2.0 / 12, 3.0 / 12}) {
		t.Errorf("the ratio of waits is %v", got)
	}
}
