package peer

import (
	"strings"
	"testing"

	"github.com/hashicorp/raft"
)

func TestAnAppendIsFilledWithCommittedEntriesUpToALimit(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, timing{})
	m := c.members[0]
	m.commit(strings.Fields("a b c d e f")...)
	small := m.Raft().LastIndex()
	large := strings.Repeat("x", catchUpBytes/2)
	m.commit(large, large, "g", "h")
	c.around(m, (*cable).cut)
	m.strand(2)
	for first, last := range map[uint64]uint64{1: small + 2, small + 2: small + 4} {
		req := &raft.AppendEntriesRequest{Entries: []*raft.Log{{Index: first}}}
		if m.link.fill(req); uint64(len(req.Entries)) != last-first+1 || req.Entries[last-first].Index != last {
			t.Errorf("from entry %d it holds %d, want those up to %d", first, len(req.Entries), last)
		}
	}
}
