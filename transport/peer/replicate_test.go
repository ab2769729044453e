package peer

import (
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/node/logstore"
)

// appendTo makes a call as Raft would.
func (m *member) appendTo(to *member, req raft.AppendEntriesRequest) (resp raft.AppendEntriesResponse, err error) {
	req.RPCHeader = m.header()
	err = m.link.AppendEntries(raft.ServerID(to.id), "", &req, &resp)
	return resp, err
}

// afterFirstEntry is an empty append that every member's log matches.
func afterFirstEntry(term uint64) raft.AppendEntriesRequest {
	return raft.AppendEntriesRequest{Term: term, PrevLogEntry: 1, PrevLogTerm: 1}
}

func TestFollowersLearnOfACommitWithoutAnotherAppend(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, timing{})
	for _, body := range []string{"a", "b", "c"} {
		c.members[0].commit(body)
		c.agree(c.members...)
	}
	if got, want := c.members[0].link.Peer("n1").Matched, c.members[0].Raft().LastIndex(); got != want {
		t.Errorf("the follower matches up to %d, not %d", got, want)
	}
}

// deposedAtRead is a leader that takes on a successor's term and commit index just before its nth reading.
type deposedAtRead struct{ n int }

func (d *deposedAtRead) read(before, after uint64) uint64 {
	if d.n--; d.n > 0 {
		return before
	}
	return after
}

func (d *deposedAtRead) CommitIndex() uint64 { return d.read(7, 9) }
func (d *deposedAtRead) CurrentTerm() uint64 { return d.read(2, 3) }

func TestANoticeNeverCarriesASuccessorsCommitIndex(t *testing.T) {
	for n := 1; n <= 2; n++ {
		r := &remote{match: match{term: 2, entry: logstore.Position{Index: 9, Term: 2}}}
		if notice := r.nextNotice(&deposedAtRead{n}); notice != nil && notice.LeaderCommitIndex != 7 {
			t.Errorf("deposed at reading %d, it announced %d", n, notice.LeaderCommitIndex)
		}
	}
}

func TestANoticeStopsAtWhatTheFollowerHas(t *testing.T) {
	r, leader := &remote{match: match{term: 2, entry: logstore.Position{Index: 5, Term: 1}}}, &deposedAtRead{100}
	if n := r.nextNotice(leader); n == nil || n.Term != 2 || n.PrevLogEntry != 5 || n.PrevLogTerm != 1 || n.LeaderCommitIndex != 5 {
		t.Fatalf("the notice is %+v", n)
	}
	if n := r.nextNotice(leader); n != nil {
		t.Fatalf("it was repeated: %+v", n)
	}
}

// strandOnTwo leaves the leader and one follower of five with an entry that is not committed.
func strandOnTwo(c *cluster) (leader, follower *member) {
	leader, follower = c.members[0], c.members[1]
	for _, other := range c.members[2:] {
		c.cable(leader, other).silence()
		c.cable(other, follower).silence()
	}
	leader.strand(1)
	eventually(c.t, "the follower has the entry", func() bool { return leader.link.Peer(follower.id).Matched == leader.Raft().LastIndex() })
	return leader, follower
}

func TestADeposedLeaderAnnouncesNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 5, timing{})
	deposed, follower := strandOnTwo(c)
	term := deposed.Raft().CurrentTerm()
	c.elect(c.members[2])
	c.members[2].commit("the successor's")
	c.agree(c.members[2], deposed)

	if notice := deposed.link.remote(follower.id).nextNotice(deposed.Raft()); notice != nil {
		t.Errorf("it would announce %+v", notice)
	}
	if _, err := deposed.appendTo(follower, afterFirstEntry(term)); !errors.Is(err, errNotLeading) {
		t.Errorf("an append in its old term gave %v", err)
	}
	if got := follower.bodies(); !slices.Equal(got, []string{"first"}) {
		t.Errorf("the follower applied %q", got)
	}
}

func TestAnAppendCommitsNothingPastItsLastEntry(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 5, timing{})
	leader, follower := strandOnTwo(c)
	term, committed := leader.Raft().CurrentTerm(), follower.Raft().CommitIndex()
	withEntry := afterFirstEntry(term)
	withEntry.Entries = []*raft.Log{{Index: 2, Term: term, Type: raft.LogNoop}}
	for name, req := range map[string]raft.AppendEntriesRequest{
		"an append with an entry": withEntry, "an empty append": afterFirstEntry(term), "an empty append at the log's start": {Term: term},
	} {
		req.LeaderCommitIndex = 100
		if resp, err := leader.appendTo(follower, req); err != nil || !resp.Success {
			t.Fatalf("%s gave %+v, %v", name, resp, err)
		}
		_, err := leader.appendTo(follower, afterFirstEntry(term)) // Its answer shows that Raft is done with the one before.
		must.Succeed(t, err)
		if got := follower.Raft().CommitIndex(); got != committed {
			t.Fatalf("%s moved the commit index from %d to %d", name, committed, got)
		}
	}
}

