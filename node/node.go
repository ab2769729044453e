// Package node runs one member of a cluster: Raft, the log, the state machine, and the session through which
// front doors reach them. It knows no client protocol.
package node

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	"golang.org/x/sync/singleflight"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lobby"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/node/membership"
)

// Config is what a node is made from. The node does not close any of it.
type Config struct {
	Folder  *folder.Folder
	Gossip  *membership.Gossip
	Link    Link
	Logger  *slog.Logger
	Timings Timings

	ClientAddress   string // Where clients reach this node's gRPC API.
	RocketMQAddress string // Where RocketMQ's clients do. Either is empty if the node cannot tell.
	AMQPPort        int
	SegmentBytes    int64
	DiskFreeLimit   int64 // Zero for the default.
	MemoryLimit     int64 // Of the whole process. Zero for none.
	// The first administrator. Without one, it is guest.
	AdminUser, AdminPassword string
	// Prepare, if set, runs in each session before that serves any client. Its error stops the node.
	Prepare func(context.Context, *Session) error
}

// A Node is one member of a cluster.
type Node struct {
	config Config
	id     fsm.NodeID
	logger *slog.Logger

	storage   *storage
	machine   *machine
	consensus *consensus
	proposer  *proposer
	logins    *logins
	lobby     *lobby.Lobby
	asking    singleflight.Group // For reports.
	alarm     alarmWatch
	memory    *Memory
	largest   largest
	repairs   repairs

	session  atomic.Pointer[Session] // The latest, which may not be serving.
	stopping atomic.Bool

	ctx     context.Context // Ends when the node stops or fails.
	cancel  context.CancelCauseFunc
	workers sync.WaitGroup
}

var errStopped = errors.New("the node has stopped")

// Open reads a node's data. Start then sets it going.
func Open(config Config) (*Node, error) {
	n := &Node{config: config, id: config.Folder.Record().ID, logger: config.Logger, logins: newLogins(), memory: newMemory(config.MemoryLimit)}
	n.ctx, n.cancel = context.WithCancelCause(context.Background())
	n.lobby = lobby.New(int(n.memory.limit / connectionBytes))
	n.storage = &storage{}
	if err := n.openStorage(); err != nil {
		return nil, err
	}
	n.machine = newMachine(n.storage, n.act, n.interruptSession, n.Fail)
	n.consensus = newConsensus(n.ctx, n.id, config, n.storage, n.machine, n.memory)
	n.proposer = newProposer()
	return n, nil
}

// Start joins or founds the cluster, in the background.
func (n *Node) Start() {
	n.work(n.config.Gossip.Rejoin)
	n.work(n.yieldToNamesake)
	n.work(n.heedHistory)
	n.work(func(ctx context.Context) error {
		founders, err := n.config.Gossip.Settle(ctx)
		if err == nil {
			err = n.awaitSoundStorage(ctx)
		}
		if err == nil {
			err = n.consensus.start(founders)
		}
		if err != nil {
			return err
		}
		for _, duty := range []func(context.Context) error{
			n.consensus.followLeadership, n.propose, n.runSessions, n.takeSnapshots, n.syncEndMark,
			n.fireTimers, n.forwardDeadLetters, n.expireSessions, n.manageMembers, n.logCatchUp, n.watchResources,
			n.repairDamage, n.replaceDamagedSnapshots, n.scrub,
		} {
			n.work(duty)
		}
		return nil
	})
}

// work runs a duty until the node stops. A duty that fails stops the node.
func (n *Node) work(duty func(context.Context) error) {
	n.workers.Go(func() {
		if err := duty(n.ctx); err != nil {
			n.Fail(err)
		}
	})
}

// Fail stops the node's work, for a reason that Err then gives.
func (n *Node) Fail(err error) { n.cancel(err) }

// Done is closed when the node has failed or been stopped.
func (n *Node) Done() <-chan struct{} { return n.ctx.Done() }

// Err returns why the node failed, or nil.
func (n *Node) Err() error {
	if err := context.Cause(n.ctx); !errors.Is(err, errStopped) {
		return err
	}
	return nil
}

// Drain hands over leadership and sends clients elsewhere. It takes a few seconds at most.
func (n *Node) Drain() {
	if n.stopping.Swap(true) || n.Raft() == nil || n.ctx.Err() != nil {
		return
	}
	n.handOverLeadership()
	if s := n.session.Load(); s != nil {
		s.drain()
	}
}

// Stop ends the node. Close the link first, since Raft waits for its calls.
func (n *Node) Stop() error {
	n.cancel(errStopped)
	n.workers.Wait()
	return errors.Join(n.consensus.stop(), n.storage.close())
}

// Raft returns the running Raft instance, or nil while the node has no cluster. Do not keep it: an install replaces it.
func (n *Node) Raft() *raft.Raft { return n.consensus.raft.Load() }

// act carries out an entry's effects. It runs in Raft's apply loop and must not block.
func (n *Node) act(effects *fsm.Effects) {
	n.config.Link.AnnounceCommit()
	if s := n.session.Load(); s != nil {
		s.act(effects)
	}
}

// every calls do at each interval until ctx ends or do fails.
func every(ctx context.Context, interval time.Duration, do func() error) error {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
			if err := do(); err != nil {
				return err
			}
		}
	}
}
