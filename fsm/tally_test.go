package fsm

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ferrymq/ferry/message"
)

// The model is how many were published in each second.
func TestRatesAndHistoryFollowTheLogsTime(t *testing.T) {
	c, random := newCluster(t), rand.New(rand.NewPCG(1, 1))
	c.must(guest, &DeclareQueue{Name: "jobs"})
	model := map[second]int{}
	between := func(from, to second) (count int) {
		for at, n := range model {
			if from <= at && at < to {
				count += n
			}
		}
		return count
	}
	rateAt := func(at second) Rates { return Rates{Published: float64(between(at-RateSeconds, at)) / RateSeconds} }
	for step := range 600 {
		c.pass([]time.Duration{0, 300 * time.Millisecond, time.Second, 2 * time.Second, 7 * time.Second}[random.IntN(5)])
		for range random.IntN(3) {
			c.must(guest, publishing(message.Message{Key: "jobs"}, Schedule{}))
			model[c.stamp.Reached.second()]++
		}
		sv := surveyOf(c.state)
		sv.Now = c.stamp.Reached // There may have been no entry.
		now := sv.Now.second()
		queues, _ := listed(sv.Queues(guest, QueueSearch{}))
		o, _ := sv.Overview(guest, true)
		if want := rateAt(now); queues[0].Rates != want || o.Rates != want {
			t.Fatalf("at step %d the rates are %+v and %+v, want %+v", step, queues[0].Rates, o.Rates, want)
		}
		if step%100 == 99 {
			for i, got := range restored(t, c.state).samples(sv.Now) {
				at := now - HistorySeconds + 1 + second(i)
				if want := (Sample{Time(at * 1000), rateAt(at), uint64(between(0, at)), 0}); got != want {
					t.Fatalf("at step %d, sample %d is %+v, want %+v", step, i, got, want)
				}
			}
		}
	}
	if len(c.state.history) > HistorySeconds+RateSeconds+1 {
		t.Errorf("the history has grown to %d marks", len(c.state.history))
	}
}

func TestQuietQueuesKeepNoMeterAndSetNoTimer(t *testing.T) {
	c := newCluster(t)
	c.repeat(2*maxTimersPerEntry, usedQueue)
	if next := c.state.NextDeadline(); next != 0 {
		t.Errorf("a timer is set for %v", sinceStart(next))
	}
	c.pass((RateSeconds + 1) * time.Second)
	for range 3 {
		c.must(Caller{}, &Barrier{})
	}
	for _, q := range c.state.queues {
		if q.tally.meter != nil || c.state.meterChecks != nil {
			t.Fatalf("queue %s has a meter, or %d wait for a check", q.name, len(c.state.meterChecks))
		}
	}
}

// This is no scenario, since a snapshot leaves out the rates.
func TestQueueGrowsWhileItsBacklogIsOldAndMoreArriveThanLeave(t *testing.T) {
	s := newScript(t, false)
	play(s, []string{"declare-queue q\nsubscribe erin q prefetch=1\npublish queue=q m1 m2 m3"})
	for _, step := range [][2]string{
		{"wait 1s", "q is not stuck oldest=1s"},
		{"wait 9s", "q is not stuck oldest=10s"},
		{"publish queue=q m4 m5 m6\nack erin 1\nwait 1s",
			"q is stuck oldest=11s growing: growing faster than it drains: 1.0 a second arrive, and 0.3 are acknowledged"},
		{"wait 3s\npublish queue=q m7\nack erin 2\nwait 1s", "q is not stuck oldest=15s"},
	} {
		if play(s, []string{step[0], "show stuck q"}); s.printed[0] != step[1] {
			t.Errorf("after %q, got %q, want %q", step[0], s.printed, step[1])
		}
	}
}
