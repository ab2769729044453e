package membership

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/node/folder"
)

const (
	settlePoll    = 20 * time.Millisecond
	settlePatient = 3 * time.Second // How long a wait may last before it is logged.
	// foundingGrace is how long a node that would found a cluster alone first waits to be called, in case it is a wiped member of one.
	foundingGrace = 3 * maxRejoinGap
)

// Settle returns once the node belongs to a cluster. If this node is to write that cluster's first log entry,
// it returns the founding voters.
//
// A fresh node adopts the cluster that any member has. When exactly the expected number of fresh nodes see each other,
// the lowest id makes up a cluster id, and founds the cluster once all have stored it. A node only ever stores one,
// so two groups that overlap cannot both succeed.
func (g *Gossip) Settle(ctx context.Context) (founders []fsm.NodeID, err error) {
	var logged string
	var seedsCalled bool
	for began := time.Now(); ; {
		record := g.folder.Record()
		step := nextStep(record, g.config.Expect, g.candidates())
		switch {
		case !seedsCalled && (step.cluster != "" || step.settled && record.HasLog && len(record.Peers) == 0):
			// Wiped nodes may find each other, or a cluster that has been given up, before they have heard of the one that they had.
			g.callAll(ctx)
			seedsCalled = true
			continue
		case step.settled:
			return record.Founders, g.settled()
		case len(step.founders) == 1 && g.list != nil && time.Since(began) < foundingGrace:
		case step.cluster != "":
			if err := g.adopt(step); err != nil {
				return nil, err
			}
			continue
		case step.waiting != logged && time.Since(began) > settlePatient:
			logged = step.waiting
			g.config.Logger.Warn("waiting to form or join a cluster", "cause", logged)
		}
		if !wake.Sleep(ctx, settlePoll) {
			return nil, ctx.Err()
		}
	}
}

// candidates leaves out the nodes of a cluster from which another has been recovered.
func (g *Gossip) candidates() []Member {
	var former []string
	for _, other := range g.meetings() {
		former = append(former, other.History.Former...)
	}
	own := g.folder.Record().ID
	return slices.DeleteFunc(g.Members(), func(m Member) bool { return m.ID != own && slices.Contains(former, m.Cluster) })
}

// settled refuses to serve as a cluster of one if the seeds have led to another, which is surely where its clients are meant to go.
func (g *Gossip) settled() error {
	if err := g.rememberPeers(); err != nil {
		return err
	}
	for _, other := range g.meetings() {
		if len(g.config.Seeds) > 0 && g.isAloneBeside(other) {
			return errAlone(other)
		}
	}
	return nil
}

func (g *Gossip) adopt(step step) error {
	if err := g.folder.Update(func(r *folder.Record) { r.Cluster, r.Founders = step.cluster, step.founders }); err != nil {
		return err
	}
	if g.list != nil {
		_ = g.list.UpdateNode(time.Millisecond) // The news spreads whether or not this waits for it.
	}
	return nil
}

// A step is one of: settled; store a cluster id, and perhaps its founders; or wait, for a reason.
type step struct {
	settled  bool
	cluster  string
	founders []fsm.NodeID
	waiting  string
}

func nextStep(self folder.Record, expect int, members []Member) step {
	if self.Cluster != "" {
		for _, id := range self.Founders {
			if !slices.ContainsFunc(members, func(m Member) bool { return m.ID == id && m.Cluster == self.Cluster }) {
				return step{waiting: fmt.Sprintf("node %s has not accepted the new cluster; if it is gone for good, start again with empty data folders", id)}
			}
		}
		return step{settled: true}
	}
	var clusters []string
	var ids []fsm.NodeID
	for _, m := range members {
		if m.Cluster != "" && !slices.Contains(clusters, m.Cluster) {
			clusters = append(clusters, m.Cluster)
		}
		ids = append(ids, m.ID)
	}
	switch {
	case len(clusters) == 1:
		return step{cluster: clusters[0]}
	case len(clusters) > 1:
		return step{waiting: "the nodes in reach belong to different clusters; give each cluster its own secret"}
	case expect == 0:
		return step{waiting: "no node in reach has a cluster; to found one, give every node --expect with the number of nodes"}
	case expect == 1 && !slices.ContainsFunc(members, func(m Member) bool { return m.ID != self.ID && m.Expect != 0 }):
		return step{cluster: rand.Text(), founders: []fsm.NodeID{self.ID}} // Any others only join.
	case len(members) != expect:
		return step{waiting: fmt.Sprintf("--expect is %d and %d nodes are in reach", expect, len(members))}
	}
	for i, m := range members {
		if m.Expect != expect {
			return step{waiting: fmt.Sprintf("--expect is %d here and %d on node %s; make them equal", expect, m.Expect, m.ID)}
		}
		if i > 0 && folder.Name(m.ID) == folder.Name(ids[i-1]) {
			return step{waiting: fmt.Sprintf("two nodes are named %q; start one with an empty data folder and another --name", folder.Name(m.ID))}
		}
	}
	if ids[0] != self.ID {
		return step{waiting: fmt.Sprintf("node %s is to found the cluster", ids[0])}
	}
	return step{cluster: rand.Text(), founders: ids}
}
