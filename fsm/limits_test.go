package fsm

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/message"
)

func (c *cluster) fillJobs(count int, p Publishing) {
	c.must(guest, &DeclareQueue{Name: "jobs"})
	c.must(guest, &Publish{Publishings: slices.Repeat([]Publishing{p}, count)})
}

func TestLongBacklogKeepsItsOrder(t *testing.T) {
	c := newCluster(t)
	c.must(guest, &DeclareQueue{Name: "jobs"})
	var published, received []string
	for round := range 8 {
		cmd := &Publish{}
		for i := range 1500 {
			name := fmt.Sprint(round, strings.Repeat("-", 1+i%200), i)
			published, cmd.Publishings = append(published, name), append(cmd.Publishings, job(name))
		}
		c.must(guest, cmd)
		c.state = restored(t, c.state)
		for _, d := range c.must(guest, &Get{Queue: "jobs", Limit: maxGetCount}).Deliveries {
			received = append(received, c.nameOf(d.Ref))
		}
	}
	if len(received) != 8000 || !slices.Equal(received, published[:8000]) {
		t.Errorf("received %d messages, want the first 8000 in order", len(received))
	}
}

func TestGetStopsAtOneMebibyte(t *testing.T) {
	c := newCluster(t)
	c.fillJobs(5, job(strings.Repeat("x", 400<<10)))
	if r := c.must(guest, &Get{Queue: "jobs", Limit: 5}); len(r.Deliveries) != 3 || r.Count != 2 {
		t.Errorf("got %d messages and left %d, want 3 and 2", len(r.Deliveries), r.Count)
	}
}

func TestCrowdOfTimersTakesSeveralEntries(t *testing.T) {
	c := newCluster(t)
	c.fillJobs(maxTimersPerEntry+1, job("m"))
	c.commit(c.batch("n1", slices.Repeat([]request{{guest, &Get{Queue: "jobs"}}}, maxTimersPerEntry+1)...))
	c.stamp.Reached = c.stamp.Reached.add(DefaultLease)
	for _, want := range []uint64{1, 0} {
		if c.state.NextDeadline() != c.stamp.Reached {
			t.Fatal("the leader is not told that timers are due")
		}
		c.commit()
		if q, _ := c.state.DescribeQueue(guest, "jobs"); q.Unacked != want {
			t.Fatalf("%d leases are left, want %d", q.Unacked, want)
		}
	}
}

func TestOldestRefusalIsForgottenRatherThanConfirmed(t *testing.T) {
	c := newCluster(t)
	c.must(guest, &Publish{Sequence: Sequence{Publisher: "p", First: 1}, Publishings: make([]Publishing, maxRememberedRefusals+1)})
	again := c.must(guest, &Publish{Sequence: Sequence{Publisher: "p", First: 1}, Publishings: make([]Publishing, 2)}).Refusals
	if len(again) != 2 || CodeOf(again[0].Err) != OutcomeUnknown || CodeOf(again[1].Err) != Invalid {
		t.Errorf("a resend is answered %v, want an unknown outcome and then the first refusal", again)
	}
}

func TestUndecidedHeadersAreBounded(t *testing.T) {
	c := newCluster(t)
	c.must(guest, &DeclareQueue{Name: "jobs"})
	m := message.Message{Key: "jobs", Headers: message.Table{{Name: "h", Value: message.Text(strings.Repeat("x", 100))}}}
	second := &Prepare{ID: "second", Group: "g", Publishings: []Publishing{carry(&m)}}
	c.must(guest, &Prepare{ID: "first", Group: "g", Publishings: second.Publishings})
	c.state.vhosts[DefaultVHost].undecided.bytes += maxUndecidedBytes - 200
	if err := c.commit(c.batch("n1", request{guest, second})).Answers[0].Err; CodeOf(err) != TooLarge {
		t.Errorf("past the limit, got %v", err)
	}
	c.must(guest, &Decide{ID: "first"})
	c.must(guest, second)
}

func TestListsComeInPages(t *testing.T) {
	c := newCluster(t)
	later := job("m")
	later.Delay = time.Second
	c.fillJobs(PageSize+1, later)
	for i := range PageSize + 1 {
		c.must(guest, &Prepare{ID: fmt.Sprint(i), Group: "g", Publishings: []Publishing{later}})
	}
	c.must(guest, &DeleteQueue{Name: "jobs"})
	c.stamp.Reached = c.stamp.Reached.add(time.Second)
	c.must(Caller{}, c.release(c.state.DueBy(c.stamp.Reached, 2*PageSize)))

	var afterParked ParkedID
	var afterID string
	for _, want := range []int{PageSize, 1, 0} {
		parked, _ := c.state.ListParked(guest, afterParked)
		undecided, _ := c.state.ListTransactions(guest, afterID)
		if len(parked) != want || len(undecided) != want {
			t.Fatalf("pages have %d parked and %d undecided messages, want %d", len(parked), len(undecided), want)
		}
		if want > 0 {
			afterParked, afterID = parked[want-1].ID, undecided[want-1].ID
		}
	}
}
