package lab

import "testing"

func TestSpread(t *testing.T) {
	rates := []float64{30, 10, 100, 20}
	for rounds, want := range map[int]spread{1: {30, 30, 30}, 3: {10, 30, 100}, 4: {10, 25, 100}} {
		if got := spreadOf(rounds, func(round int) float64 { return rates[round] }); got != want {
			t.Errorf("over %d rounds, got %v, want %v", rounds, got, want)
		}
	}
}
