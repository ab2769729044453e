package node

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/logstore"
)

const (
	snapshotCheck = 100 * time.Millisecond
	// snapshotInterval frees the disk when a backlog drains, which writes few bytes.
	snapshotInterval = 30 * time.Second
	// A snapshot is due after this many segments, or this many times its own size, whichever is more.
	segmentsPerSnapshot = 2
	logBytesPerSnapshot = 8
	// followerGrace is how many snapshots back the leader keeps its log for a live follower that lags.
	followerGrace = 16
)

// takeSnapshots takes snapshots, and frees the disk space that each shows to be dead.
func (n *Node) takeSnapshots(ctx context.Context) error {
	var (
		lastTaken   = time.Now()
		lastWritten int64
		lastBytes   int
		indexes     []uint64 // Of the latest snapshots, oldest first.
	)
	return every(ctx, snapshotCheck, func() error {
		written := n.storage.log.Written()
		due := max(segmentsPerSnapshot*n.config.SegmentBytes, int64(logBytesPerSnapshot*lastBytes))
		changed := len(indexes) == 0 || n.machine.applied.Load() > indexes[len(indexes)-1]
		if !changed || written-lastWritten < due && time.Since(lastTaken) < snapshotInterval {
			return nil
		}
		n.consensus.maintenance.Lock()
		defer n.consensus.maintenance.Unlock()
		lastTaken, lastWritten = time.Now(), written
		err := n.Raft().Snapshot().Error()
		persisted := n.machine.persisted.Swap(nil)
		if err != nil && persisted == nil {
			n.logger.Debug("no snapshot taken", "cause", err) // Nothing is new, or members or leaders are changing.
			return nil
		} else if err != nil {
			return fmt.Errorf("write a snapshot in %s: %w", n.config.Folder.Dir(), err)
		}
		position, err := n.storage.latestSnapshot()
		if err != nil {
			return err
		}
		lastBytes, indexes = persisted.bytes, append(indexes[max(0, len(indexes)-followerGrace):], position.Index)
		return n.storage.log.Collect(position, liveBytes(persisted.snapshot), max(indexes[0], n.neededByFollowers()))
	})
}

// neededByFollowers returns the first entry that a live follower has yet to get from this node.
func (n *Node) neededByFollowers() uint64 {
	needed := uint64(math.MaxUint64)
	if n.consensus.leading() == nil {
		return needed
	}
	for _, member := range n.consensus.members() {
		if peer := n.config.Link.Peer(fsm.NodeID(member.ID)); peer.isLive() {
			needed = min(needed, peer.Matched)
		}
	}
	return needed
}

// Export returns the bodies that an encoded snapshot refers to, for a follower that is too far behind for the log.
func (n *Node) Export(position logstore.Position, snapshot []byte) (*logstore.Export, error) {
	state, err := fsm.Restore(snapshot)
	if err != nil {
		return nil, err
	}
	return n.storage.log.Export(position, liveBytes(state.Snapshot()))
}
