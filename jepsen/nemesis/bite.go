package nemesis

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/jepsen/agent"
	"github.com/ferrymq/ferry/jepsen/cluster"
)

// This file decides whether a fault has bitten. One that has not is missed.

// missedUnless returns errMissed for a fault that has not bitten.
func missedUnless(bit bool) error {
	if bit {
		return nil
	}
	return errMissed
}

func (t *turn) bites() []agent.Bite {
	return slices.Concat(slices.Collect(maps.Values(t.Cluster.Bites(t.fault)))...)
}

// missed returns errMissed until some node has reported a bite.
func (t *turn) missed() error { return missedUnless(len(t.bites()) > 0) }

func (t *turn) lostSectors() (sum int) {
	for _, b := range t.bites() {
		sum += b.Sectors
	}
	return sum
}

// order is hold for a condition that the nodes' agents carry out, and whose effect they report.
func (t *turn) order(d time.Duration, condition cluster.Condition) error {
	lift := t.Cluster.Impose(condition)
	if t.sleep(d); t.Insist {
		_ = t.poll(longestShortHold, func(context.Context) error { return t.missed() })
	}
	lift()
	return t.missed()
}

// signal is hold for a condition that stops or ends processes, of which there must be one.
func (t *turn) signal(d time.Duration, nodes []cluster.Node, change func(*cluster.State)) error {
	bit := slices.ContainsFunc(nodes, t.Cluster.Running)
	t.hold(d, on(nodes, change))
	return missedUnless(bit)
}

// awaitCrashes returns the nodes that have crashed as they were told to, once there are so many or the limit has passed.
func (t *turn) awaitCrashes(count int, limit time.Duration) (crashed []cluster.Node) {
	_ = t.poll(limit, func(context.Context) error {
		crashed = slices.Sorted(maps.Keys(t.Cluster.Bites(t.fault)))
		return missedUnless(len(crashed) >= count)
	})
	return crashed
}
