package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/node/logstore"
	"github.com/ferrymq/ferry/node/snapstore"
)

// Raft cannot start on a damaged snapshot, or with damage in the entries after it. The node drops those, and gets them
// again as any follower that lags would. Since it may have acknowledged them, it first waits until the other nodes
// have committed an entry without it, and then casts no vote until it has caught up.

const vouchPause = 200 * time.Millisecond

const noMajorityRemedy = "start the other nodes; if they cannot form a majority, run `ferry cluster recover` on a sound one, or `ferry restore`"

// openStorage leaves damage that peers can make good to awaitSoundStorage.
func (n *Node) openStorage() error {
	err := n.storage.open(n.config, n.Fail, false)
	switch {
	case !errors.Is(err, logstore.ErrDamaged) && !errors.Is(err, snapstore.ErrDamaged):
		return err
	case len(n.config.Folder.Record().Peers) == 0:
		return fmt.Errorf("%w; this node has no peer to repair it from, so put the file back, or use `ferry restore` with a backup", err)
	}
	n.repairs.update(err.Error())
	return nil
}

func (n *Node) awaitSoundStorage(ctx context.Context) error {
	if n.storage.log != nil {
		return nil
	}
	damage := n.Damage().Unrepaired[0]
	n.logger.Warn("repairing a damaged file", "cause", damage)
	for began, reported := time.Now(), false; !n.isVouchedFor(ctx); {
		if !reported && time.Since(began) > repairPatience {
			reported = true
			n.logger.Error("cannot repair a damaged file, and will keep trying", "file", damage,
				"cause", "the other nodes have no leader", "remedy", noMajorityRemedy)
		}
		if !wake.Sleep(ctx, vouchPause) {
			return ctx.Err()
		}
	}
	if err := n.config.Folder.Update(func(r *folder.Record) { r.Abstains, r.HasLog = true, false }); err != nil {
		return err
	}
	n.repairs.update()
	return n.storage.open(n.config, n.Fail, true)
}

func (n *Node) isVouchedFor(ctx context.Context) bool {
	for _, member := range n.config.Gossip.Members() {
		if member.ID != n.id && n.config.Link.CommitThrough(ctx, member.ID) == nil {
			return true
		}
	}
	return false
}

// stopAbstaining is for a node that has applied a command of its own, and so has all that the leader had before.
func (n *Node) stopAbstaining() error {
	if !n.config.Folder.Record().Abstains {
		return nil
	}
	if err := n.config.Folder.Update(func(r *folder.Record) { r.Abstains = false }); err != nil {
		return err
	}
	n.logger.Info("repaired a damaged file, by catching up from the leader")
	n.repairs.count()
	return nil
}
