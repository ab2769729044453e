package node

import (
	"context"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// A message is lost if, at the last repair, every voter answered and none had a sound copy.

// IsLost reports whether a message is known to be.
func (n *Node) IsLost(ref message.Ref) bool {
	lost := n.repairs.lost.Load()
	return lost != nil && (*lost)[ref]
}

// reportLost names the queues that an operator has to purge, whenever the lost messages are others than before.
func (n *Node) reportLost(lost map[message.Ref]bool, snapshot *fsm.Snapshot) {
	if before := n.repairs.lost.Swap(&lost); len(lost) == 0 || before != nil && maps.Equal(*before, lost) {
		return
	}
	var queues []fsm.QueueSize
	find := snapshot.QueuesWith(lost)
	n.machine.view(func(state *fsm.State) { queues = find(state) })
	n.logger.Error("no node has a sound copy of some messages", "messages", len(lost), "queues", nameQueues("", queues, true),
		"remedy", "purge those queues and discard what is parked as damaged, or restore a backup")
}

// beforeLost returns the items up to the first whose message is lost, and all the lost messages.
func beforeLost[T any](n *Node, items []T, refOf func(T) message.Ref) (before []T, lost []message.Ref) {
	first := slices.IndexFunc(items, func(item T) bool { return n.IsLost(refOf(item)) })
	if first < 0 {
		return items, nil
	}
	return items[:first], slices.DeleteFunc(refsOf(items[first:], refOf), func(ref message.Ref) bool { return !n.IsLost(ref) })
}

func (s *Session) parkLost(ctx context.Context, lost []message.Ref) (err error) {
	if len(lost) > 0 {
		_, err = s.Do(ctx, fsm.Caller{}, &fsm.ParkLost{Refs: lost})
	}
	return err
}
