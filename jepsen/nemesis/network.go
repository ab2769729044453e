package nemesis

import (
	"slices"
	"time"

	"github.com/ferrymq/ferry/jepsen/agent"
	"github.com/ferrymq/ferry/jepsen/cluster"
)

// links makes a condition that sets every node's link to every other.
func (t *turn) links(link func(from, to cluster.Node) agent.Link) cluster.Condition {
	return func(from cluster.Node, s *cluster.State) {
		for _, to := range t.Cluster.All() {
			for _, address := range t.Cluster.PeerAddresses(to) {
				if from != to {
					l := link(from, to)
					l.Fault = t.fault
					s.Links[address] = l
				}
			}
		}
	}
}

// partition loses the traffic that drops picks. One time in three, the connections that it silences never recover.
func (t *turn) partition(d time.Duration, drops func(from, to cluster.Node) bool) error {
	forget := t.random.IntN(3) == 0
	if forget {
		t.note("connections forgotten")
	}
	return t.order(d, t.links(func(from, to cluster.Node) agent.Link {
		return agent.Link{DropOut: drops(from, to), DropIn: drops(to, from), Forget: forget}
	}))
}

func crosses(side []cluster.Node) func(from, to cluster.Node) bool {
	return func(from, to cluster.Node) bool { return slices.Contains(side, from) != slices.Contains(side, to) }
}

func isolate(choose choice) func(*turn) error {
	return func(t *turn) error { return t.partition(t.duration(), crosses(t.pick(choose))) }
}

func oneWay(t *turn) error {
	victim := t.pick(anyone)[0]
	if t.toss() {
		t.note("outwards")
		return t.partition(t.duration(), func(from, _ cluster.Node) bool { return from == victim })
	}
	t.note("inwards")
	return t.partition(t.duration(), func(_, to cluster.Node) bool { return to == victim })
}

func bridge(t *turn) error {
	side := t.pick(majority)
	t.note("the first reaches all")
	return t.partition(t.duration(), func(from, to cluster.Node) bool { return from != side[0] && to != side[0] && crosses(side)(from, to) })
}

func flapping(t *turn) error {
	for end := time.Now().Add(t.duration() + time.Second); time.Now().Before(end) && t.ctx.Err() == nil; {
		drops := crosses(minority(t, t.shuffled(t.Cluster.Members())))
		t.hold(t.between(50*time.Millisecond, 600*time.Millisecond), t.links(func(from, to cluster.Node) agent.Link {
			return agent.Link{DropOut: drops(from, to), DropIn: drops(from, to)}
		}))
		t.sleep(t.between(0, 200*time.Millisecond))
	}
	return t.missed()
}

func slowLinks(t *turn) error {
	slow, delay := t.pick(some), t.between(5*time.Millisecond, 300*time.Millisecond).Round(time.Millisecond)
	t.note("%v", delay)
	return t.order(t.duration(), t.links(func(from, to cluster.Node) agent.Link {
		if slices.Contains(slow, from) || slices.Contains(slow, to) {
			return agent.Link{Delay: delay}
		}
		return agent.Link{}
	}))
}

// doors sets the link between some nodes and their clients.
func (t *turn) doors(nodes []cluster.Node, link agent.Link) cluster.Condition {
	link.Fault = t.fault
	return func(n cluster.Node, s *cluster.State) {
		for _, address := range t.Cluster.Endpoint(n).Doors() {
			if slices.Contains(nodes, n) {
				s.Links[address] = link
			}
		}
	}
}

// resetClients first holds back the answers for a moment, so that there are some to lose.
func resetClients(t *turn) error {
	nodes := t.pick(some)
	defer t.Cluster.Impose(t.doors(nodes, agent.Link{DropOut: true}))()
	t.sleep(t.between(0, 100*time.Millisecond))
	return t.order(50*time.Millisecond, t.doors(nodes, agent.Link{DropOut: true, Reset: true}))
}

func muteClients(t *turn) error {
	ways := 1 + t.random.IntN(3)
	return t.order(t.duration(), t.doors(t.pick(some), agent.Link{DropOut: ways&1 != 0, DropIn: ways&2 != 0}))
}
