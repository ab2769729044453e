package nemesis

import (
	"context"
	"slices"
	"time"

	"github.com/ferrymq/ferry/jepsen/agent"
	"github.com/ferrymq/ferry/jepsen/cluster"
)

// A moment is when to crash: at one of the first calls to the disk that fit a pattern, from the first that fits another on.
type moment struct {
	after, at string
	calls     int
}

var (
	inSnapshot   = moment{"", ` snapshots/`, 5}
	inCompaction = moment{"", `\.(kept|spare)$`, 3}
	// inInstall has an install's steps: staging the bodies, sealing them, storing the snapshot, and switching the log.
	inInstall = []moment{
		{"", `staging`, 8},
		{sealing, sealing + `|^sync messages$`, 2},
		{sealing, ` snapshots`, 9},
		{`^remove messages/log$`, ` messages(/log)?$`, 3},
	}
)

const sealing = `^rename messages/install-`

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
	crash := agent.Crash{Fault: t.fault, PowerLoss: powerLoss, Survival: []float64{0, 0.5, 0.9}[t.random.IntN(3)], Seed: t.random.Uint64()}
	if powerLoss {
		t.note("power loss that %.0f%% survives", 100*crash.Survival)
	}
	return crash
}

func (t *turn) crashDuring(m moment) agent.Crash {
	crash := t.newCrash(t.toss())
	crash.After, crash.At, crash.Skip = m.after, m.at, t.random.IntN(m.calls)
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

// losePower bites if it takes all of its nodes, and some sectors with them.
func losePower(choose choice) func(*turn) error {
	return func(t *turn) error {
		nodes := t.pick(choose)
		_ = t.poll(longestShortHold, func(context.Context) error { // Another fault may have them down.
			return missedUnless(!slices.ContainsFunc(nodes, func(n cluster.Node) bool { return !t.Cluster.Running(n) }))
		})
		t.began = time.Now()
		defer t.Cluster.Impose(crashing(nodes, t.newCrash(true)))()
		crashed := t.awaitCrashes(len(nodes), longestShortHold)
		t.sleep(t.between(shortestHold, time.Second))
		return missedUnless(len(crashed) == len(nodes) && t.lostSectors() > 0)
	}
}

// crashAt sets a trap on every node, and lifts the rest once one has sprung.
func crashAt(m moment) func(*turn) error {
	return func(t *turn) error {
		defer t.Cluster.Impose(crashing(t.Cluster.Members(), t.crashDuring(m)))()
		crashed := t.awaitCrashes(1, t.trapWait())
		if len(crashed) > 0 {
			t.began = time.Now()
			t.pick(func(*turn, []cluster.Node) []cluster.Node { return crashed })
		}
		return t.noteTrap()
	}
}

// noteTrap says at which call a trap has sprung, if it has.
func (t *turn) noteTrap() error {
	bites := t.bites()
	if len(bites) > 0 {
		t.note("%s", bites[0].What)
	}
	return missedUnless(len(bites) > 0)
}

func fullDisk(t *turn) error {
	return t.order(t.duration(), on(t.pick(some), func(s *cluster.State) { s.Disk.Fault, s.Disk.Full = t.fault, true }))
}

func failingSync(t *turn) error {
	return t.order(t.duration(), on(t.pick(some), func(s *cluster.State) { s.Disk.Fault, s.Disk.FailSync = t.fault, true }))
}

func hangingSync(t *turn) error {
	d := t.duration()
	if t.long {
		d = hungDiskLimit
	}
	return t.order(d, on(t.pick(minority), func(s *cluster.State) { s.Disk.Fault, s.Disk.HangSync = t.fault, true }))
}
