package fsm

import (
	"math"
	"testing"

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
