package node

import (
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
)

// borrowPatience is how long the log waits for a peer that has a sound copy of its next entry.
const borrowPatience = 10 * time.Second

// borrowEntry gets from a peer a committed entry that was damaged here before it could be applied. Raft would panic for want of it,
// and its file can be repaired only once it has been applied. If no peer has it, the node stops, and repairs itself when it next starts.
func (c *consensus) borrowEntry(r *raft.Raft, index uint64, entry *raft.Log) {
	for deadline := time.Now().Add(borrowPatience); time.Now().Before(deadline) && r.State() != raft.Shutdown; {
		for _, member := range membersOf(r) {
			if id := fsm.NodeID(member.ID); id != c.id && c.config.Link.FetchEntry(id, index, entry) == nil {
				return
			}
		}
		select {
		case <-time.After(vouchPause):
		case <-c.stopping:
			deadline = time.Time{}
		}
	}
	c.halt(fmt.Errorf("entry %d of the log in %s is damaged, and no node in reach has it; check the disk, then restart the node",
		index, c.config.Folder.Dir()))
}
