package node

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
)

// stamp reads the cluster's time. It means something only on the leader, which hears from every voter.
func (n *Node) stamp() fsm.Stamp {
	voters := n.consensus.voters()
	now := time.Now()
	readings := make([]ClockReading, 0, len(voters))
	for _, id := range voters {
		if id == n.id {
			readings = append(readings, ClockReading{outside.Wall(now), now, now})
		} else if reading := n.config.Link.Peer(id).Clock; !reading.Wall.IsZero() {
			readings = append(readings, reading)
		}
	}
	return majorityTime(readings, len(voters)/2+1, now)
}

// majorityTime bounds the latest time that a quorum of the clocks has reached, so that one wrong clock decides nothing.
// With too few readings it returns the zero Stamp.
func majorityTime(readings []ClockReading, quorum int, now time.Time) fsm.Stamp {
	if len(readings) < quorum {
		return fsm.Stamp{}
	}
	var atLeast, atMost []fsm.Time
	for _, r := range readings {
		atLeast = append(atLeast, fsm.Floor(r.Wall.Add(now.Sub(r.Answered))))
		atMost = append(atMost, fsm.Ceil(r.Wall.Add(now.Sub(r.Asked))))
	}
	slices.Sort(atLeast)
	slices.Sort(atMost)
	return fsm.Stamp{Reached: atLeast[len(readings)-quorum], NotPassed: atMost[len(readings)-quorum]}
}
