package fsm

import (
	"maps"
	"slices"

	"github.com/ferrymq/ferry/wire"
)

// A Standing is what the cluster has decided about a node. The numbers are stored.
type Standing uint8

// Raft decides who votes. Its leader follows these.
const (
	Serving Standing = iota
	Drained          // It votes, but serves no clients and leads only if no other can.
	Leaving          // It is drained, and the leader is to take it out of Raft.
	Removed          // For good. Its batches are void.
)

// Standing returns a node's standing.
func (s *State) Standing(node NodeID) Standing { return s.standings[node] }

// NodesThatAre lists the nodes with a standing other than Serving.
func (s *State) NodesThatAre(standing Standing) []NodeID {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.standings)), func(id NodeID) bool { return s.standings[id] != standing })
}

// SetStanding drains a node, starts its removal, or undoes either.
//
// It carries the voters as its sender saw them, and is judged here, so that two which cross cannot both take a majority for granted.
type SetStanding struct {
	alwaysValid
	Node       NodeID
	Standing   Standing
	Live, Down []NodeID
}

func (cmd *SetStanding) code(c *wire.Coder) {
	wire.String(c, &cmd.Node)
	wire.Uint(c, &cmd.Standing)
	wire.List(c, &cmd.Live, wire.String)
	wire.List(c, &cmd.Down, wire.String)
}

func (cmd *SetStanding) apply(c *call) error {
	staying := func(voters []NodeID) []NodeID {
		return slices.DeleteFunc(slices.Clone(voters), func(id NodeID) bool { return id == cmd.Node || c.standings[id] >= Leaving })
	}
	live, down := staying(cmd.Live), staying(cmd.Down)
	switch now := c.standings[cmd.Node]; {
	case cmd.Standing >= Removed:
		return Refuse(Invalid, "only the leader decides that a node has left")
	case now == Removed && cmd.Standing != Leaving:
		return Refuse(NotFound, "node %s has been removed; to add it again, start it with an empty data folder", cmd.Node)
	case cmd.Standing == Serving:
		delete(c.standings, cmd.Node)
	case now >= cmd.Standing:
	case cmd.Standing == Leaving && len(live) <= len(down):
		return Refuse(Conflict, "without node %s, %d of %d voters would be running, which is no majority; first start or remove those that are down, or add a node",
			cmd.Node, len(live), len(live)+len(down))
	case !slices.ContainsFunc(live, func(id NodeID) bool { return c.standings[id] == Serving }):
		return Refuse(Conflict, "without node %s, no node would serve clients; first start another, or run `ferry cluster undrain` on one", cmd.Node)
	default:
		put(&c.standings, cmd.Node, cmd.Standing)
	}
	return nil
}

// ForgetNode drops the session of a node that Raft no longer counts, and keeps it from coming back.
type ForgetNode struct {
	alwaysValid
	Node NodeID
	// Term is the leader's. In a later one, the change of members that came before this may have been undone.
	Term uint64
}

func (cmd *ForgetNode) code(c *wire.Coder) {
	wire.String(c, &cmd.Node)
	wire.Uint(c, &cmd.Term)
}

func (cmd *ForgetNode) apply(c *call) error {
	if cmd.Term != c.entry.Term {
		return nil
	}
	if last := c.sessions[cmd.Node]; last != nil {
		c.endSession(last)
		delete(c.sessions, cmd.Node)
	}
	put(&c.standings, cmd.Node, Removed)
	return nil
}

func (a *archive) standings() { codeMap(a, &a.state.standings, wire.String, wire.Uint) }
