package fsm

import (
	"math"
	"testing"
	"time"

	"github.com/ferrymq/ferry/message"
)

// fillTopic is generator.fill for the commands of RocketMQ's clients.
func (g generator) fillTopic(cmd Command) {
	client, partition := pick(g, "k", "l", "m"), func() uint32 { return mostly(g, g.Uint32N(3), math.MaxUint32) }
	switch cmd := cmd.(type) {
	case *DeclareTopic:
		*cmd = DeclareTopic{mostly(g, g.queue(), RetryPrefix+g.group(), DeadPrefix+g.group()), partition(), g.oneIn(3)}
	case *Append:
		cmd.Publishings = some(g, 4, func() Publishing {
			p := carry(&message.Message{Key: g.groupName().Stream, Handling: message.Handling{Partition: uint16(partition() + 1)}, Body: make([]byte, g.IntN(10))})
			p.Schedule = g.schedule()
			return p
		})
	case *Enrol:
		*cmd = Enrol{client, some(g, 2, func() Enrolment {
			return Enrolment{g.group(), some(g, 2, func() Subscription { return Subscription{Stream: g.groupName().Stream, Version: g.Uint64N(2)} })}
		})}
	case *Tell:
		cmd.Client, cmd.Carried = client, g.publishing().Carried
	case *StoreOffsets:
		*cmd = StoreOffsets{g.groupName(), some(g, 2, func() Position { return Position{partition(), g.Uint64N(3)} })}
	case *StartGroup:
		*cmd = StartGroup{g.groupName(), partition()}
	case *LockPartitions:
		*cmd = LockPartitions{g.group(), client, some(g, 2, func() StreamPartition { return StreamPartition{g.groupName().Stream, partition()} }), g.oneIn(3)}
	default:
		g.tb.Fatalf("the generator cannot make a %T", cmd)
	}
}

// checkRosters checks that rosters and attendees are each other's index, and outlive neither a connection nor a permission.
func checkRosters(tb testing.TB, s *State) {
	attendees, seats := 0, 0
	for _, conn := range s.connections {
		a := conn.attendee
		if a == nil {
			continue
		}
		id := identity{user: conn.user, vhost: a.vhost, grant: conn.user.grants[a.vhost.name]}
		if attendees++; s.vhosts[a.vhost.name] != a.vhost || a.vhost.attendees[a.client][conn.id] != a || id.grant == nil {
			tb.Fatalf("connection %d is client %q of a virtual host that does not have it", conn.id, a.client)
		}
		for group, subscriptions := range a.groups {
			if seats++; a.vhost.rosters[group].seats[conn.id] != a || (&call{identity: id}).mayEnrol(Enrolment{group, subscriptions}) != nil {
				tb.Fatalf("connection %d should not be in group %q", conn.id, group)
			}
		}
	}
	for _, v := range s.vhosts {
		for _, ofClient := range v.attendees {
			attendees -= max(len(ofClient), 1)
		}
		for _, r := range v.rosters {
			seats -= max(len(r.seats), 1)
		}
	}
	if attendees != 0 || seats != 0 || s.stirred != nil || len(s.labelled) != len(s.streams) {
		tb.Fatalf("%d attendees and %d seats have no connection, %d rosters are not told, and %d streams have %d labels",
			-attendees, -seats, len(s.stirred), len(s.streams), len(s.labelled))
	}
}

func TestFailedMessagesFollowRocketMQsSchedule(t *testing.T) {
	var total time.Duration
	for retries := range int32(16) {
		stream, delay := Failure{Group: "g", Retries: retries, MaxRetries: 16}.Next()
		if total += delay; stream != "%RETRY%g" || retries == 0 && delay != 10*time.Second {
			t.Errorf("after %d retries it goes to %s in %v", retries, stream, delay)
		}
	}
	if want := 4*time.Hour + 45*time.Minute + 40*time.Second; total != want {
		t.Errorf("the retries take %v, want %v", total, want)
	}
	for failure, want := range map[Failure]string{
		{"g", 16, 16, 0}: "%DLQ%g 0s", {"g", 0, 16, -1}: "%DLQ%g 0s", {"g", 0, 0, 0}: "%DLQ%g 0s",
		{"g", 5, 16, 1}: "%RETRY%g 1s", {"g", 0, 16, 99}: "%RETRY%g 2h0m0s", {"g", 50, 99, 0}: "%RETRY%g 2h0m0s",
	} {
		if stream, delay := failure.Next(); stream+" "+delay.String() != want {
			t.Errorf("%+v goes to %s in %v, want %s", failure, stream, delay, want)
		}
	}
}

func TestLocatorsOutlastTheirBits(t *testing.T) {
	c := newCluster(t)
	c.must(guest, &DeclareTopic{Name: "old", Partitions: 1})
	c.state.lastID += 1<<labelBits - 1 // The next id has the first stream's label.
	c.must(guest, &DeclareTopic{Name: "new", Partitions: MaxPartitions})
	c.state.vhosts[DefaultVHost].queues["new"].stream.partitions[MaxPartitions-1].next = 1<<offsetBits - 1
	for _, want := range []Located{{"old", 0, Record{}}, {"new", MaxPartitions - 1, Record{Offset: 1<<offsetBits - 1}}, {"new", MaxPartitions - 1, Record{Offset: 1 << offsetBits}}} {
		p := carry(&message.Message{Key: want.Stream, Handling: message.Handling{Partition: MaxPartitions}})
		locator := c.must(guest, &Append{[]Publishing{p}}).Placed[0].Locator
		if got, err := c.state.Locate(guest, locator); err != nil || got.Stream != want.Stream || got.Partition != want.Partition || got.Offset != want.Offset {
			t.Errorf("%x finds %+v (%v), want %+v", locator, got, err, want)
		}
	}
}
