package nemesis

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/jepsen/agent"
	"github.com/ferrymq/ferry/jepsen/cluster"
)

// Most faults are short, so that many fit in a run. The long ones outlast a session, which ends after 4 s of silence.
const (
	shortestHold, longestShortHold = 300 * time.Millisecond, 2 * time.Second
	shortestLongHold, longestHold  = 4 * time.Second, 7 * time.Second
	oneLongRoundIn                 = 7
)

// A turn is one fault being injected.
type turn struct {
	*Nemesis
	ctx    context.Context
	random *rand.Rand
	fault  agent.Fault
	long   bool
	began  time.Time
	detail string
}

func (t *turn) between(least, most time.Duration) time.Duration {
	return least + time.Duration(t.random.Int64N(int64(most-least)))
}

func (t *turn) toss() bool { return t.random.IntN(2) == 0 }

func (t *turn) sleep(d time.Duration) { wake.Sleep(t.ctx, d) }

func (t *turn) duration() time.Duration {
	if t.long {
		return t.between(shortestLongHold, longestHold)
	}
	return t.between(shortestHold, longestShortHold)
}

// hold imposes a condition for a time.
func (t *turn) hold(d time.Duration, condition cluster.Condition) {
	defer t.Cluster.Impose(condition)()
	t.sleep(d)
}

// on makes a condition that changes the states of some nodes.
func on(nodes []cluster.Node, change func(*cluster.State)) cluster.Condition {
	return func(n cluster.Node, s *cluster.State) {
		if slices.Contains(nodes, n) {
			change(s)
		}
	}
}

// note adds to the strike's detail.
func (t *turn) note(format string, args ...any) {
	t.detail = strings.TrimPrefix(t.detail+", "+fmt.Sprintf(format, args...), ", ")
}

// A choice picks a fault's victims from the members, which are shuffled.
type choice func(t *turn, members []cluster.Node) []cluster.Node

// pick makes a choice, and notes it.
func (t *turn) pick(choose choice) []cluster.Node {
	nodes := choose(t, t.shuffled(t.Cluster.Members()))
	var names []string
	for _, n := range nodes {
		names = append(names, t.Cluster.Name(n))
	}
	t.note("%s", strings.Join(names, " "))
	return nodes
}

func (t *turn) shuffled(nodes []cluster.Node) []cluster.Node {
	t.random.Shuffle(len(nodes), func(i, j int) { nodes[i], nodes[j] = nodes[j], nodes[i] })
	return nodes
}

func everyone(_ *turn, members []cluster.Node) []cluster.Node { return members }
func majority(_ *turn, members []cluster.Node) []cluster.Node { return members[:len(members)/2+1] }
func leader(t *turn, _ []cluster.Node) []cluster.Node         { return []cluster.Node{t.Cluster.Leader(t.ctx)} }

func followers(t *turn, members []cluster.Node) []cluster.Node {
	return without(members, leader(t, members))
}

func follower(t *turn, members []cluster.Node) []cluster.Node { return followers(t, members)[:1] }

func some(t *turn, members []cluster.Node) []cluster.Node {
	return members[:1+t.random.IntN(len(members))]
}

// anyone is the leader half of the time.
func anyone(t *turn, members []cluster.Node) []cluster.Node {
	if t.toss() {
		return leader(t, members)
	}
	return follower(t, members)
}

// minority has the leader in it half of the time.
func minority(t *turn, members []cluster.Node) []cluster.Node {
	first := anyone(t, members)
	return append(first, without(members, first)...)[:1+t.random.IntN((len(members)-1)/2)]
}

// fragile picks from one minority for the whole run. Damage may lie unnoticed, and must not gather on a majority.
func fragile(t *turn, members []cluster.Node) []cluster.Node {
	return t.shuffled(t.Cluster.Members()[:(len(members)-1)/2])[:1]
}

func without(nodes, others []cluster.Node) []cluster.Node {
	return slices.DeleteFunc(slices.Clone(nodes), func(n cluster.Node) bool { return slices.Contains(others, n) })
}

// awaitDown waits until nodes have exited.
func (t *turn) awaitDown(nodes ...cluster.Node) error {
	ctx, cancel := context.WithTimeout(t.ctx, t.Patience)
	defer cancel()
	for _, n := range nodes {
		if !t.Cluster.AwaitDown(ctx, n) {
			return fmt.Errorf("node %s did not stop within %v", t.Cluster.Name(n), t.Patience)
		}
	}
	return nil
}

// poll tries until it succeeds or a limit has passed.
func (t *turn) poll(limit time.Duration, try func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(t.ctx, limit)
	defer cancel()
	return cluster.Poll(ctx, func() error { return try(ctx) })
}

func (t *turn) awaitReady(n cluster.Node, limit time.Duration) error {
	return t.poll(limit, func(ctx context.Context) error { return t.Cluster.Ready(ctx, n) })
}
