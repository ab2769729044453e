package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/node/membership"
)

// Cluster is the cluster as one node sees it, with or without a majority. Its JSON is that of /api/cluster.
type Cluster struct {
	Leader  string      `json:"leader"` // Its name, or "".
	Version fsm.Version `json:"version"`
	Alarm   string      `json:"alarm"`
	Nodes   []Member    `json:"nodes"`
}

// A Member is a node that Raft counts as part of the cluster.
type Member struct {
	Name          string     `json:"name"`
	ID            fsm.NodeID `json:"id"`
	ClientAddress string     `json:"address"`
	Voter         bool       `json:"voter"`
	Alive         bool       `json:"alive"`
	Leads         bool       `json:"leads"`
	Drained       bool       `json:"drained"`

	// Only Status sets these. The report is nil for a node that did not answer.
	Lag    uint64  `json:"lag"`
	Report *Report `json:"report"`
}

// canVote reports whether a member of a Status counts towards a majority now.
func (m Member) canVote() bool {
	return m.Voter && m.Report != nil && m.Report.State != stateCatchingUp
}

// ClusterName returns the name that an administrator has given the cluster, as this node has it.
func (n *Node) ClusterName() (name string) {
	n.machine.view(func(state *fsm.State) { name = state.ClusterName() })
	return name
}

// Cluster lists the members by name, without asking any.
func (n *Node) Cluster() Cluster {
	leader := n.consensus.leader()
	cluster := Cluster{Leader: folder.Name(leader), Version: n.version(), Alarm: n.Alarm(), Nodes: []Member{}}
	alive := n.config.Gossip.Members()
	for _, server := range n.consensus.members() {
		id := fsm.NodeID(server.ID)
		member := Member{
			Name: folder.Name(id), ID: id, Voter: server.Suffrage == raft.Voter, Leads: id == leader,
			Alive: slices.ContainsFunc(alive, func(m membership.Member) bool { return m.ID == id }),
		}
		n.machine.view(func(state *fsm.State) {
			member.ClientAddress, member.Drained = state.Session(id).ClientAddress, state.Standing(id) != fsm.Serving
		})
		cluster.Nodes = append(cluster.Nodes, member)
	}
	slices.SortFunc(cluster.Nodes, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return cluster
}

// Status is Cluster with each member's own report.
func (n *Node) Status(ctx context.Context) Cluster { return n.statusWithin(ctx, statusTimeout) }

func (n *Node) statusWithin(ctx context.Context, timeout time.Duration) Cluster {
	cluster := n.Cluster()
	var asking sync.WaitGroup
	for i, member := range cluster.Nodes {
		asking.Go(func() { cluster.Nodes[i].Report = n.ask(ctx, member.ID, timeout) })
	}
	asking.Wait()
	var furthest uint64
	for _, member := range cluster.Nodes {
		if member.Report != nil {
			furthest = max(furthest, member.Report.Applied)
		}
	}
	for i, member := range cluster.Nodes {
		if member.Report != nil {
			cluster.Nodes[i].Lag = furthest - member.Report.Applied
		}
	}
	return cluster
}

// CheckDispensable fails if stopping this node would leave no majority. One that is alone passes, as in RabbitMQ.
func (n *Node) CheckDispensable(ctx context.Context) error {
	var voters, others int
	for _, m := range n.Status(ctx).Nodes {
		if m.Voter {
			voters++
		}
		if m.Name != folder.Name(n.id) && m.canVote() {
			others++
		}
	}
	if voters > 1 && others <= voters/2 {
		return fmt.Errorf("without this node, only %d of %d voters would be running; start another before stopping it", others, voters)
	}
	return nil
}

// RocketMQAddress returns where RocketMQ's clients reach this node, or "" if it cannot tell.
func (n *Node) RocketMQAddress() string { return n.config.RocketMQAddress }

// AMQPPort returns where RabbitMQ's clients reach this node.
func (n *Node) AMQPPort() int { return n.config.AMQPPort }

// Ready returns nil if the node is a caught-up voter that can serve, and otherwise why not.
func (n *Node) Ready() error {
	leaderless := n.consensus.leader() == ""
	if _, err := n.Session(); err != nil {
		if damaged := n.Damage().Unrepaired; n.Raft() == nil && len(damaged) > 0 {
			return errors.New("this node has a damaged file, and waits for the others to have a leader; see its log")
		}
		if strangers := n.config.Gossip.Strangers(); leaderless && len(strangers) > 0 {
			return errors.New(strangers[0])
		}
		return cmp.Or(n.nameClash(), err)
	}
	_, hasFormer := formerSelf(n.consensus.members(), n.id)
	switch {
	case n.stopping.Load():
		return fsm.ErrSessionEnded
	case leaderless:
		return errors.New("the cluster has no leader")
	case hasFormer:
		return errors.New("another member has this node's name, and has not been removed yet")
	case !slices.Contains(n.consensus.voters(), n.id):
		return errors.New("this node is not a voter yet")
	}
	return nil
}
