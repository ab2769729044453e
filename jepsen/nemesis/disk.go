package nemesis

import (
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/jepsen/agent"
	"github.com/ferrymq/ferry/jepsen/cluster"
)

// A moment is when to crash: at one of the first calls to the disk whose paths fit a pattern.
type moment struct {
	pattern string
	calls   int
}

var (
	inSnapshot   = moment{`^snapshots/`, 5}
	inCompaction = moment{`\.(kept|spare)$`, 3}
	inInstall    = moment{`staging|install-`, 8}
)

// hungDiskLimit is past the 10 s after which a node gives up on a write.
const hungDiskLimit = 11 * time.Second

// trapWait is how long a crash waits for its moment.
func (t *turn) trapWait() time.Duration {
	if t.Insist {
		return t.Patience
	}
	return longestHold
}

// newCrash loses all that was not synced, or half of it, or a little.
func (t *turn) newCrash(powerLoss bool) agent.Crash {
	crash := agent.Crash{PowerLoss: powerLoss, Survival: []float64{0, 0.5, 0.9}[t.random.IntN(3)], Seed: t.random.Uint64()}
	if powerLoss {
		t.note("power loss that %.0f%% survives", 100*crash.Survival)
	}
	return crash
}

func (t *turn) crashDuring(m moment) agent.Crash {
	crash := t.newCrash(t.toss())
	crash.At, crash.Skip = m.pattern, t.random.IntN(m.calls)
	return crash
}

func crashing(nodes []cluster.Node, crash agent.Crash) cluster.Condition {
	return func(n cluster.Node, s *cluster.State) {
		if own := crash; slices.Contains(nodes, n) {
			own.Seed += uint64(n)
			s.Disk.Crash = &own
		}
	}
}

// awaitTrap returns once one of the nodes has crashed as it was told to.
func (t *turn) awaitTrap(nodes []cluster.Node) error {
	return t.poll(t.trapWait(), func(context.Context) error {
		if slices.ContainsFunc(nodes, t.Cluster.Trapped) {
			return nil
		}
		return errMissed
	})
}

func losePower(choose choice) func(*turn) error {
	return func(t *turn) error {
		nodes := t.pick(choose)
		defer t.Cluster.Impose(crashing(nodes, t.newCrash(true)))()
		err := t.awaitTrap(nodes) // Another fault may have them down or paused.
		t.sleep(t.between(shortestHold, time.Second))
		return err
	}
}

// crashAt sets a trap on every node, and lifts the rest once one has sprung.
func crashAt(m moment) func(*turn) error {
	return func(t *turn) error {
		nodes := t.Cluster.Members()
		defer t.Cluster.Impose(crashing(nodes, t.crashDuring(m)))()
		err := t.awaitTrap(nodes)
		if err == nil {
			t.began = time.Now()
			t.pick(func(*turn, []cluster.Node) []cluster.Node {
				return slices.DeleteFunc(slices.Clone(nodes), func(n cluster.Node) bool { return !t.Cluster.Trapped(n) })
			})
		}
		return err
	}
}

func fullDisk(t *turn) error {
	return t.hold(t.duration(), on(t.pick(some), func(s *cluster.State) { s.Disk.Full = true }))
}

func failingSync(t *turn) error {
	return t.hold(t.duration(), on(t.pick(some), func(s *cluster.State) { s.Disk.FailSync = true }))
}

func hangingSync(t *turn) error {
	d := t.duration()
	if t.long {
		d = hungDiskLimit
	}
	return t.hold(d, on(t.pick(minority), func(s *cluster.State) { s.Disk.HangSync = true }))
}
