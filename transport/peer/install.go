package peer

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/node/logstore"
	"github.com/ferrymq/ferry/wire"
)

// A snapshot holds only references, so an install has to bring the bodies too. Inside Raft's own stream they would
// block the follower's main loop, votes included. So they are staged first, a chunk a call and resumably,
// and Raft is then handed the metadata alone.

// installCall bounds the last step, in which the follower syncs what it has staged and loads the state.
const installCall = 2 * time.Minute

// An installPlan is a follower's answer to the offer of a snapshot.
type installPlan struct {
	term   uint64
	needed bool   // False if it has the snapshot's last entry already, or the sender's term is over.
	staged uint64 // It has the bodies up to this entry.
}

func (p *installPlan) code(c *wire.Coder) {
	wire.Uint(c, &p.term)
	wire.Bool(c, &p.needed)
	wire.Uint(c, &p.staged)
}

// stageRequest says which entry a chunk follows, and how far the install is with it.
func stageRequest(after *uint64, progress *node.Progress) head {
	return func(c *wire.Coder) {
		wire.Uint(c, after)
		wire.Int(c, &progress.Bytes)
		wire.Int(c, &progress.TotalBytes)
	}
}

func snapshotPosition(req *raft.InstallSnapshotRequest) logstore.Position {
	return logstore.Position{Index: req.LastLogIndex, Term: req.LastLogTerm}
}

// InstallSnapshot implements raft.Transport.
func (l *Link) InstallSnapshot(id raft.ServerID, _ raft.ServerAddress, req *raft.InstallSnapshotRequest,
	resp *raft.InstallSnapshotResponse, data io.Reader,
) error {
	r := l.remote(fsm.NodeID(id))
	var plan installPlan
	if err := l.whileLeading(id, req.Term, func() error {
		return r.call(request{kind: kindBeginInstall, head: installRequest(req), timeout: bulkCall}, plan.code)
	}); err != nil {
		return err
	}
	var err error
	if plan.needed {
		err = r.install(req, resp, data, plan.staged)
	} else {
		resp.Term, resp.Success = plan.term, plan.term <= req.Term
	}
	if err == nil && resp.Success {
		r.matched(match{header: req.RPCHeader, term: req.Term, entry: snapshotPosition(req)})
	}
	return err
}

func (r *remote) install(req *raft.InstallSnapshotRequest, resp *raft.InstallSnapshotResponse, data io.Reader, staged uint64) error {
	export, err := r.link.host.Export(snapshotPosition(req))
	if err != nil {
		return err
	}
	defer export.Close()
	progress := node.Progress{Bytes: export.Bytes(0, staged), TotalBytes: export.Bytes(0, req.LastLogIndex)}
	r.link.config.Logger.Info("sending a snapshot to a node that is too far behind for the log",
		"node", r.id, "index", req.LastLogIndex, "bytes", progress.TotalBytes-progress.Bytes)
	for r.link.leads(req.Term) {
		chunk, last, err := export.Next(staged)
		if errors.Is(err, io.EOF) {
			rest, err := r.sendState(req, data)
			if err != nil {
				return err
			}
			return r.call(request{kindInstall, installRequest(req), [][]byte{rest}, installCall}, verdict(&resp.Term, &resp.Success))
		} else if err != nil {
			return err
		}
		progress.Bytes += export.Bytes(staged, last)
		if err := r.call(request{kindStage, stageRequest(&staged, &progress), [][]byte{chunk}, bulkCall}, nil); err != nil {
			return err
		}
		staged = last
	}
	return errNotLeading
}

// plan never lets a late or repeated install wipe entries that this node has acknowledged since.
func (l *Link) plan(req *raft.InstallSnapshotRequest) installPlan {
	term := l.host.Raft().CurrentTerm()
	return installPlan{term: term, needed: req.Term >= term && !l.host.Log().Has(snapshotPosition(req))}
}

func (l *Link) answerBeginInstall(f frame) (head, error) {
	req := &raft.InstallSnapshotRequest{}
	if err := f.decode(installRequest(req)); err != nil {
		return nil, err
	}
	if err := l.beginAppending(); err != nil {
		return nil, err
	}
	defer l.appending.Unlock()
	plan := l.plan(req)
	var err error
	if plan.needed {
		plan.staged, err = l.host.Log().BeginInstall(snapshotPosition(req))
	}
	return plan.code, err
}

func (l *Link) answerStage(f frame) (head, error) {
	var after uint64
	var progress node.Progress
	if err := f.decode(stageRequest(&after, &progress)); err != nil {
		return nil, err
	}
	l.staged.Store(&progress)
	return nil, l.host.Log().Stage(after, f.tail)
}

// Staged implements node.Link.
func (l *Link) Staged() node.Progress { return *cmp.Or(l.staged.Load(), &node.Progress{}) }

func (l *Link) answerInstall(f frame) (head, error) {
	defer l.staged.Store(nil)
	req := &raft.InstallSnapshotRequest{}
	if err := f.decode(installRequest(req)); err != nil {
		return nil, err
	}
	if err := l.beginAppending(); err != nil {
		return nil, err
	}
	defer l.appending.Unlock()
	state, err := l.arriving.finish(req, f.tail)
	if err != nil {
		return nil, err
	}
	if plan := l.plan(req); !plan.needed {
		has := plan.term <= req.Term
		return verdict(&plan.term, &has), nil
	}
	if err := l.host.Log().SealInstall(snapshotPosition(req)); err != nil {
		return nil, err
	}
	var resp *raft.InstallSnapshotResponse
	var refused error
	err = l.host.Install(func() bool {
		resp, refused = askRaft[raft.InstallSnapshotResponse](l, raft.RPC{Command: req, Reader: bytes.NewReader(state)})
		return refused == nil && resp.Success
	})
	if err = errors.Join(err, refused); err != nil {
		return nil, err
	}
	return verdict(&resp.Term, &resp.Success), nil
}
