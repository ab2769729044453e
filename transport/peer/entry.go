package peer

import (
	"fmt"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/wire"
)

// FetchEntry implements node.Link.
func (l *Link) FetchEntry(from fsm.NodeID, index uint64, entry *raft.Log) error {
	return l.remote(from).call(request{kind: kindEntry, head: entryIndex(&index), timeout: repairCall}, wholeEntry(entry))
}

func (l *Link) answerEntry(f frame) (head, error) {
	var index uint64
	if err := f.decode(entryIndex(&index)); err != nil {
		return nil, err
	}
	// The order matters: an entry that is read before it is known to be committed may yet be replaced.
	entry := &raft.Log{}
	if index > l.host.Raft().CommitIndex() || l.host.Log().GetLog(index, entry) != nil || len(entry.Extensions) > 0 {
		return nil, fmt.Errorf("node %s has no committed entry %d", l.config.ID, index)
	}
	return wholeEntry(entry), nil
}

func wholeEntry(e *raft.Log) head {
	return func(c *wire.Coder) {
		wire.Uint(c, &e.Index)
		wire.Uint(c, &e.Term)
		wire.Uint(c, &e.Type)
		wire.Bytes(c, &e.Data)
	}
}

func entryIndex(index *uint64) head { return func(c *wire.Coder) { wire.Uint(c, index) } }
