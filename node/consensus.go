package node

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

// consensus owns the Raft instance, and tells the rest of the node who leads.
type consensus struct {
	id       fsm.NodeID
	config   Config
	storage  *storage
	machine  *machine
	memory   *Memory
	stopping <-chan struct{}

	raft         atomic.Pointer[raft.Raft]
	observations chan raft.Observation
	leadership   atomic.Pointer[leadership]
	elections    atomic.Uint64

	// maintenance is held while a snapshot is taken or installed, and while Raft stops.
	maintenance sync.Mutex
	stopped     bool
}

// A leadership is one leader's term, or a time without a leader.
type leadership struct {
	leader fsm.NodeID // Empty if none is known.
	term   uint64
	began  time.Time
	ctx    context.Context // Ends when the leadership does.
	end    context.CancelFunc
}

func newConsensus(ctx context.Context, id fsm.NodeID, config Config, storage *storage, machine *machine, memory *Memory) *consensus {
	c := &consensus{id: id, config: config, storage: storage, machine: machine, memory: memory, stopping: ctx.Done(), observations: make(chan raft.Observation, 1)}
	c.leadership.Store(newLeadership(ctx, "", 0))
	return c
}

func newLeadership(ctx context.Context, leader fsm.NodeID, term uint64) *leadership {
	l := &leadership{leader: leader, term: term, began: time.Now()}
	l.ctx, l.end = context.WithCancel(ctx)
	return l
}

func raftConfig(id fsm.NodeID, logger *slog.Logger, memory *Memory) *raft.Config {
	c := raft.DefaultConfig()
	c.LocalID = raft.ServerID(id)
	c.Logger = raftLogger(logger)
	// These are the fallback. The link replaces a dead leader much sooner, and announces commits at once.
	c.HeartbeatTimeout, c.ElectionTimeout, c.LeaderLeaseTimeout = time.Second, time.Second, time.Second
	c.CommitTimeout = 250 * time.Millisecond
	// Entries are about 1 MiB and may be 20, and a leader holds this many for each follower that lags.
	c.MaxAppendEntries = int(max(memory.Scaled(4), 1))
	// The log holds the message bodies, so Raft must never trim it. The node decides when to take snapshots too.
	c.TrailingLogs, c.SnapshotThreshold = math.MaxUint64, math.MaxUint64
	c.ShutdownOnRemove = false
	c.NoLegacyTelemetry = true
	return c
}

// start runs Raft, after founding the cluster if there are founders.
func (c *consensus) start(founders []fsm.NodeID) error {
	if len(founders) > 0 {
		if err := c.found(founders); err != nil {
			return fmt.Errorf("found the cluster: %w", err)
		}
	}
	c.maintenance.Lock()
	defer c.maintenance.Unlock()
	if err := c.run(); err != nil {
		return err
	}
	if voters := c.voters(); len(founders) > 0 || len(voters) == 1 && voters[0] == c.id {
		c.config.Link.Campaign() // There is no leader to wait for.
	}
	return nil
}

// found adds an entry, in a term of its own, that makes the founders the members. The log is empty unless the cluster
// is being recovered. Unlike raft.BootstrapCluster, it can be repeated after a crash at any point.
func (c *consensus) found(founders []fsm.NodeID) error {
	var members raft.Configuration
	for _, id := range founders {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(id), Address: raft.ServerAddress(id)})
	}
	end, err := c.storage.end()
	if err != nil {
		return err
	}
	term := max(c.config.Folder.Record().Term, end.Term) + 1
	if err := c.config.Folder.Update(func(r *folder.Record) { r.Term = term }); err != nil {
		return err
	}
	if err := c.storage.log.StoreLog(&raft.Log{Index: end.Index + 1, Term: term, Type: raft.LogConfiguration, Data: raft.EncodeConfiguration(members)}); err != nil {
		return err
	}
	return c.config.Folder.Update(func(r *folder.Record) { r.Founders, r.HasLog = nil, true })
}

func (c *consensus) run() error {
	config := raftConfig(c.id, c.config.Logger, c.memory)
	log := &pacedLog{
		Store: c.storage.log, applied: &c.machine.applied, stopped: c.stopping, borrow: c.borrowEntry,
		limit: c.memory.Scaled(maxUnappliedBytes), group: config.MaxAppendEntries,
	}
	r, err := raft.NewRaft(config, c.machine, log, termKeeper{c.config.Folder.StableStore(), c}, c.storage.snapshots, c.config.Link)
	if err != nil {
		return fmt.Errorf("start from data folder %s: %w; %s", c.config.Folder.Dir(), err, folder.Remedy)
	}
	log.raft.Store(r)
	r.RegisterObserver(raft.NewObserver(c.observations, false, func(o *raft.Observation) bool {
		_, isLeader := o.Data.(raft.LeaderObservation)
		return isLeader
	}))
	c.raft.Store(r)
	select {
	case c.observations <- raft.Observation{}: // A leader may have appeared before the observer did.
	default:
	}
	return nil
}

func (c *consensus) stop() error {
	c.maintenance.Lock()
	defer c.maintenance.Unlock()
	c.stopped = true
	if r := c.raft.Load(); r != nil {
		return r.Shutdown().Error()
	}
	return nil
}

// Install runs handOver, which gives Raft a leader's snapshot, and then replaces the Raft instance.
// The old one would still believe in the end of the log that the install wiped, and could ask for snapshots for ever.
func (n *Node) Install(handOver func() (installed bool)) error {
	c := n.consensus
	c.maintenance.Lock()
	defer c.maintenance.Unlock()
	if c.stopped {
		return errStopped
	}
	if !handOver() {
		return nil
	}
	n.logger.Info("caught up from the leader's snapshot", "index", c.machine.applied.Load())
	err := errors.Join(c.raft.Load().Shutdown().Error(), c.run())
	if err != nil {
		n.Fail(err)
	}
	return err
}

func (c *consensus) followLeadership(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-c.observations:
		}
		r, before := c.raft.Load(), c.leadership.Load()
		term := r.CurrentTerm()
		_, leader := r.LeaderWithID()
		if fsm.NodeID(leader) == before.leader && (leader == "" || term == before.term) {
			continue
		}
		c.leadership.Store(newLeadership(ctx, fsm.NodeID(leader), term))
		before.end()
		if leader != "" {
			c.elections.Add(1)
			c.config.Logger.Info("new leader", "leader", folder.Name(fsm.NodeID(leader)), "term", term)
		}
	}
}

// leader is empty if none is known.
func (c *consensus) leader() fsm.NodeID { return c.leadership.Load().leader }

// leading returns the current leadership if it is this node's.
func (c *consensus) leading() *leadership {
	if l := c.leadership.Load(); l.leader == c.id {
		return l
	}
	return nil
}

// members returns the latest configuration, which may not be committed.
func (c *consensus) members() []raft.Server { return membersOf(c.raft.Load()) }

func (c *consensus) voters() []fsm.NodeID { return votersOf(c.raft.Load()) }

func membersOf(r *raft.Raft) []raft.Server {
	if r == nil {
		return nil
	}
	return r.GetConfiguration().Configuration().Servers
}

func votersOf(r *raft.Raft) []fsm.NodeID {
	var voters []fsm.NodeID
	for _, member := range membersOf(r) {
		if member.Suffrage == raft.Voter {
			voters = append(voters, fsm.NodeID(member.ID))
		}
	}
	return voters
}
