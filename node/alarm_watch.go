package node

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

// This file raises the node's own alarm.

// busyCheck is how often a node that is applying entries looks at its resources: about 10 MB at full speed.
const busyCheck = 10 * time.Millisecond

// alarmWatch is what the node lacks, and what it has told the cluster.
type alarmWatch struct {
	lowDisk, crowded, collecting atomic.Bool
	began                        atomic.Pointer[usage] // At the start of the cluster's alarm. Nil if there is none.

	mu        sync.Mutex
	told      *Session
	toldLow   fsm.Resource
	lowMemory bool
	collected time.Time
}

func (n *Node) watchResources(ctx context.Context) error {
	idle := time.NewTicker(livenessTick)
	defer idle.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-idle.C:
		case <-n.machine.moved:
			time.Sleep(busyCheck)
		}
		if err := n.checkResources(); err != nil {
			return err
		}
	}
}

// checkResources tells the latest session of any change. That need not be serving: a node that is catching up
// is heard by the leader long before it hears its own answers.
func (n *Node) checkResources() error {
	a := &n.alarm
	a.mu.Lock()
	defer a.mu.Unlock()
	if err := n.checkDisk(); err != nil {
		return err
	}
	n.noteAlarm()
	var low fsm.Resource
	if n.checkMemory(); a.lowDisk.Load() {
		low = fsm.LowDisk
	} else if a.lowMemory {
		low = fsm.LowMemory
	}
	s := n.session.Load()
	if s != a.told {
		a.told, a.toldLow = s, ""
		s.enqueue(fsm.Caller{}, &fsm.LimitUnacked{Count: n.memory.maxUnacked()}, &Pending{})
	}
	if s != nil && low != a.toldLow {
		a.toldLow = low
		s.enqueue(fsm.Caller{}, &fsm.SetAlarm{Low: low}, &Pending{}) // Failing that, the next session is told.
	}
	return nil
}

// usage is the size of the log, and of the messages in all their places.
type usage struct{ log, stored int64 }

func (n *Node) noteAlarm() {
	n.machine.view(func(state *fsm.State) {
		if state.Alarm() == noAlarm {
			n.alarm.began.Store(nil)
		} else if n.alarm.began.Load() == nil {
			n.alarm.began.Store(&usage{n.storage.log.Size(), state.Stored()})
		}
	})
}

// alarmSlackBytes is how much more the leader may put in queues during an alarm than consumers have taken out.
const alarmSlackBytes = 8 << 20

// mayRoute keeps delayed messages and dead letters from using up what an alarm has saved. They are not stopped outright,
// since they may be what has to drain. So they go on as fast as room is made.
func (n *Node) mayRoute() bool {
	began := n.alarm.began.Load()
	if began == nil {
		return true
	}
	var stored int64
	n.machine.view(func(state *fsm.State) { stored = state.Stored() })
	return stored < began.stored+alarmSlackBytes
}

// mayRewrite is mayRoute for dead letters, whose bodies are also written again.
func (n *Node) mayRewrite() bool {
	began := n.alarm.began.Load()
	return began == nil || n.storage.log.Size() < began.log+2*n.config.SegmentBytes && n.mayRoute()
}

const (
	// inFlightBytes is the disk that it takes to store what five nodes have accepted, and then consumers' settlements.
	inFlightBytes = 256 << 20
	// The default limit grows by one part in so many of the log, since compaction and a catch-up take more as that grows.
	// A share of the disk would stop a laptop that has gigabytes free, and has stored nothing.
	reserveDivisor = 20
)

// defaultDiskFreeLimit has room for what is in flight, the next segment, and the file that compaction is writing.
func defaultDiskFreeLimit(segmentBytes, logBytes int64) int64 {
	return inFlightBytes + 2*segmentBytes + logBytes/reserveDivisor
}

func (n *Node) checkDisk() error {
	free, total, err := n.config.Folder.Files().Space(n.config.Folder.Dir())
	if err != nil {
		return fmt.Errorf("measure the free space of %s: %w", n.config.Folder.Dir(), err)
	}
	limit, low := n.config.DiskFreeLimit, n.alarm.lowDisk.Load()
	snapshot := n.storage.snapshots.Size()                                                              // The next is written beside it.
	if limit == 0 && (low || free < snapshot+defaultDiskFreeLimit(n.config.SegmentBytes, total-free)) { // Else the log's size cannot matter.
		limit = snapshot + defaultDiskFreeLimit(n.config.SegmentBytes, n.storage.log.Size())
	}
	switch {
	case !low && free < limit:
		n.alarm.lowDisk.Store(true)
		n.logger.Warn("the disk is nearly full, so publishers are held", "free_bytes", free, "disk_free_limit", limit,
			"largest_queues", nameQueues("", n.largestQueues().Overall, true))
	case low && free-limit > limit/10: // With a margin, or it would come and go with each file.
		n.alarm.lowDisk.Store(false)
		n.logger.Info("the disk has room again", "free_bytes", free)
	}
	return nil
}
