package peer

import (
	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/node/logstore"
)

// An append to a follower that is behind grows to about this many bytes or entries.
const (
	catchUpBytes   = 4 << 20
	catchUpEntries = 1024
)

// fill adds committed entries to an append, and Raft goes on from the last that it then holds.
//
// Raft counts entries alone, and its limit has to suit the largest. A follower would otherwise get small ones four to a
// sync, and gain little on a busy leader.
func (l *Link) fill(req *raft.AppendEntriesRequest) {
	if len(req.Entries) == 0 {
		return
	}
	size, committed := 0, l.host.Raft().CommitIndex()
	for _, entry := range req.Entries {
		size += len(entry.Data)
	}
	for n := len(req.Entries); n < catchUpEntries && size < catchUpBytes && req.Entries[n-1].Index < committed; n++ {
		next := &raft.Log{}
		if l.host.Log().GetLog(req.Entries[n-1].Index+1, next) != nil || logstore.IsStandIn(next) {
			return // Raft will ask for it next, and deal with that.
		}
		req.Entries, size = append(req.Entries, next), size+len(next.Data)
	}
}
