package node

import (
	"testing"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

func TestMajorityTime(t *testing.T) {
	now := time.UnixMilli(1_000_000)
	exact := func(offset time.Duration) ClockReading { return ClockReading{now.Add(offset), now, now} }
	// Read between 30 and 10 ms ago, when it said 20 ms ago.
	vague := ClockReading{now.Add(-20 * time.Millisecond), now.Add(-30 * time.Millisecond), now.Add(-10 * time.Millisecond)}
	for name, c := range map[string]struct {
		readings []ClockReading
		want     fsm.Stamp
	}{
		"one clock is fast":        {[]ClockReading{exact(time.Hour), exact(0), exact(-time.Second)}, fsm.Stamp{Reached: 1_000_000, NotPassed: 1_000_000}},
		"one clock is slow":        {[]ClockReading{exact(-time.Hour), exact(0), exact(time.Second)}, fsm.Stamp{Reached: 1_000_000, NotPassed: 1_000_000}},
		"one is fast, one unheard": {[]ClockReading{exact(time.Hour), exact(0)}, fsm.Stamp{Reached: 1_000_000, NotPassed: 1_010_000}},
		"one is slow, one unheard": {[]ClockReading{exact(-time.Minute), exact(0)}, fsm.Stamp{Reached: 940_000, NotPassed: 1_000_000}},
		"both agree, one unheard":  {[]ClockReading{exact(0), exact(0)}, fsm.Stamp{Reached: 1_000_000, NotPassed: 1_000_000}},
		"round trips widen it":     {[]ClockReading{exact(0), vague, vague}, fsm.Stamp{Reached: 999_990, NotPassed: 1_000_010}},
		"no majority is heard":     {[]ClockReading{exact(0)}, fsm.Stamp{}},
	} {
		if got := majorityTime(c.readings, 2, now, 995_000); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestAReckoningGoesOnWhileTheClustersTimeStands(t *testing.T) {
	r := reckoning{began: time.Now()}
	after := func(seconds time.Duration) time.Time { return r.began.Add(seconds * time.Second) }
	r.note(500_000, after(0))
	r.note(500_000, after(100))
	if got := r.at(after(100)); got != 599_900 {
		t.Errorf("after 100 s it is %d", got)
	}
	r.note(700_000, after(100))
	if got := r.at(after(101)); got != 700_999 {
		t.Errorf("a second after the cluster reached 700000, it is %d", got)
	}
}
