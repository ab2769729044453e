package node

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/logstore"
)

const (
	snapshotCheck = 100 * time.Millisecond
	// snapshotInterval frees the disk when a backlog drains, which writes few bytes.
	snapshotInterval = 30 * time.Second
	// hurriedInterval stands in for that while the disk is nearly full.
	hurriedInterval = time.Second
	// A snapshot is due after this many segments, or this many times its own size, whichever is more.
	segmentsPerSnapshot = 2
	logBytesPerSnapshot = 8
	// Collecting visits every live message, so it waits for this much log for each, or for snapshotInterval.
	// That keeps its cost for each new message level, however long the backlog.
	logBytesPerVisit = 512
	visitsAtOnce     = 1 << 12
	// For a live follower that lags, the leader keeps this many segments of log, or this many times the live bytes.
	// One that copies faster than clients write then finds, after a snapshot of any size, the log that came since.
	graceSegments  = 32
	graceLiveTimes = 2
	// absenceGrace does the same for a member that is away, as for a restart, if a snapshot would be larger than those segments.
	absenceGrace = 15 * time.Minute
)

// takeSnapshots takes snapshots, and frees the disk space that they show to be dead.
func (n *Node) takeSnapshots(ctx context.Context) error {
	k := keeper{node: n, marks: []mark{{}}, taking: pace{last: time.Now()}, collecting: pace{last: time.Now()}}
	return every(ctx, snapshotCheck, func() error {
		n.consensus.maintenance.Lock()
		defer n.consensus.maintenance.Unlock()
		hurried := n.alarm.lowDisk.Load()
		k.taking.hurried, k.collecting.hurried = hurried, hurried
		n.storage.log.SetTight(hurried)
		if err := k.tend(); err != nil || !hurried {
			return err
		}
		return n.storage.log.DropSpares()
	})
}

// A pace makes a job due after some bytes of log, or after snapshotInterval.
type pace struct {
	last    time.Time
	written int64 // The log's count when the job was last done.
	bytes   int64
	hurried bool
}

// begin reports whether the job is due, and if so starts the count again.
func (p *pace) begin(now time.Time, written int64) bool {
	interval := snapshotInterval
	if p.hurried {
		interval = hurriedInterval
	}
	if written-p.written < p.bytes && now.Sub(p.last) < interval {
		return false
	}
	p.last, p.written = now, written
	return true
}

type keeper struct {
	node               *Node
	taking, collecting pace
	marks              []mark // Of earlier snapshots, oldest first.
	uncollected        bool   // The latest was not collected in full, so there has to be another.
	position           logstore.Position
}

// A mark says how much log had been written by an entry.
type mark struct {
	index   uint64
	written int64
}

// tend never keeps a snapshot for a later collection, since it would hold on to all that the state has replaced by then.
func (k *keeper) tend() error {
	n, now, written := k.node, time.Now(), k.node.storage.log.Written()
	k.taking.bytes = max(k.taking.bytes, segmentsPerSnapshot*n.config.SegmentBytes)
	if _, err := n.ownSession(); err == nil && n.machine.stored.Load() == nil {
		k.taking.last = time.Time{} // Restarted without a majority, a node can log in only the users in its snapshot.
	}
	if n.machine.applied.Load() <= k.position.Index && !k.uncollected || !k.taking.begin(now, written) {
		return nil
	}
	persisted, err := n.takeSnapshot()
	if err != nil {
		n.logger.Debug("no snapshot taken", "cause", err)
		return nil
	}
	k.position, k.taking.bytes = persisted.position, logBytesPerSnapshot*persisted.bytes
	if k.taking.written-k.marks[len(k.marks)-1].written >= n.config.SegmentBytes {
		k.marks = append(k.marks, mark{k.position.Index, k.taking.written})
	}
	if k.uncollected = !k.collecting.begin(now, written); k.uncollected {
		return nil
	}
	err = k.collect(persisted.snapshot)
	k.uncollected = n.storage.log.Deferred()
	return err
}

// snapshotNow takes a snapshot out of turn.
func (n *Node) snapshotNow() (*persistedSnapshot, error) {
	n.consensus.maintenance.Lock()
	defer n.consensus.maintenance.Unlock()
	return n.takeSnapshot()
}

// takeSnapshot needs the maintenance lock. It fails while members or leaders are changing, and stops the node if the disk fails.
func (n *Node) takeSnapshot() (*persistedSnapshot, error) {
	n.machine.prepareSnapshot()
	err := n.Raft().Snapshot().Error()
	persisted := n.machine.persisted.Swap(nil)
	if err == nil {
		persisted.position, err = n.storage.latestSnapshot()
		n.machine.stored.Store(&storedSnapshot{persisted.snapshot.Refs(), persisted.position})
	} else if persisted != nil {
		n.Fail(fmt.Errorf("write a snapshot in %s: %w", n.config.Folder.Dir(), err))
	}
	return persisted, err
}

func (k *keeper) collect(snapshot *fsm.Snapshot) error {
	var live logstore.Live
	work := newStint()
	k.collecting.bytes = 0
	snapshot.VisitRefs(func(ref message.Ref) {
		live.Add(ref)
		if k.collecting.bytes += logBytesPerVisit; k.collecting.bytes%(visitsAtOnce*logBytesPerVisit) == 0 {
			work.restIfDue()
		}
	})
	log, grace := k.node.storage.log, graceSegments*k.node.config.SegmentBytes
	patience := liveWithin
	if !k.collecting.hurried {
		if live.Bytes() > grace {
			patience = absenceGrace
		}
		grace = max(grace, graceLiveTimes*live.Bytes())
	}
	for len(k.marks) > 1 && log.Written()-k.marks[0].written > grace {
		k.marks = k.marks[1:]
	}
	return log.Collect(k.position, &live, max(k.marks[0].index, k.node.neededByFollowers(patience)))
}

// neededByFollowers returns the first entry that a follower has yet to get from this node, unless it has been silent for long.
func (n *Node) neededByFollowers(patience time.Duration) uint64 {
	needed, l := uint64(math.MaxUint64), n.consensus.leading()
	if l == nil {
		return needed
	}
	for _, member := range n.consensus.members() {
		id := fsm.NodeID(member.ID)
		if peer := n.config.Link.Peer(id); id != n.id && min(time.Since(peer.LastHeard), time.Since(l.began)) < patience {
			needed = min(needed, peer.Matched)
		}
	}
	return needed
}

// Export returns the bodies that the stored snapshot refers to, for a follower that is too far behind for the log.
func (n *Node) Export(position logstore.Position) (*logstore.Export, error) {
	stored := n.machine.stored.Load()
	if stored == nil || stored.position != position {
		return nil, fmt.Errorf("the snapshot at %d is not the latest", position.Index) // Raft tries again with that.
	}
	return n.storage.log.Export(position, liveBytes(stored.refs))
}
