package fsm

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/ferrymq/ferry/message"
)

// crowdSize is too many for two entries' chores.
const crowdSize = 2*choresPerEntry + 100

func lasting(d time.Duration) Value { return Value{Number: int64(d)} }

// newCrowd returns a cluster with a crowd in the queue "jobs", each message named by its number.
func newCrowd(t *testing.T, settings Settings, handling func(i int) message.Handling) *cluster {
	c := newCluster(t)
	c.must(guest, &DeclareQueue{Name: "jobs", Settings: settings})
	cmd := &Publish{}
	for i := range crowdSize {
		m := message.Message{Key: "jobs", Body: fmt.Append(nil, i)}
		if handling != nil {
			m.Handling = handling(i)
		}
		cmd.Publishings = append(cmd.Publishings, carry(&m))
	}
	c.must(guest, cmd)
	return c
}

func (c *cluster) described(name string) QueueInfo {
	info, err := c.state.DescribeQueue(guest, name)
	if err != nil {
		c.tb.Fatal(err)
	}
	return info
}

func (c *cluster) pass(d time.Duration) {
	now := c.stamp.Reached.add(d)
	c.stamp = Stamp{now, now}
}

func (c *cluster) subscribe(prefetch uint32) ConsumerID {
	caller := guest
	caller.Connection = c.must(guest, &Connect{}).Connection
	return c.must(caller, &Subscribe{Queue: "jobs", Prefetch: prefetch}).Consumer
}

// workOff ticks for as long as the leader is told to, and demands bounded progress of each entry, and that none is left.
func (c *cluster) workOff(left func(QueueInfo) uint64) {
	c.tb.Helper()
	ticks := 0
	for next := c.state.NextDeadline(); next != 0 && next <= c.stamp.Reached; next = c.state.NextDeadline() {
		before := left(c.described("jobs"))
		c.commit()
		if done := before - left(c.described("jobs")); done == 0 || done > choresPerEntry {
			c.tb.Fatalf("an entry has dealt with %d of %d messages", done, before)
		}
		if ticks++; ticks == 1 {
			checkInvariants(c.tb, c.state)
			c.state = restored(c.tb, c.state)
		}
	}
	if n := left(c.described("jobs")); n != 0 || ticks < 2 {
		c.tb.Fatalf("%d messages are left after %d entries", n, ticks)
	}
}

func TestCrowdOfExpiriesTakesSeveralEntries(t *testing.T) {
	c := newCrowd(t, Settings{MessageTTL: lasting(time.Minute)}, func(i int) message.Handling {
		return message.Handling{Expires: i%2 == 0, TTL: time.Duration(crowdSize-i) * time.Millisecond, OrderKey: []string{"", "", "k"}[i%3]}
	})
	c.pass(time.Hour)
	c.workOff(func(q QueueInfo) uint64 { return q.Ready })
	if got := c.state.vhosts[DefaultVHost].discarded[discardExpired]; got != crowdSize {
		t.Errorf("%d messages were counted as expired, want %d", got, crowdSize)
	}
}

func TestNoneOfAnExpiredCrowdIsDelivered(t *testing.T) {
	c := newCrowd(t, Settings{MessageTTL: lasting(time.Minute)}, nil)
	c.must(guest, &PauseQueue{"jobs", true})
	holder := c.subscribe(10)
	c.pass(time.Hour)
	c.commit(c.batch("n1", request{guest, &PauseQueue{"jobs", false}}, request{guest, &Publish{Publishings: []Publishing{job("fresh")}}}))
	checkInvariants(t, c.state)
	for range 2 {
		c.commit()
	}
	if held := c.state.consumers[holder].held.items; len(held) != 1 || c.nameOf(held[0].ref) != "fresh" {
		t.Errorf("the consumer has %d messages, want only the fresh one", len(held))
	}
}

