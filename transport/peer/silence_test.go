package peer

import (
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/must"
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
	leader.commit(strings.Repeat("x", 10*slowestLink)) // So large that its first try is patient too.
	if heartbeat() {
		t.Fatal("a heartbeat crossed the partition")
	}
	cable.resume()
	eventually(t, "a heartbeat gets through", heartbeat)
	c.agree(c.members...) // This gives up long before bulkCall.
}

func TestAnAppendDoesNotOutwaitTheSilenceOfItsConnectionAlone(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, timing{})
	leader, follower := c.members[0], c.members[2]
	leader.commit("before")
	c.agree(c.members...)

	cable := c.cable(leader, follower)
	cable.loseWriteOf(8 << 10)
	leader.commit(strings.Repeat("during", 2<<10))
	c.agree(c.members...) // This gives up long before bulkCall.
}

func TestForwardingGivesUpOnASocketThatTakesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, timing{})
	leader, follower := c.members[0], c.members[1]
	send, err := follower.link.Forward(t.Context(), leader.id)
	must.Succeed(t, err)
	cable := c.cable(follower, leader)
	cable.mu.Lock() // It now reads no more.
	defer cable.mu.Unlock()
	failed := inBackground(func() (err error) {
		for batch := make([]byte, 1<<20); err == nil; {
			err = send([][]byte{batch})
		}
		return err
	})
	if err := await(t, failed); !isTimeout(err) { // This gives up long before bulkCall.
		t.Errorf("it failed with %v", err)
	}
}
