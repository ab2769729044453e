package node

import (
	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/node/logstore"
)

// StoreForRaft stores entries as Raft asks. It lets a leader send a command while its own disk is still at work.
//
// Raft counts the leader's copy at once. That is safe only where a commit also needs a follower's, since the link reports
// none before the leader's is durable. A change of voters is stored in full, and so waits for all that is before it.
func StoreForRaft(r *raft.Raft, log *logstore.Store, entries []*raft.Log) error {
	if r != nil && len(entries) == 1 && entries[0].Type == raft.LogCommand && r.State() == raft.Leader && len(votersOf(r)) > 1 {
		return log.StoreAhead(entries[0])
	}
	return log.StoreLogs(entries)
}
