package peer

import (
	"errors"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/logstore"
)

// This file is the leader's side of replication.

const heldAppendPause = 50 * time.Millisecond

var errNotLeading = errors.New("this node no longer leads that peer in that term")

// match is the last append that a follower accepted.
type match struct {
	header    raft.RPCHeader
	term      uint64
	entry     logstore.Position // Its log agrees with the leader's up to here.
	committed uint64            // It has been told of commits up to here.
}

func isHeartbeat(req *raft.AppendEntriesRequest) bool {
	return req.PrevLogEntry == 0 && len(req.Entries) == 0
}

// AppendEntries implements raft.Transport.
//
// It holds a failed append until the peer is back or no longer this node's follower. Returning the failure
// would make Raft back off for up to ten seconds, and catch the peer up that much later.
func (l *Link) AppendEntries(id raft.ServerID, _ raft.ServerAddress, req *raft.AppendEntriesRequest, resp *raft.AppendEntriesResponse) error {
	r := l.remote(fsm.NodeID(id))
	l.fill(req)
	last := logstore.Position{Index: req.PrevLogEntry, Term: req.PrevLogTerm}
	if slices.ContainsFunc(req.Entries, logstore.IsStandIn) {
		return errStandIn
	}
	data := make([][]byte, len(req.Entries))
	for i, entry := range req.Entries {
		data[i], last = entry.Data, logstore.Position{Index: entry.Index, Term: entry.Term}
	}
	// Raft's follower commits up to the end of its own log, which beyond this append may not be the leader's.
	req.LeaderCommitIndex = min(req.LeaderCommitIndex, last.Index)
	if isHeartbeat(req) {
		return r.call(request{kind: kindAppend, head: appendRequest(req, nil), timeout: briefCall}, appendResponse(resp))
	}
	timeout := firstPatience(data)
	err := l.whileLeading(id, req.Term, func() error {
		err := r.call(request{kindAppend, appendRequest(req, nil), data, timeout}, appendResponse(resp))
		if isTimeout(err) {
			timeout = bulkCall
		}
		return err
	})
	if err != nil || !resp.Success {
		return err
	}
	// Raft has counted the leader's copy already, and this one may complete a majority.
	if err := l.host.Log().AwaitDurable(l.ctx, last.Index); err != nil {
		return err
	}
	r.matched(match{req.RPCHeader, req.Term, last, req.LeaderCommitIndex})
	return nil
}

// whileLeading tries until it succeeds, the term is over, or the peer has been removed.
//
// The term is checked before the first try too. Raft builds a request without a lock, so a deposed leader's
// could mix its old term with a successor's entries or commit index.
func (l *Link) whileLeading(id raft.ServerID, term uint64, try func() error) error {
	for l.leads(term) {
		err := try()
		if err == nil {
			return nil
		}
		members := l.host.Raft().GetConfiguration().Configuration().Servers
		if !slices.ContainsFunc(members, func(m raft.Server) bool { return m.ID == id }) {
			return err
		}
		select {
		case <-time.After(heldAppendPause):
		case <-l.ctx.Done():
			return err
		}
	}
	return errNotLeading
}

func (l *Link) leads(term uint64) bool {
	r := l.host.Raft()
	return r != nil && r.State() == raft.Leader && r.CurrentTerm() == term
}

func (r *remote) matched(m match) {
	r.mu.Lock()
	if m.term == r.match.term {
		m.committed = max(m.committed, r.match.committed)
	}
	if m.term >= r.match.term {
		r.match = m
	}
	r.mu.Unlock()
	if m.committed < min(m.entry.Index, r.link.host.Raft().CommitIndex()) {
		r.announce.Raise()
	}
}

// AnnounceCommit implements node.Link.
func (l *Link) AnnounceCommit() {
	if r := l.host.Raft(); r != nil && r.State() == raft.Leader {
		for _, follower := range *l.remotes.Load() {
			follower.announce.Raise()
		}
	}
}

// announceCommits tells a follower of commits at once. Raft would tell it only with the next append.
func (r *remote) announceCommits() {
	for {
		select {
		case <-r.link.ctx.Done():
			return
		case <-r.announce:
		}
		if notice := r.nextNotice(r.link.host.Raft()); notice != nil {
			// If it is lost, the next append says the same.
			_ = r.call(request{kind: kindCommit, head: appendRequest(notice, nil), timeout: briefCall}, nil)
		}
	}
}

// commitSource is the part of Raft that a commit notice is made from.
type commitSource interface {
	CommitIndex() uint64
	CurrentTerm() uint64
}

// nextNotice returns an empty append that follows the last accepted one, or nil if there is nothing new to say.
func (r *remote) nextNotice(source commitSource) *raft.AppendEntriesRequest {
	r.mu.Lock()
	defer r.mu.Unlock()
	m := &r.match
	// The order matters. If the term is unchanged after the commit index was read, the index is this leader's own.
	// A successor's could make the follower apply an entry that was never committed.
	committed := min(source.CommitIndex(), m.entry.Index)
	if source.CurrentTerm() != m.term || committed <= m.committed {
		return nil
	}
	m.committed = committed
	return &raft.AppendEntriesRequest{
		RPCHeader: m.header, Term: m.term,
		PrevLogEntry: m.entry.Index, PrevLogTerm: m.entry.Term, LeaderCommitIndex: committed,
	}
}
