package peer

import (
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/must"
)

// storeOnFollowersOnly has a leader whose disk is stuck append an entry, and waits until all the others have it.
func storeOnFollowersOnly(t *testing.T, c *cluster) (index uint64, write <-chan error, release func()) {
	t.Helper()
	leader := c.members[0]
	index, release = leader.Raft().LastIndex()+1, leader.disk.stall(t)
	write = inBackground(leader.Raft().Apply([]byte("ahead"), 0).Error)
	eventually(t, "the leader is stuck in a sync", func() bool { return leader.disk.syncing.Load() > 0 })
	for _, follower := range c.members[1:] {
		eventually(t, "the follower has the entry", func() bool { return follower.Raft().LastIndex() == index })
	}
	return index, write, release
}

// outlastReplies returns once the leader has had many more replies than one append takes.
func outlastReplies(t *testing.T, leader, follower *member) {
	t.Helper()
	for range 50 {
		if _, err := leader.appendTo(follower, raft.AppendEntriesRequest{Term: follower.Raft().CurrentTerm()}); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Millisecond)
	}
}

func TestALeaderSendsWhileItSyncsAndCommitsOnlyAfter(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, timing{})
	leader := c.members[0]
	index, write, release := storeOnFollowersOnly(t, c)
	outlastReplies(t, leader, c.members[1])
	if committed := leader.Raft().CommitIndex(); committed >= index {
		t.Fatalf("entry %d is committed, and only one of two disks has it", committed)
	}
	release()
	must.Succeed(t, await(t, write))
	c.agree(c.members...)
}

func TestALoneVoterCommitsOnlyAfterItsSync(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, timing{})
	leader, learner := c.members[0], c.members[1]
	must.Succeed(t, await(t, inBackground(leader.Raft().DemoteVoter(raft.ServerID(learner.id), 0, 0).Error)))
	index, release := leader.Raft().LastIndex()+1, leader.disk.stall(t)
	write := inBackground(leader.Raft().Apply([]byte("alone"), 0).Error)
	eventually(t, "the leader is stuck in a sync", func() bool { return leader.disk.syncing.Load() > 0 })
	outlastReplies(t, leader, learner)
	if committed := leader.Raft().CommitIndex(); committed >= index {
		t.Fatalf("entry %d is committed, and no disk has it", committed)
	}
	release()
	must.Succeed(t, await(t, write))
}

func TestADeposedLeaderVouchesForNothingUnsynced(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, timing{})
	leader, successor := c.members[0], c.members[1]
	term := leader.Raft().CurrentTerm()
	index, _, release := storeOnFollowersOnly(t, c)
	vouched := inBackground(func() error {
		req := &raft.AppendEntriesRequest{RPCHeader: successor.header(), Term: term + 1, PrevLogEntry: index, PrevLogTerm: term}
		return successor.link.remote(leader.id).call(request{kindAppend, appendRequest(req, nil), nil, bulkCall}, appendResponse(&raft.AppendEntriesResponse{}))
	})
	outlastReplies(t, leader, successor)
	select {
	case err := <-vouched:
		t.Fatalf("it answered (%v) for an entry that is not on its disk", err)
	default:
	}
	release()
	must.Succeed(t, await(t, vouched))
}
