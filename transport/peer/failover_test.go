package peer

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/node/logstore"
)

// watchful has Raft's empty appends stand in for heartbeats, since its own timeouts never end.
var watchful = timing{commit: 30 * time.Millisecond, patience: time.Second}

// wantSuccessor checks that one election, and no more, gave the lead to a member.
func (c *cluster) wantSuccessor(want *member, oldTerm uint64) {
	c.t.Helper()
	survivors := c.members[1:]
	eventually(c.t, "there is a new leader", func() bool { return slices.ContainsFunc(survivors, (*member).leads) })
	if got := survivors[slices.IndexFunc(survivors, (*member).leads)]; got != want || got.Raft().CurrentTerm() != oldTerm+1 {
		c.t.Fatalf("%s leads in term %d, not %s in term %d", got.id, got.Raft().CurrentTerm(), want.id, oldTerm+1)
	}
	want.commit("after the failover")
	c.agree(append([]*member{want}, survivors...)...)
}

func TestALostLeaderIsReplacedWithoutRaftsTimeouts(t *testing.T) {
	for _, size := range []int{3, 5} {
		for _, loss := range []struct {
			name   string
			timing timing
			lose   func(*cluster, *member)
		}{
			{"dead", timing{}, func(_ *cluster, leader *member) { leader.stop() }},
			{"silent", watchful, func(c *cluster, leader *member) { c.around(leader, (*cable).silence) }},
		} {
			t.Run(fmt.Sprint(loss.name, " among ", size), func(t *testing.T) {
				c := newCluster(t, size, loss.timing)
				term := c.members[0].Raft().CurrentTerm()
				loss.lose(c, c.members[0])
				c.wantSuccessor(c.members[1], term)
			})
		}
	}
}

func TestAClusterThatRestartsElectsWithoutRaftsTimeouts(t *testing.T) {
	c := newCluster(t, 3, watchful)
	for _, m := range c.members {
		m.stop()
	}
	for _, m := range c.members[1:] {
		m.restart()
	}
	eventually(t, "there is a leader", func() bool { return slices.ContainsFunc(c.members[1:], (*member).leads) })
}

func TestOnlyTheBestLogStands(t *testing.T) {
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprint("among ", size), func(t *testing.T) {
			c := newCluster(t, size, watchful)
			leader, best := c.members[0], c.members[size-1]
			term := leader.Raft().CurrentTerm()
			// The others miss an entry, and so come to suspect the leader before the best one does.
			for _, other := range c.members[1 : size-1] {
				c.cable(leader, other).silence()
			}
			leader.strand(1)
			eventually(t, "the others suspect the leader", func() bool {
				return !slices.ContainsFunc(c.members[1:size-1], func(m *member) bool { return !m.link.opinion().suspects })
			})
			if c.members[1].link.isChosen(leader.id) {
				t.Fatal("a worse log was chosen")
			}
			leader.stop()
			c.wantSuccessor(best, term)
		})
	}
}

func TestNobodyStandsWhileABetterCandidatesRequestsAreOnTheirWay(t *testing.T) {
	c := newCluster(t, 5, timing{})
	leader, candidate, others := c.members[0], c.members[1], c.members[2:]
	term := leader.Raft().CurrentTerm()
	for _, m := range c.members {
		c.cable(candidate, m).silence()
	}
	candidate.link.Campaign()
	eventually(t, "it stands", func() bool { return candidate.Raft().CurrentTerm() > term })
	leader.stop()
	for _, m := range others {
		eventually(t, "the follower suspects the leader", func() bool { return m.link.opinion().suspects || m.Raft().CurrentTerm() > term })
	}
	if others[0].link.isChosen(leader.id) || others[0].Raft().CurrentTerm() > term {
		t.Fatal("a second candidate was chosen")
	}
}

func TestAMinoritysSuspicionDeposesNobody(t *testing.T) {
	t.Parallel()
	for _, size := range []int{3, 5} {
		t.Run(fmt.Sprint("among ", size), func(t *testing.T) {
			t.Parallel()
			c := newCluster(t, size, watchful)
			leader, minority := c.members[0], c.members[1:1+size/2]
			term := leader.Raft().CurrentTerm()
			for _, m := range minority {
				c.cable(leader, m).silence()
			}
			for _, m := range minority {
				eventually(t, "the follower has polled the others", func() bool { return !m.link.Peer(c.members[size-1].id).LastHeard.IsZero() })
				if !m.link.opinion().suspects || minority[0].link.isChosen(leader.id) {
					t.Fatalf("%s does not suspect the leader, or the minority chose a successor", m.id)
				}
			}
			leader.commit("still in charge")
			for _, m := range c.members {
				if got := m.Raft().CurrentTerm(); got != term {
					t.Errorf("%s went from term %d to %d", m.id, term, got)
				}
			}
		})
	}
}

// A probe ends in a hang-up, so a leader that probed its predecessor would be probed in turn, without end.
func TestALeaderDoesNotProbeItsPredecessor(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, timing{})
	former, leader := c.members[0], c.members[1]
	must.Succeed(t, former.Raft().LeadershipTransfer().Error())
	eventually(t, "the other node leads", leader.leads)
	leader.commit("under a new leader")
	c.agree(leader, former)

	dials := &c.cable(leader, former).dials
	before := dials.Load()
	const hangUps = 20
	for range hangUps {
		conn, err := former.link.remote(leader.id).dial(t.Context(), testWait)
		must.Succeed(t, err)
		conn.close()
	}
	if got := dials.Load() - before; got > maxIdleConns || leader.Raft().State() != raft.Leader {
		t.Fatalf("%d hang-ups made the leader dial %d times", hangUps, got)
	}
}

func TestWhoIsChosen(t *testing.T) {
	suspects := func(from fsm.NodeID, lastTerm, lastIndex uint64) opinion {
		return opinion{from: from, term: 5, suspects: true, last: logstore.Position{Index: lastIndex, Term: lastTerm}}
	}
	trusts := func(o opinion) opinion { o.suspects = false; return o }
	inTerm := func(term uint64, o opinion) opinion { o.term = term; return o }
	own, absent := suspects("b", 4, 10), opinion{}
	for name, test := range map[string]struct {
		others []opinion
		want   bool
	}{
		"the lowest id among equal logs": {[]opinion{absent, suspects("c", 4, 10)}, true},
		"a higher id among equal logs":   {[]opinion{absent, suspects("a", 4, 10)}, false},
		"the longer log":                 {[]opinion{absent, suspects("a", 4, 9)}, true},
		"the shorter log":                {[]opinion{absent, suspects("c", 4, 11)}, false},
		"a later last term":              {[]opinion{absent, suspects("a", 3, 99)}, true},
		"alone in suspecting":            {[]opinion{absent, trusts(suspects("c", 4, 9))}, false},
		"backed only in another term":    {[]opinion{absent, inTerm(4, suspects("c", 4, 9))}, false},
		"half of four":                   {[]opinion{absent, absent, suspects("c", 4, 9)}, false},
		"three of five":                  {[]opinion{absent, absent, suspects("c", 4, 9), suspects("d", 4, 9)}, true},
		"a better log yet to suspect":    {[]opinion{absent, trusts(suspects("e", 4, 11)), suspects("c", 4, 9), suspects("d", 4, 9)}, false},
	} {
		if got := chosen(own, append(test.others, own)); got != test.want {
			t.Errorf("%s: chosen is %v", name, got)
		}
	}
}
