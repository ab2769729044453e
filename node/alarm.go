package node

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

// defaultDiskFreeLimit leaves room for consumers to drain and for collection to run, on a small disk and a large one.
func defaultDiskFreeLimit(total int64) int64 { return min(max(total/20, 256<<20), 2<<30) }

// watchDisk raises this node's alarm while its disk is nearly full. Every node stores every message, so that holds all publishers.
func (n *Node) watchDisk(ctx context.Context) error {
	return every(ctx, livenessTick, func() error {
		s, err := n.Session()
		if err != nil {
			return nil
		}
		free, total, err := n.config.Folder.Files().Space(n.config.Folder.Dir())
		if err != nil {
			return fmt.Errorf("measure the free space of %s: %w", n.config.Folder.Dir(), err)
		}
		var raised bool
		n.machine.view(func(state *fsm.State) { raised = state.Session(n.id).Alarm != "" })
		cmd := &fsm.SetAlarm{}
		switch limit := cmp.Or(n.config.DiskFreeLimit, defaultDiskFreeLimit(total)); {
		case !raised && free < limit:
			cmd.Reason = fmt.Sprintf("node %s is low on disk; drain queues or free some space", folder.Name(n.id))
			n.logger.Warn("the disk is nearly full, so publishers are held", "free_bytes", free, "disk_free_limit", limit)
		case raised && free-limit > limit/10: // With a margin, or it would come and go with each file.
			n.logger.Info("the disk has room again", "free_bytes", free)
		default:
			return nil
		}
		_, _ = s.Do(ctx, fsm.Caller{}, cmd) // The next tick tries again.
		return nil
	})
}

// An alarm holds publishers until it is lifted.
type alarm struct {
	reason string
	lifted chan struct{}
}

// alarms has the cluster's alarm, as this node has applied it.
type alarms struct{ current atomic.Pointer[alarm] }

// follow takes the state's alarm. Only the apply loop calls it.
func (a *alarms) follow(reason string) {
	before := a.current.Load()
	if before == nil && reason == "" || before != nil && before.reason == reason {
		return
	}
	var next *alarm
	if reason != "" {
		next = &alarm{reason, make(chan struct{})}
	}
	if a.current.Store(next); before != nil {
		close(before.lifted)
	}
}

// Alarm returns why publishers are held, or "".
func (n *Node) Alarm() string {
	if a := n.machine.alarms.current.Load(); a != nil {
		return a.reason
	}
	return ""
}

func (s *Session) awaitNoAlarm(ctx context.Context) error {
	for a := s.node.machine.alarms.current.Load(); a != nil; a = s.node.machine.alarms.current.Load() {
		select {
		case <-a.lifted:
		case <-s.Done():
			return fsm.ErrSessionEnded
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}
