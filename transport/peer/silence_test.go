package peer

import (
	"testing"

	"github.com/hashicorp/raft"
)

func TestAnAppendDoesNotOutwaitAHealedPartition(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, timing{})
	leader, follower := c.members[0], c.members[2]
	leader.commit("before")
	c.agree(c.members...)
	heartbeat := func() bool {
		_, err := leader.appendTo(follower, raft.AppendEntriesRequest{Term: leader.Raft().CurrentTerm()})
		return err == nil
	}

	cable := c.cable(leader, follower)
	cable.silence()
	leader.commit("during")
	if heartbeat() {
		t.Fatal("a heartbeat crossed the partition")
	}
	cable.resume()
	eventually(t, "a heartbeat gets through", heartbeat)
	c.agree(c.members...) // This gives up long before bulkCall.
}
