package node

import (
	"context"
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
