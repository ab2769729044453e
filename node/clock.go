package node

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
)

// reckoningMargin is how far the cluster's time may be past a node's reckoning, which misses any time that the node was down.
const reckoningMargin = 10 * time.Second

// stamp reads the cluster's time. It means something only on the leader, which hears from every voter.
func (n *Node) stamp() fsm.Stamp {
	voters := n.consensus.voters()
	now := time.Now()
	readings := make([]ClockReading, 0, len(voters))
	for _, id := range voters {
		if id == n.id {
			readings = append(readings, ClockReading{outside.Wall(now), now, now})
		} else if reading := n.config.Link.Peer(id).Clock; now.Sub(reading.Asked) < clockReadingLife {
			readings = append(readings, reading)
		}
	}
	return majorityTime(readings, len(voters)/2+1, now, n.machine.reckoning.at(now))
}

// clockReadingLife keeps a clock that was once wrong from siding with one that is wrong now. The link renews a reading every second.
const clockReadingLife = time.Second + liveWithin

// majorityTime bounds the latest time that a quorum of the clocks has reached, so that one wrong clock decides nothing.
// With too few readings it returns the zero Stamp.
//
// If some voters are unheard and the others disagree, the readings cannot tell a slow clock from a fast one.
// The upper bound then follows the reckoned time between them: a delay may end a little late, but not early.
func majorityTime(readings []ClockReading, quorum int, now time.Time, reckoned fsm.Time) fsm.Stamp {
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
	ifUnheardAreSlow, ifUnheardAreFast := atMost[len(readings)-quorum], atMost[quorum-1]
	likely := max(reckoned, ifUnheardAreSlow) + fsm.Time(reckoningMargin.Milliseconds())
	return fsm.Stamp{Reached: atLeast[len(readings)-quorum], NotPassed: min(likely, ifUnheardAreFast)}
}

// A reckoning carries the cluster's time forward by the monotonic clock, which no jump of a wall clock touches.
// It runs a thousandth slow, so that it never drifts ahead.
type reckoning struct {
	began time.Time
	base  atomic.Int64 // The latest fsm.Time that the cluster is known to have reached at began.
}

func (r *reckoning) elapsed(now time.Time) int64 { return now.Sub(r.began).Milliseconds() * 999 / 1000 }

// note takes a time that the cluster has reached. Only the apply loop calls it.
func (r *reckoning) note(reached fsm.Time, now time.Time) {
	r.base.Store(max(r.base.Load(), int64(reached)-r.elapsed(now)))
}

func (r *reckoning) at(now time.Time) fsm.Time { return fsm.Time(r.base.Load() + r.elapsed(now)) }
