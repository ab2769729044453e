package node

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

// This file is how operators drain and remove nodes, and how a node learns that it may not stay.

const standingPoll = 25 * time.Millisecond

// RemoveNode returns once a member, given by name or id, is out of the cluster for good. Removing it again succeeds.
func (n *Node) RemoveNode(ctx context.Context, caller fsm.Caller, name string) error {
	id, err := n.setStanding(ctx, caller, name, fsm.Leaving)
	if err != nil {
		return err
	}
	return n.until(ctx, func() bool { return slices.Contains(n.config.Folder.Record().History.Removed, id) })
}

// DrainNode returns once a member neither leads nor serves clients. It stays so, through restarts too, until UndrainNode.
func (n *Node) DrainNode(ctx context.Context, caller fsm.Caller, name string) error {
	id, err := n.setStanding(ctx, caller, name, fsm.Drained)
	if err != nil {
		return err
	}
	return n.until(ctx, func() bool { return n.standing(id) == fsm.Serving || n.hasLetGo(ctx, id) })
}

// UndrainNode lets a member serve again, and calls off a removal that is still waiting.
func (n *Node) UndrainNode(ctx context.Context, caller fsm.Caller, name string) error {
	_, err := n.setStanding(ctx, caller, name, fsm.Serving)
	return err
}

func (n *Node) setStanding(ctx context.Context, caller fsm.Caller, name string, standing fsm.Standing) (fsm.NodeID, error) {
	s, err := n.sessionForAdministrator(ctx, caller)
	if err != nil {
		return "", err
	}
	cmd := &fsm.SetStanding{Standing: standing}
	if cmd.Node, err = n.nodeNamed(name); err != nil {
		return "", err
	}
	for _, member := range n.statusWithin(ctx, decisionTimeout).Nodes {
		if member.canVote() {
			cmd.Live = append(cmd.Live, member.ID)
		} else if member.Voter {
			cmd.Down = append(cmd.Down, member.ID)
		}
	}
	return cmd.Node, s.doFor(ctx, caller, cmd, fsm.Changed(standingChanges[standing], "member", cmd.Node))
}

var standingChanges = map[fsm.Standing]string{fsm.Leaving: "began to remove a node", fsm.Drained: "drained a node", fsm.Serving: "undrained a node"}

// sessionForAdministrator works on a drained node too, and brings the node up to date.
func (n *Node) sessionForAdministrator(ctx context.Context, caller fsm.Caller) (*Session, error) {
	s, err := n.ownSession()
	if err != nil {
		return nil, err
	}
	return Query(ctx, s, func(state *fsm.State) (*Session, error) { return s, state.CheckTag(caller, fsm.Administrator) })
}

// nodeNamed finds the member with a name or id, and failing that a node that has left.
func (n *Node) nodeNamed(name string) (fsm.NodeID, error) {
	isMeant := func(id fsm.NodeID) bool { return string(id) == name || folder.Name(id) == name }
	var meant, names []string
	for _, member := range n.Cluster().Nodes {
		if names = append(names, member.Name); isMeant(member.ID) {
			meant = append(meant, string(member.ID))
		}
	}
	var gone []fsm.NodeID
	n.machine.view(func(state *fsm.State) {
		gone = append(state.NodesThatAre(fsm.Leaving), state.NodesThatAre(fsm.Removed)...)
	})
	switch i := slices.IndexFunc(gone, isMeant); {
	case len(meant) == 1:
		return fsm.NodeID(meant[0]), nil
	case len(meant) > 1:
		return "", fsm.Refuse(fsm.Conflict, "%d members are named %q; give one of their ids: %s", len(meant), name, strings.Join(meant, ", "))
	case i >= 0:
		return gone[i], nil
	}
	return "", fsm.Refuse(fsm.NotFound, "no member is named %.80q; the members are %s", name, strings.Join(names, ", "))
}

func (n *Node) standing(id fsm.NodeID) (standing fsm.Standing) {
	n.machine.view(func(state *fsm.State) { standing = state.Standing(id) })
	return standing
}

// hasLetGo reports whether a node that is to be drained is done with leading and with its clients, or does not answer.
func (n *Node) hasLetGo(ctx context.Context, id fsm.NodeID) bool {
	report := n.ask(ctx, id, decisionTimeout)
	return ctx.Err() == nil && (report == nil || report.State != stateReady && report.State != stateDraining)
}

func (n *Node) until(ctx context.Context, holds func() bool) error {
	for stopped := false; !holds(); {
		if stopped {
			return fsm.ErrSessionEnded
		}
		select {
		case <-time.After(standingPoll):
		case <-n.ctx.Done():
			stopped = true // Perhaps because it holds: this may be the node that was removed.
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// heedHistory passes what the log has decided on to gossip, and stops a node that has no place in its cluster.
func (n *Node) heedHistory(ctx context.Context) error {
	leaderless := silentTicks
	return every(ctx, livenessTick, func() error {
		if leaderless++; n.consensus.leader() != "" {
			leaderless = 0
		}
		var shown folder.History
		n.machine.view(func(state *fsm.State) {
			shown = folder.History{Version: state.Version(), Removed: state.NodesThatAre(fsm.Removed)}
		})
		if err := n.config.Gossip.Learn(shown); err != nil {
			return err
		}
		return n.config.Gossip.Dismissal(leaderless >= silentTicks)
	})
}
