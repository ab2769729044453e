package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"math"
	"net"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
)

const (
	greetingTimeout = 5 * time.Second
	acceptPause     = 50 * time.Millisecond
)

var errNoRaft = errors.New("this node has not joined its cluster yet")

func (l *Link) accept() {
	for {
		raw, err := l.config.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			time.Sleep(acceptPause) // Out of file descriptors, most likely.
			continue
		}
		l.workers.Go(func() {
			if err := l.serve(raw); err != nil {
				l.config.Logger.Debug("peer connection ended", "from", raw.RemoteAddr(), "cause", err)
			}
			_ = raw.Close()
		})
	}
}

func (l *Link) serve(raw net.Conn) error {
	greeting, cancel := context.WithTimeout(l.ctx, greetingTimeout)
	defer cancel()
	c, err := secure(greeting, raw, tls.Server, l.config.Keys)
	if err != nil {
		return err
	}
	c.closeWith(l.ctx)
	defer c.close()
	from, err := l.greet(c)
	if err != nil {
		return err
	}
	defer l.leader.noteHangUp(from)
	for {
		f, err := c.read()
		if err != nil {
			return err
		}
		switch f.kind {
		case kindForward:
			l.host.Propose(f.tail)
		case kindCommit:
			err = l.takeCommit(f)
		default:
			response, refused := l.answer(f)
			err = sendReply(c, response, refused)
		}
		if err != nil {
			return err
		}
	}
}

func sendReply(c *conn, response head, refused error) error {
	r := reply{clock: outside.Now().UnixNano()}
	if refused != nil {
		r.failure = refused.Error()
	}
	return c.send(kindReply, r.with(response))
}

func (l *Link) greet(c *conn) (fsm.NodeID, error) {
	c.expireIn(greetingTimeout)
	f, err := c.read()
	if err != nil {
		return "", err
	}
	var h hello
	switch err = f.decode(h.code); {
	case err != nil || f.kind != kindHello || h.version != protocolVersion:
		err = fmt.Errorf("this node speaks version %d of the peer protocol, and the caller does not", protocolVersion)
	case h.to != l.config.ID:
		err = fmt.Errorf("this is node %s, not %s", l.config.ID, h.to)
	case h.cluster == "" || h.cluster != l.config.Directory.ClusterID():
		err = fmt.Errorf("node %s is not in the caller's cluster", l.config.ID)
	case l.host.Raft() == nil:
		err = errNoRaft
	}
	return h.from, errors.Join(err, sendReply(c, nil, err), c.socket.SetDeadline(time.Time{}))
}

func (l *Link) answer(f frame) (head, error) {
	switch f.kind {
	case kindAppend:
		return l.answerAppend(f)
	case kindVote:
		req := &raft.RequestVoteRequest{}
		return relay(l, f, req, voteRequest(req), func(r *raft.RequestVoteResponse) head { return verdict(&r.Term, &r.Granted) })
	case kindPreVote:
		req := &raft.RequestPreVoteRequest{}
		return relay(l, f, req, preVoteRequest(req), func(r *raft.RequestPreVoteResponse) head { return verdict(&r.Term, &r.Granted) })
	case kindTimeoutNow:
		req := &raft.TimeoutNowRequest{}
		return relay(l, f, req, timeoutNowRequest(req), func(*raft.TimeoutNowResponse) head { return nil })
	case kindPoll:
		opinion := l.opinion()
		return opinion.code, nil
	case kindBeginInstall:
		return l.answerBeginInstall(f)
	case kindStage:
		return l.answerStage(f)
	case kindStatePart:
		return l.answerStatePart(f)
	case kindFetch:
		return l.answerFetch(f)
	case kindEntry:
		return l.answerEntry(f)
	case kindBarrier:
		return nil, l.answerBarrier()
	case kindInstall:
		return l.answerInstall(f)
	case kindReport:
		return l.answerReport()
	case kindCensus:
		return l.answerCensus(f)
	}
	return nil, fmt.Errorf("this node does not know requests of kind %d", f.kind)
}

// relay decodes a request, and replies with what Raft makes of it.
func relay[Response any](l *Link, f frame, req raft.WithRPCHeader, decode head, encode func(*Response) head) (head, error) {
	if err := f.decode(decode); err != nil {
		return nil, err
	}
	resp, err := askRaft[Response](l, raft.RPC{Command: req})
	if err != nil {
		return nil, err
	}
	return encode(resp), nil
}

func askRaft[Response any](l *Link, rpc raft.RPC) (*Response, error) {
	if l.ctx.Err() != nil {
		// An earlier caller may have left its request with Raft and let go of the appending lock.
		return nil, net.ErrClosed
	}
	answers := make(chan raft.RPCResponse, 1)
	rpc.RespChan = answers
	select {
	case l.rpcs <- rpc:
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
	select {
	case answer := <-answers:
		resp, _ := answer.Response.(*Response)
		return resp, answer.Error
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

// tellRaft passes a request on if there is room, and ignores the answer.
func (l *Link) tellRaft(req raft.WithRPCHeader) {
	select {
	case l.rpcs <- raft.RPC{Command: req, RespChan: make(chan raft.RPCResponse, 1)}:
	default:
	}
}

func (l *Link) answerAppend(f frame) (head, error) {
	req := &raft.AppendEntriesRequest{}
	if err := f.decode(appendRequest(req, f.tail)); err != nil {
		return nil, err
	}
	l.leader.heard(fsm.NodeID(req.ID), req.Term)
	if r := l.host.Raft(); isHeartbeat(req) && req.Term == r.CurrentTerm() {
		// Raft's main loop may be in a slow fsync, and a late answer would depose a healthy leader.
		l.tellRaft(req)
		return appendResponse(&raft.AppendEntriesResponse{Term: req.Term, LastLog: r.LastIndex(), Success: true}), nil
	}
	if err := l.beginAppending(); err != nil {
		return nil, err
	}
	defer l.appending.Unlock()
	skipSnapshot(req, l.host.Log().Snapshot())
	resp, err := askRaft[raft.AppendEntriesResponse](l, raft.RPC{Command: req})
	if err != nil {
		return nil, err
	}
	if resp.Success && !isHeartbeat(req) { // The log will do, so an install that was cut short is not coming back.
		l.arriving = arrivingState{}
		l.staged.Store(nil)
	}
	return appendResponse(resp), nil
}

// beginAppending takes the lock on appending. A deposed leader first finishes writing its last entry, since it may be asked to vouch for it.
func (l *Link) beginAppending() error {
	err := l.host.Log().AwaitDurable(l.ctx, math.MaxUint64)
	if err == nil {
		l.appending.Lock()
	}
	return err
}

func (l *Link) takeCommit(f frame) error {
	req := &raft.AppendEntriesRequest{}
	err := f.decode(appendRequest(req, nil))
	if err == nil {
		l.tellRaft(req)
	}
	return err
}
