package node

import (
	"context"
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
