package nemesis

import (
	"cmp"
	"syscall"
	"time"

	"github.com/ferrymq/ferry/jepsen/cluster"
)

func killed(s *cluster.State)     { s.End = syscall.SIGKILL }
func terminated(s *cluster.State) { s.End = cmp.Or(s.End, syscall.SIGTERM) }
func paused(s *cluster.State)     { s.Paused = true }

func kill(choose choice) func(*turn) error {
	return func(t *turn) error { return t.signal(t.duration(), t.pick(choose), killed) }
}

func pause(choose choice) func(*turn) error {
	return func(t *turn) error { return t.signal(t.duration(), t.pick(choose), paused) }
}

// whileDown ends a node, does something once it has exited, and starts it again.
func (t *turn) whileDown(n cluster.Node, end func(*cluster.State), do func() error) error {
	defer t.Cluster.Impose(on([]cluster.Node{n}, end))()
	if err := t.awaitDown(n); err != nil {
		return err
	}
	return do()
}

func nothing() error { return nil }

// restartGrace is how long a rolling restart waits for a node. Another fault of the round may be keeping it out.
const restartGrace = time.Second

func rollingRestart(t *turn) error {
	bit := false
	for _, n := range t.pick(everyone) {
		bit = bit || t.Cluster.Running(n)
		if err := t.whileDown(n, terminated, nothing); err != nil {
			return err
		}
		_ = t.awaitReady(n, restartGrace)
	}
	return missedUnless(bit)
}

// brokenHandover stops the followers around the moment at which one of them is asked to take over.
func brokenHandover(t *turn) error {
	stopping := t.pick(leader)
	bit := t.Cluster.Running(stopping[0])
	defer t.Cluster.Impose(on(stopping, terminated))()
	t.sleep(t.between(0, 3*time.Millisecond))
	stop := paused
	if t.toss() {
		stop = killed
	}
	t.hold(t.duration(), on(without(t.Cluster.Members(), stopping), stop))
	return cmp.Or(t.awaitDown(stopping...), missedUnless(bit))
}
