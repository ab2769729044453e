package node

import (
	"cmp"
	"errors"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/node/membership"
)

// Cluster is the cluster as one node sees it, with or without a majority.
type Cluster struct {
	Leader string // Its name, or "".
	Nodes  []Member
}

// A Member is a node that Raft counts as part of the cluster.
type Member struct {
	Name          string
	ID            fsm.NodeID
	ClientAddress string
	Voter, Alive  bool
}

// Cluster lists the members by name.
func (n *Node) Cluster() Cluster {
	cluster := Cluster{Leader: folder.Name(n.consensus.leadership.Load().leader)}
	alive := n.config.Gossip.Members()
	for _, server := range n.consensus.members() {
		id := fsm.NodeID(server.ID)
		member := Member{
			Name: folder.Name(id), ID: id, Voter: server.Suffrage == raft.Voter,
			Alive: slices.ContainsFunc(alive, func(m membership.Member) bool { return m.ID == id }),
		}
		n.machine.view(func(state *fsm.State) { member.ClientAddress = state.Session(id).ClientAddress })
		cluster.Nodes = append(cluster.Nodes, member)
	}
	slices.SortFunc(cluster.Nodes, func(a, b Member) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID)) })
	return cluster
}

// Ready returns nil if the node is a caught-up voter that can serve, and otherwise why not.
func (n *Node) Ready() error {
	if _, err := n.Session(); err != nil {
		return cmp.Or(n.nameClash(), err)
	}
	_, hasFormer := formerSelf(n.consensus.members(), n.id)
	switch {
	case n.stopping.Load():
		return fsm.ErrSessionEnded
	case n.consensus.leadership.Load().leader == "":
		return errors.New("the cluster has no leader")
	case hasFormer:
		return errors.New("another member has this node's name, and has not been removed yet")
	case !slices.Contains(n.consensus.voters(), n.id):
		return errors.New("this node is not a voter yet")
	}
	return nil
}