func TestCrowdPastALoweredLimitTakesSeveralEntries(t *testing.T) {
	c := newCrowd(t, nil, nil)
	c.must(guest, &UpdateQueue{Name: "jobs", Set: Settings{MaxLength: {Number: 1}}})
	c.workOff(func(q QueueInfo) uint64 { return q.Ready - 1 })
	if kept := c.liveNames(); !slices.Equal(kept, []string{fmt.Sprint(crowdSize - 1)}) {
		t.Errorf("the queue has kept %v, want its last message", kept)
	}
}

func TestCrowdOfRetriesTakesSeveralEntries(t *testing.T) {
	c := newCrowd(t, nil, nil)
	cmd := &Settle{Consumer: c.subscribe(crowdSize), RetryAfter: time.Second}
	for tag := range Tag(crowdSize) {
		cmd.Retry = append(cmd.Retry, crowdSize-tag)
	}
	c.must(guest, cmd)
	c.pass(time.Second)
	c.workOff(func(q QueueInfo) uint64 { return q.Retrying })
	if held := c.state.consumers[cmd.Consumer].held.items; len(held) != crowdSize ||
		!slices.IsSortedFunc(held, func(a, b heldItem) int { return a.ref.Compare(b.ref) }) {
		t.Errorf("%d messages came again, want all %d in order", len(held), crowdSize)
	}
}

func TestCrowdOfDeadLettersTakesSeveralEntries(t *testing.T) {
	c := newCrowd(t, Settings{MaxLength: {}, DeadLetterExchange: {}, DeadLetterKey: {Text: "dead"}}, nil)
	c.must(guest, &DeclareQueue{Name: "dead", Settings: Settings{MaxLength: {Number: 5000}, Overflow: {Number: RejectPublish}}})
	arrived, written := 0, 0
	for range 10 {
		for c.state.HasDeadLetters() {
			cmd := c.forward()
			if written += len(cmd.Letters); len(cmd.Letters) > maxDeadLetterWindow || written > 2*crowdSize {
				t.Fatalf("the leader sends %d dead letters at once, and %d in all for %d", len(cmd.Letters), written, crowdSize)
			}
			c.must(Caller{}, cmd)
		}
		for c.described("dead").Ready > 0 {
			for _, d := range c.must(guest, &Get{Queue: "dead", Limit: maxGetCount}).Deliveries {
				if name := c.nameOf(d.Ref); name != fmt.Sprint(arrived) {
					t.Fatalf("dead letter %s has arrived, want %d", name, arrived)
				}
				arrived++
			}
		}
	}
	if left := c.described("jobs").DeadLetters; arrived != crowdSize || left != 0 {
		t.Errorf("%d dead letters have arrived and %d are left, want %d and none", arrived, left, crowdSize)
	}
}

func TestRememberedIDsAreBounded(t *testing.T) {
	const limit = 100
	c := newCrowd(t, Settings{DedupeWindow: lasting(time.Hour), DedupeMaxIDs: {Number: limit}},
		func(i int) message.Handling { return message.Handling{ID: fmt.Sprint(i)} })
	seen := func() *seenIDs { return c.state.vhosts[DefaultVHost].queues["jobs"].seen }
	if len(seen().inOrder) != limit || len(seen().latest) != limit {
		t.Errorf("the queue remembers %d ids and has indexed %d, want %d", len(seen().inOrder), len(seen().latest), limit)
	}
	c.state = restored(t, c.state)
	for _, step := range []struct{ id, ready int }{{crowdSize - limit, crowdSize}, {crowdSize - limit - 1, crowdSize + 1}} {
		m := message.Message{Key: "jobs", Handling: message.Handling{ID: fmt.Sprint(step.id)}}
		if c.must(guest, &Publish{Publishings: []Publishing{carry(&m)}}); c.described("jobs").Ready != uint64(step.ready) {
			t.Errorf("after id %d comes again, the queue has %d messages, want %d", step.id, c.described("jobs").Ready, step.ready)
		}
	}
	c.pass(time.Hour)
	if c.commit(); seen() != nil || c.state.NextDeadline() != 0 {
		t.Error("the queue keeps ids or a timer after a whole window without any")
	}
}
