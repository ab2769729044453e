package node

import (
	"context"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

const namesakeSeconds = 15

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
	if n.consensus.leader() != "" {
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
