// Package peer is the link between nodes: Raft's RPCs and forwarded batches, over mutual TLS.
//
// It also holds what Ferry adds to hashicorp/raft from outside: prompt commit notices, held appends,
// heartbeats that a slow disk cannot delay, staged snapshot installs, and fast failover.
package peer

import (
	"context"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/node/logstore"
)

// Host is the node that a link serves.
type Host interface {
	Raft() *raft.Raft
	Log() *logstore.Store
	Propose(batch []byte)
	Salvage(refs []message.Ref) [][]byte
	Export(snapshot logstore.Position) (*logstore.Export, error)
	Install(handOver func() (installed bool)) error
	Report() node.Report
	Census(node.CensusRequest) (node.Census, error)
}

// A Directory knows the node's cluster and where its peers are.
type Directory interface {
	ClusterID() string
	LinkAddress(fsm.NodeID) string
	// Missed says that a node could not be dialled. It does not block.
	Missed(fsm.NodeID)
}

// Config is what a link is made from. A node that stays alone has no Keys and no Listener.
type Config struct {
	ID        fsm.NodeID
	Keys      *Keys
	Listener  net.Listener
	Directory Directory
	Logger    *slog.Logger
}

// raftQueue is how many RPCs may wait for Raft's main loop before heartbeats and commit notices are dropped.
const raftQueue = 32

// A Link implements node.Link. It has no Close method, since Raft would call that whenever its instance is replaced.
type Link struct {
	config Config
	host   Host
	rpcs   chan raft.RPC
	leader leaderWatch

	// appending is held from when an append or install is handed to Raft until it is finished.
	appending sync.Mutex
	arriving  arrivingState
	staged    atomic.Pointer[node.Progress] // Nil between installs.

	remotesMu sync.Mutex // Held to add a remote, by replacing the map.
	remotes   atomic.Pointer[map[fsm.NodeID]*remote]

	ctx     context.Context
	cancel  context.CancelFunc
	workers sync.WaitGroup
}

var _ node.Link = (*Link)(nil)

// New returns a link that does nothing until Serve.
func New(config Config) *Link {
	l := &Link{config: config, rpcs: make(chan raft.RPC, raftQueue)}
	l.leader = leaderWatch{patience: suspiciousSilence, pollWait: pollTimeout, hungUp: wake.New()}
	l.remotes.Store(&map[fsm.NodeID]*remote{})
	l.ctx, l.cancel = context.WithCancel(context.Background())
	return l
}

// Serve starts answering peers for the host. Call it before the host starts Raft.
func (l *Link) Serve(host Host) {
	l.host = host
	if l.config.Listener != nil {
		l.workers.Go(l.accept)
		l.workers.Go(l.watchLeader)
	}
}

// Stop closes the port and every connection, and fails all calls. Wait for the link after the host has stopped.
func (l *Link) Stop() {
	l.cancel()
	if l.config.Listener != nil {
		_ = l.config.Listener.Close()
	}
}

// Wait returns when the link's goroutines have ended.
func (l *Link) Wait() { l.workers.Wait() }

// Consumer implements raft.Transport.
func (l *Link) Consumer() <-chan raft.RPC { return l.rpcs }

// LocalAddr implements raft.Transport. A node's address is its id, which the Directory resolves.
func (l *Link) LocalAddr() raft.ServerAddress { return raft.ServerAddress(l.config.ID) }

// EncodePeer implements raft.Transport.
func (l *Link) EncodePeer(id raft.ServerID, _ raft.ServerAddress) []byte { return []byte(id) }

// DecodePeer implements raft.Transport.
func (l *Link) DecodePeer(id []byte) raft.ServerAddress { return raft.ServerAddress(id) }

// SetHeartbeatHandler implements raft.Transport by ignoring the handler, which races with Raft's main loop.
// The link answers heartbeats itself.
func (l *Link) SetHeartbeatHandler(func(raft.RPC)) {}

// AppendEntriesPipeline implements raft.Transport. Raft's pipeline can deadlock, and entries are large anyway.
func (l *Link) AppendEntriesPipeline(raft.ServerID, raft.ServerAddress) (raft.AppendPipeline, error) {
	return nil, raft.ErrPipelineReplicationNotSupported
}

// RequestVote implements raft.Transport.
func (l *Link) RequestVote(id raft.ServerID, _ raft.ServerAddress, req *raft.RequestVoteRequest, resp *raft.RequestVoteResponse) error {
	return l.remote(fsm.NodeID(id)).call(request{kind: kindVote, head: voteRequest(req), timeout: briefCall}, verdict(&resp.Term, &resp.Granted))
}

// RequestPreVote implements raft.WithPreVote.
func (l *Link) RequestPreVote(id raft.ServerID, _ raft.ServerAddress, req *raft.RequestPreVoteRequest, resp *raft.RequestPreVoteResponse) error {
	return l.remote(fsm.NodeID(id)).call(request{kind: kindPreVote, head: preVoteRequest(req), timeout: briefCall}, verdict(&resp.Term, &resp.Granted))
}

// TimeoutNow implements raft.Transport.
func (l *Link) TimeoutNow(id raft.ServerID, _ raft.ServerAddress, req *raft.TimeoutNowRequest, _ *raft.TimeoutNowResponse) error {
	return l.remote(fsm.NodeID(id)).call(request{kind: kindTimeoutNow, head: timeoutNowRequest(req), timeout: briefCall}, nil)
}

// Forward implements node.Link.
func (l *Link) Forward(ctx context.Context, leader fsm.NodeID) (func([][]byte) error, error) {
	c, err := l.remote(leader).dial(ctx, briefCall)
	if err != nil {
		return nil, err
	}
	c.socket.out.Reset(steadyWriter{c.socket.Conn})
	return func(batches [][]byte) error {
		for _, batch := range batches {
			if err := c.write(kindForward, nil, batch); err != nil {
				return err
			}
		}
		return c.flush()
	}, nil
}

// Peer implements node.Link.
func (l *Link) Peer(id fsm.NodeID) node.PeerState {
	r := (*l.remotes.Load())[id]
	if r == nil {
		return node.PeerState{}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	state := node.PeerState{LastHeard: r.lastHeard, Clock: r.clock}
	if r.match.term == l.host.Raft().CurrentTerm() {
		state.Matched = r.match.entry.Index
	}
	return state
}
