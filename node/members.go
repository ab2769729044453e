package node

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

const memberChangeTimeout = 5 * time.Second

// manageMembers is the leader's duty to bring Raft's members in line with their standings, and with the nodes that have joined by gossip.
func (n *Node) manageMembers(ctx context.Context) error {
	var m manager
	return every(ctx, livenessTick, func() error {
		l := n.consensus.leading()
		s, err := n.ownSession()
		if l == nil || err != nil {
			return nil
		}
		if m.leadership != l || m.session != s {
			m = manager{Node: n, leadership: l, session: s}
			if m.do(&fsm.Barrier{}) != nil { // Or it might let in a node that the last leader removed.
				m.leadership = nil
			}
		} else {
			m.changeOne()
		}
		m.caughtUpAt = n.Raft().CommitIndex()
		return nil
	})
}

// A manager changes the members during one leadership.
type manager struct {
	*Node
	leadership *leadership
	session    *Session
	caughtUpAt uint64 // What was committed a tick ago.
}

// changeOne takes the first step that is due. Each reports whether it took one, and the next tick repeats any that failed.
func (m *manager) changeOne() {
	_ = m.stepAside() || m.dismiss() || m.admit() || m.forget()
}

// stepAside ends the leadership of a drained node, once another can take it up at once.
func (m *manager) stepAside() bool {
	own, heir := m.standing(m.id), m.heir()
	switch {
	case own == fsm.Serving:
		return false
	case len(m.consensus.voters()) == 1: // It has been recovered, and there is nobody else to serve.
		return m.do(&fsm.SetStanding{Node: m.id, Standing: fsm.Serving}) == nil
	case heir == "" || m.standing(heir) >= own || !m.hasCaughtUp(heir):
		return false
	}
	m.handOverLeadership()
	return true
}

// dismiss takes a leaving node out of Raft, once its clients have gone and as long as a majority is left.
func (m *manager) dismiss() bool {
	for _, member := range m.consensus.members() {
		id := fsm.NodeID(member.ID)
		if id == m.id || m.standing(id) != fsm.Leaving {
			continue
		}
		staying := slices.DeleteFunc(m.consensus.voters(), func(voter fsm.NodeID) bool { return voter == id })
		voters := len(staying)
		if live := slices.DeleteFunc(staying, func(voter fsm.NodeID) bool { return voter != m.id && !m.hasCaughtUp(voter) }); len(live) > voters/2 && m.hasLetGo(m.leadership.ctx, id) {
			m.logger.Info("removing a node", "node", id)
			return m.await(m.Raft().RemoveServer(member.ID, 0, memberChangeTimeout))
		}
	}
	return false
}

// admit starts a node as a non-voter. Once it has caught up, its former self is removed if it had one, and it is promoted.
func (m *manager) admit() bool {
	members := m.consensus.members()
	for _, found := range m.config.Gossip.Members() {
		id, address := raft.ServerID(found.ID), raft.ServerAddress(found.ID)
		if found.Cluster != m.config.Gossip.ClusterID() || m.standing(found.ID) >= fsm.Leaving || found.NewestVersion < m.version() {
			continue
		}
		// Gossip remembers a dead node for a while, so a namesake is let in only when the member is silent.
		former, hasFormer := formerSelf(members, found.ID)
		if hasFormer && (m.isLive(former) || time.Since(m.leadership.began) < liveWithin) {
			continue
		}
		switch i := slices.IndexFunc(members, func(m raft.Server) bool { return m.ID == id }); {
		case i < 0:
			m.logger.Info("adding a node", "node", found.ID)
			return m.await(m.Raft().AddNonvoter(id, address, 0, memberChangeTimeout))
		case !m.hasCaughtUp(found.ID):
		case hasFormer:
			m.logger.Info("removing a node that has been replaced", "node", former, "by", found.ID)
			return m.await(m.Raft().RemoveServer(raft.ServerID(former), 0, memberChangeTimeout))
		case members[i].Suffrage != raft.Voter:
			m.logger.Info("promoting a node to voter", "node", found.ID)
			return m.await(m.Raft().AddVoter(id, address, 0, memberChangeTimeout))
		}
	}
	return false
}

// forget shuts out for good a node that Raft no longer counts, whether it was removed, replaced, or left behind by a recovery.
func (m *manager) forget() bool {
	var known []fsm.NodeID
	m.machine.view(func(state *fsm.State) {
		known = state.NodesThatAre(fsm.Leaving)
		for _, session := range state.ListSessions() {
			known = append(known, session.ID.Node)
		}
	})
	members := m.consensus.members()
	for _, id := range known {
		if !slices.ContainsFunc(members, func(m raft.Server) bool { return fsm.NodeID(m.ID) == id }) {
			return m.do(&fsm.ForgetNode{Node: id, Term: m.leadership.term}) == nil
		}
	}
	return false
}

func (m *manager) do(cmd fsm.Command) error {
	_, err := m.session.Do(m.leadership.ctx, fsm.Caller{}, cmd)
	return err
}

// await waits for a change of members to commit or fail. Either way, it was this tick's step.
func (m *manager) await(change raft.Future) bool {
	finished := make(chan error, 1)
	go func() { finished <- change.Error() }()
	select {
	case err := <-finished:
		if err != nil {
			m.logger.Warn("could not change the members, and will try again", "cause", err)
		}
	case <-m.leadership.ctx.Done():
	}
	return true
}

func (m *manager) isLive(id fsm.NodeID) bool { return id == m.id || m.config.Link.Peer(id).isLive() }

func (m *manager) hasCaughtUp(id fsm.NodeID) bool {
	peer := m.config.Link.Peer(id)
	return peer.isLive() && peer.Matched >= max(m.caughtUpAt, 1)
}

// heir returns the live voter that is best placed to lead next: one that is not drained, with the longest log.
func (n *Node) heir() (heir fsm.NodeID) {
	var best PeerState
	for _, id := range n.consensus.voters() {
		peer := n.config.Link.Peer(id)
		if peer.isLive() && (heir == "" ||
			cmp.Or(cmp.Compare(n.standing(heir), n.standing(id)), cmp.Compare(peer.Matched, best.Matched), peer.LastHeard.Compare(best.LastHeard)) > 0) {
			heir, best = id, peer
		}
	}
	return heir
}

// handOverLeadership gives a leader's role to its heir.
func (n *Node) handOverLeadership() {
	l, heir := n.consensus.leading(), n.heir()
	if l == nil || heir == "" {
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
