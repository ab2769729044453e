package node

import (
	"context"
	"errors"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/node/snapstore"
)

const (
	firstScrubAfter = 2 * time.Second // Damage is likeliest after a restart.
	scrubRate       = 32 << 20        // Bytes a second, while a scrub runs.
	// After each scrub the disk rests for this many times as long, and at least for minScrubRest.
	scrubRestFactor = 20
	minScrubRest    = 30 * time.Second
)

// scrub reads all that the node stores, over and over, so that damage is repaired before another copy is lost.
func (n *Node) scrub(ctx context.Context) error {
	for rest := firstScrubAfter; wake.Sleep(ctx, rest); {
		began := time.Now()
		n.scrubSnapshot()
		var owed time.Duration
		if err := n.storage.log.Scrub(ctx, func(bytes int) {
			if owed += time.Duration(bytes) * time.Second / scrubRate; owed > 10*time.Millisecond {
				wake.Sleep(ctx, owed)
				owed = 0
			}
		}); err != nil {
			n.logger.Warn("could not check the log for damage, and will try again", "cause", err)
		}
		rest = max(minScrubRest, scrubRestFactor*time.Since(began))
	}
	return nil
}

func (n *Node) scrubSnapshot() {
	if err := n.storage.snapshots.Check(); err != nil && !errors.Is(err, snapstore.ErrDamaged) {
		n.logger.Warn("could not check the snapshot for damage, and will try again", "cause", err)
	}
}

// replaceDamagedSnapshots needs no peer, since the state is in memory.
func (n *Node) replaceDamagedSnapshots(ctx context.Context) error {
	return every(ctx, livenessTick, func() error {
		damage := n.storage.snapshots.Damage()
		if damage == nil {
			return nil
		}
		if _, err := n.snapshotNow(); err == nil {
			n.logger.Info("repaired a damaged file", "cause", damage)
			n.repairs.count()
		}
		return nil
	})
}