func TestASlowDiskDoesNotDelayHeartbeats(t *testing.T) {
	t.Parallel()
	const lease = time.Second
	c := newCluster(t, 2, timing{heartbeat: lease, commit: lease / 4})
	leader, follower := c.members[0], c.members[1]
	term := leader.Raft().CurrentTerm()
	release := follower.disk.stall(t)
	write := inBackground(leader.Raft().Apply([]byte("slow"), 0).Error)
	eventually(t, "the follower is stuck in a write", func() bool { return follower.disk.syncing.Load() > 0 })
	stuck := time.Now()

	for range 2 * raftQueue {
		if resp, err := leader.appendTo(follower, raft.AppendEntriesRequest{Term: term}); err != nil || !resp.Success {
			t.Fatalf("a heartbeat gave %+v, %v", resp, err)
		}
	}
	eventually(t, "Raft's heartbeats have outlasted the lease", func() bool { return leader.link.Peer(follower.id).LastHeard.Sub(stuck) > 2*lease })
	release()
	must.Succeed(t, await(t, write))
	c.agree(c.members...)
	if !leader.leads() || leader.Raft().CurrentTerm() != term {
		t.Fatalf("the leader of term %d is now a %v in term %d", term, leader.Raft().State(), leader.Raft().CurrentTerm())
	}
}

func TestHeartbeatsOfOtherTermsAreRaftsToAnswer(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, timing{})
	leader, follower := c.members[0], c.members[1]
	term := leader.Raft().CurrentTerm()
	if resp, err := leader.appendTo(follower, raft.AppendEntriesRequest{Term: term - 1}); err != nil || resp.Success || resp.Term != term {
		t.Errorf("a stale heartbeat gave %+v, %v", resp, err)
	}
	_, err := leader.appendTo(follower, raft.AppendEntriesRequest{Term: term + 1})
	if got := follower.Raft().CurrentTerm(); err != nil || got != term+1 {
		t.Errorf("a heartbeat of term %d left the follower in term %d, with error %v", term+1, got, err)
	}
}

func TestAnAnsweredHeartbeatAlsoReachesRaft(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, timing{})
	leader, follower := c.members[0], c.members[1]
	sent := time.Now()
	_, err := leader.appendTo(follower, raft.AppendEntriesRequest{Term: leader.Raft().CurrentTerm()})
	must.Succeed(t, err)
	eventually(t, "Raft has heard it", func() bool { return follower.Raft().LastContact().After(sent) })
}

func TestAFailedAppendIsHeld(t *testing.T) {
	t.Parallel()
	for _, test := range []struct {
		until    string
		release  func(c *cluster, leader, absent *member)
		succeeds bool
	}{
		{"the peer returns", func(_ *cluster, _, absent *member) { absent.restart() }, true},
		{"the peer is removed", func(c *cluster, leader, absent *member) {
			must.Succeed(c.t, leader.Raft().RemoveServer(raft.ServerID(absent.id), 0, 0).Error())
		}, false},
		{"leadership ends", func(c *cluster, _, _ *member) { c.elect(c.members[1]) }, false},
		{"the link stops", func(_ *cluster, leader, _ *member) { leader.link.Stop() }, false},
	} {
		t.Run("until "+test.until, func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, 3, timing{})
			leader, absent := c.members[0], c.members[2]
			absent.stop()
			held := inBackground(func() error {
				_, err := leader.appendTo(absent, afterFirstEntry(leader.Raft().CurrentTerm()))
				return err
			})
			if c.cable(leader, absent).awaitRedials(t); len(held) > 0 {
				t.Fatalf("it returned %v", <-held)
			}
			test.release(c, leader, absent)
			if err := await(t, held); (err == nil) != test.succeeds {
				t.Fatalf("it returned %v", err)
			}
		})
	}
}

func TestAStoppedLinkHandsRaftNothing(t *testing.T) {
	link := New(Config{})
	link.Stop()
	for range raftQueue {
		if _, err := askRaft[raft.AppendEntriesResponse](link, raft.RPC{}); err == nil || len(link.Consumer()) > 0 {
			t.Fatalf("%d requests are queued, with error %v", len(link.Consumer()), err)
		}
	}
}

func TestARepeatedAppendOfEntriesThatTheFollowerHasDroppedSucceeds(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, timing{})
	leader, follower := c.members[0], c.members[1]
	for range backlogEntries {
		leader.commit(strings.Repeat("x", backlogBodyBytes))
	}
	c.agree(c.members...)
	must.Succeed(t, follower.Raft().Snapshot().Error())
	snapshot := follower.latestSnapshot()
	must.Succeed(t, follower.log.Collect(snapshot, live(nil), snapshot.Index))
	if first, _ := follower.log.FirstIndex(); first < 3 {
		t.Fatalf("the log still starts at %d", first)
	}

	req := afterFirstEntry(leader.Raft().CurrentTerm())
	req.Entries = []*raft.Log{{}}
	must.Succeed(t, leader.log.GetLog(2, req.Entries[0]))
	if resp, err := leader.appendTo(follower, req); err != nil || !resp.Success || resp.LastLog != leader.Raft().LastIndex() {
		t.Fatalf("got %+v, %v", resp, err)
	}

	must.Succeed(t, follower.log.GetLog(snapshot.Index, req.Entries[0]))
	req.Entries[0].Extensions = []byte("as a stand-in has")
	if _, err := leader.appendTo(follower, req); !errors.Is(err, errStandIn) {
		t.Fatalf("sending a stand-in gave: %v", err)
	}
}
