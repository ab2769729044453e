package node

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

const (
	memberChangeTimeout = 5 * time.Second
	namesakeSeconds     = 15
)

// admitMembers is the leader's duty to bring Raft's members in line with the nodes that have joined by gossip.
// A node starts as a non-voter. Once it has caught up, its former self is removed if it had one, and it is promoted.
func (n *Node) admitMembers(ctx context.Context) error {
	var committedBefore uint64
	return every(ctx, livenessTick, func() error {
		l := n.consensus.leading()
		if l == nil {
			return nil
		}
		if change := n.nextMemberChange(l, committedBefore); change != nil {
			finished := make(chan error, 1)
			go func() { finished <- change.Error() }()
			select {
			case err := <-finished:
				if err != nil {
					n.logger.Warn("could not change the members, and will try again", "cause", err)
				}
			case <-l.ctx.Done():
			}
		}
		committedBefore = n.Raft().CommitIndex()
		return nil
	})
}

func (n *Node) nextMemberChange(l *leadership, caughtUpAt uint64) raft.Future {
	members := n.consensus.members()
	for _, found := range n.config.Gossip.Members() {
		id, address := raft.ServerID(found.ID), raft.ServerAddress(found.ID)
		if found.Cluster != n.config.Gossip.ClusterID() {
			continue
		}
		// Gossip remembers a dead node for a while, so a namesake is let in only when the member is silent.
		former, hasFormer := formerSelf(members, found.ID)
		if hasFormer && (former == n.id || n.config.Link.Peer(former).isLive() || time.Since(l.began) < liveWithin) {
			continue
		}
		switch i := slices.IndexFunc(members, func(m raft.Server) bool { return m.ID == id }); {
		case i < 0:
			n.logger.Info("adding a node", "node", found.ID)
			return n.Raft().AddNonvoter(id, address, 0, memberChangeTimeout)
		case !n.config.Link.Peer(found.ID).isLive() || n.config.Link.Peer(found.ID).Matched < max(caughtUpAt, 1):
		case hasFormer:
			n.logger.Info("removing a node that has been replaced", "node", former, "by", found.ID)
			return n.Raft().RemoveServer(raft.ServerID(former), 0, memberChangeTimeout)
		case members[i].Suffrage != raft.Voter:
			n.logger.Info("promoting a node to voter", "node", found.ID)
			return n.Raft().AddVoter(id, address, 0, memberChangeTimeout)
		}
	}
	return nil
}

// yieldToNamesake stops a node that no leader lets in while a live node has its name. Left waiting, it would be
// taken for that one's replacement at its next restart. A wiped node's former self leaves gossip well within the wait.
func (n *Node) yieldToNamesake(ctx context.Context) error {
	ticks := 0
	return every(ctx, time.Second, func() error {
		clash := n.nameClash()
		if ticks++; clash == nil {
			ticks = 0
		} else if ticks >= namesakeSeconds {
			return clash
		}
		return nil
	})
}

func (n *Node) nameClash() error {
	if n.consensus.leadership.Load().leader != "" {
		return nil
	}
	for _, other := range n.config.Gossip.Members() {
		if other.ID != n.id && folder.Name(other.ID) == folder.Name(n.id) {
			return fmt.Errorf("live node %s has this node's name; stop it, or start this one with an empty data folder and another --name", other.ID)
		}
	}
	return nil
}

// formerSelf finds another member with the same name.
func formerSelf(members []raft.Server, id fsm.NodeID) (fsm.NodeID, bool) {
	for _, member := range members {
		if other := fsm.NodeID(member.ID); other != id && folder.Name(other) == folder.Name(id) {
			return other, true
		}
	}
	return "", false
}

// handOverLeadership gives a leader's role to the live voter with the longest log.
func (n *Node) handOverLeadership() {
	l := n.consensus.leading()
	if l == nil {
		return
	}
	var heir fsm.NodeID
	var best PeerState
	for _, id := range n.consensus.voters() {
		peer := n.config.Link.Peer(id)
		if peer.isLive() && (heir == "" || peer.Matched > best.Matched || peer.Matched == best.Matched && peer.LastHeard.After(best.LastHeard)) {
			heir, best = id, peer
		}
	}
	if heir == "" {
		return
	}
	// The leadership's end is the sign of success. The future may never resolve if the transfer is interrupted.
	n.Raft().LeadershipTransferToServer(raft.ServerID(heir), raft.ServerAddress(heir))
	select {
	case <-l.ctx.Done():
		n.logger.Info("handed over leadership", "to", folder.Name(heir))
	case <-time.After(drainWait):
		n.logger.Warn("could not hand over leadership; the others will elect a leader", "to", folder.Name(heir))
	}
}
