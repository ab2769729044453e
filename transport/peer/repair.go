package peer

import (
	"context"
	"errors"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/logstore"
	"github.com/ferrymq/ferry/wire"
)

// This file is what a damaged node asks of its peers.

const repairCall = 5 * time.Second

// Fetch implements node.Link.
func (l *Link) Fetch(ctx context.Context, from fsm.NodeID, refs []message.Ref) ([][]byte, error) {
	var copies [][]byte
	if err := l.remote(from).callOnce(ctx, request{kind: kindFetch, head: refList(&refs), timeout: repairCall}, bodyList(&copies)); err != nil {
		return nil, err
	}
	if len(copies) != len(refs) {
		return nil, wire.ErrMalformed
	}
	return copies, nil
}

func (l *Link) answerFetch(f frame) (head, error) {
	var refs []message.Ref
	if err := f.decode(refList(&refs)); err != nil {
		return nil, err
	}
	return bodyList(new(l.host.Salvage(refs))), nil
}

// CommitThrough implements node.Link.
func (l *Link) CommitThrough(ctx context.Context, leader fsm.NodeID) error {
	return l.remote(leader).callOnce(ctx, request{kind: kindBarrier, timeout: repairCall}, nil)
}

func (l *Link) answerBarrier() error {
	finished := make(chan error, 1) // Raft may stop without answering.
	go func() { finished <- l.host.Raft().Barrier(repairCall).Error() }()
	select {
	case err := <-finished:
		return err
	case <-l.ctx.Done():
		return l.ctx.Err()
	}
}

// callOnce has a connection to itself, so that none keeps the buffers of a large answer.
func (r *remote) callOnce(ctx context.Context, req request, response head) error {
	c, err := r.dial(ctx, briefCall)
	if err != nil {
		return err
	}
	defer c.close()
	return r.exchange(c, req, response)
}

func refList(refs *[]message.Ref) head {
	return func(c *wire.Coder) {
		wire.List(c, refs, func(c *wire.Coder, ref *message.Ref) {
			wire.Uint(c, &ref.Index)
			wire.Uint(c, &ref.Offset)
			wire.Uint(c, &ref.Size)
		})
	}
}

func bodyList(bodies *[][]byte) head {
	return func(c *wire.Coder) { wire.List(c, bodies, wire.Bytes[[]byte]) }
}

var errStandIn = errors.New("an entry to be sent is damaged, or has just left the log")

// skipSnapshot makes an append start no earlier than this node's snapshot. Raft would compare the earlier entries,
// which are committed and so the same, and refuse the append for ever if a repair has dropped them.
func skipSnapshot(req *raft.AppendEntriesRequest, snapshot logstore.Position) {
	if req.PrevLogEntry < snapshot.Index && !isHeartbeat(req) {
		req.Entries = req.Entries[min(snapshot.Index-req.PrevLogEntry, uint64(len(req.Entries))):]
		req.PrevLogEntry, req.PrevLogTerm = snapshot.Index, snapshot.Term
	}
}
