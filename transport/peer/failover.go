package peer

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/node/logstore"
	"github.com/ferrymq/ferry/wire"
)

// Fast failover. A follower suspects its leader when the leader's port refuses a redial, or after a short silence.
// It then polls the other voters. Once a majority suspects the leader in one term, the follower with the best
// log stands for election at once. Without the poll, votes would split and healthy leaders would be deposed.
// Raft's own timeouts remain as the fallback.
const (
	suspiciousSilence = 300 * time.Millisecond // Heartbeats come every 100 to 200 ms.
	pollTimeout       = 100 * time.Millisecond
	firstPollGap      = 2 * time.Millisecond
	maxPollGap        = 100 * time.Millisecond
)

// unknownLeader stands for whoever led before this node started. It is suspect after the usual silence,
// so a cluster that restarts as a whole need not wait for Raft's timeouts either.
const unknownLeader fsm.NodeID = "unknown"

// leaderWatch is what this node knows of the leader that last called it.
type leaderWatch struct {
	patience time.Duration // How long the leader may be silent.
	pollWait time.Duration // How long a poll or a probe waits for its answer.
	hungUp   wake.Signal   // A connection from the leader has closed.

	mu        sync.Mutex
	id        fsm.NodeID
	term      uint64
	lastHeard time.Time
	gone      bool // It has refused a dial since it was last heard.
}

func (w *leaderWatch) heard(id fsm.NodeID, term uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if term >= w.term {
		w.id, w.term, w.lastHeard, w.gone = id, term, time.Now(), false
	}
}

func (w *leaderWatch) noteStart(term uint64, at time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.id == "" {
		w.id, w.term, w.lastHeard = unknownLeader, term, at
	}
}

func (w *leaderWatch) noteHangUp(from fsm.NodeID) {
	if id, _, _ := w.current(); id == from {
		w.hungUp.Raise()
	}
}

func (w *leaderWatch) noteGone(term uint64) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.gone = w.gone || term == w.term
}

// current returns the leader, its term, and how long it has until it is suspect.
func (w *leaderWatch) current() (id fsm.NodeID, term uint64, grace time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.gone {
		grace = w.patience - time.Since(w.lastHeard)
	}
	return w.id, w.term, grace
}

// An opinion is one voter's view of the leader.
type opinion struct {
	from     fsm.NodeID
	term     uint64
	suspects bool
	last     logstore.Position // Given even once it has become a candidate, so that nobody worse stands too.
}

func (o *opinion) code(c *wire.Coder) {
	wire.String(c, &o.from)
	wire.Uint(c, &o.term)
	wire.Bool(c, &o.suspects)
	codePosition(c, &o.last)
}

// outranks prefers the better log, and then the lower id.
func (o opinion) outranks(other opinion) bool {
	return cmp.Or(cmp.Compare(o.last.Term, other.last.Term), cmp.Compare(o.last.Index, other.last.Index), cmp.Compare(other.from, o.from)) > 0
}

func (l *Link) opinion() opinion {
	leader, term, grace := l.leader.current()
	o := opinion{from: l.config.ID, term: term}
	var last raft.Log
	if leader != "" && l.host.Log().GetLog(l.host.Raft().LastIndex(), &last) == nil {
		o.suspects, o.last = grace <= 0 && l.follows(leader, term), logstore.Position{Index: last.Index, Term: last.Term}
	}
	return o
}

// follows reports whether the leader that last called is still this node's.
func (l *Link) follows(leader fsm.NodeID, term uint64) bool {
	r := l.host.Raft()
	return leader != "" && r.CurrentTerm() == term && r.State() == raft.Follower
}

func (l *Link) watchLeader() {
	var campaignedIn uint64
	started := time.Now()
	gap, wait := firstPollGap, maxPollGap
	for {
		select {
		case <-l.ctx.Done():
			return
		case <-l.leader.hungUp:
			l.probeLeader()
		case <-time.After(wait):
		}
		if r := l.host.Raft(); r != nil {
			l.leader.noteStart(r.CurrentTerm(), started)
		}
		leader, term, grace := l.leader.current()
		if grace > 0 || term == campaignedIn || !l.follows(leader, term) {
			if gap, wait = firstPollGap, grace; grace <= 0 {
				wait = maxPollGap
			}
			continue
		}
		if l.isChosen(leader) {
			l.config.Logger.Warn("a majority has lost the leader, so this node stands for election", "leader", leader)
			campaignedIn = term
			l.Campaign()
		}
		gap, wait = min(2*gap, maxPollGap), gap
	}
}

// probeLeader ends in a hang-up itself, so only a follower probes: a leader and its predecessor would never stop.
func (l *Link) probeLeader() {
	leader, term, _ := l.leader.current()
	if !l.follows(leader, term) || l.config.Directory.LinkAddress(leader) == "" {
		return
	}
	ctx, cancel := context.WithCancel(l.ctx)
	defer cancel()
	if _, err := l.remote(leader).dial(ctx, l.leader.pollWait); err != nil && !isTimeout(err) {
		l.leader.noteGone(term)
	}
}

// isChosen polls the voters, and reports whether this node should stand for election.
func (l *Link) isChosen(leader fsm.NodeID) bool {
	var voters []fsm.NodeID
	for _, member := range l.host.Raft().GetConfiguration().Configuration().Servers {
		if member.Suffrage == raft.Voter {
			voters = append(voters, fsm.NodeID(member.ID))
		}
	}
	opinions := make([]opinion, len(voters))
	var calls sync.WaitGroup
	for i, id := range voters {
		if id != leader && id != l.config.ID {
			calls.Go(func() {
				if l.remote(id).call(request{kind: kindPoll, timeout: l.leader.pollWait}, opinions[i].code) != nil {
					opinions[i] = opinion{}
				}
			})
		}
	}
	calls.Wait()
	own := l.opinion()
	for i, id := range voters {
		if id == l.config.ID {
			opinions[i] = own
			return chosen(own, opinions)
		}
	}
	return false
}

// chosen takes one opinion for each voter, own among them.
// It gives way even to a follower that has no suspicion yet, which could otherwise stand a moment later and split the vote.
func chosen(own opinion, opinions []opinion) bool {
	suspecting := 0
	for _, o := range opinions {
		switch {
		case o.term != own.term:
		case o.outranks(own):
			return false
		case o.suspects:
			suspecting++
		}
	}
	return own.suspects && suspecting > len(opinions)/2
}

// Campaign implements node.Link.
func (l *Link) Campaign() {
	id := []byte(l.config.ID)
	l.tellRaft(&raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: id, Addr: id}})
}
