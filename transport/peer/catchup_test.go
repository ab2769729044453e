package peer

import (
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func TestAnAppendIsFilledWithCommittedEntriesUpToALimit(t *testing.T) {
	t.Parallel()
	m := newCluster(t, 1, timing{}).members[0]
	m.commit(strings.Fields("a b c d e f")...)
	small := m.Raft().LastIndex()
	large := strings.Repeat("x", catchUpBytes/2)
	m.commit(large, large, large)
	for committed, wantLast := range map[uint64]uint64{0: 1, small - 1: small - 1, small + 3: small + 2} {
		req := &raft.AppendEntriesRequest{Entries: []*raft.Log{{Index: 1}}, LeaderCommitIndex: committed}
		if m.link.fill(req); uint64(len(req.Entries)) != wantLast || req.Entries[wantLast-1].Index != wantLast {
			t.Errorf("with %d committed, it holds %d entries, want %d", committed, len(req.Entries), wantLast)
		}
	}
}
