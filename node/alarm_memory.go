package node

import (
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

const (
	// Publishers are held while what survives a collection is above the first percentage of the limit, and until it is below the second.
	holdAtPercent, resumeAtPercent = 55, 50
	watchFromPercent               = 30
	// Above this, a node takes no more consumers, unless it has so few that they may be what it needs to drain.
	crowdedAtPercent, fewConsumers = 60, 256
	// recollectAfter paces the collections that show a node with no publishers that it has room again.
	recollectAfter = time.Second
)

// checkMemory needs the alarm's lock.
func (n *Node) checkMemory() {
	a, limit := &n.alarm, n.config.MemoryLimit
	if limit == 0 {
		return
	}
	kept, taken := measureMemory()
	kept += n.storage.snapshots.Size() // Loading it, or sending it to a peer, takes that much again.
	a.crowded.Store(kept > limit/100*crowdedAtPercent)
	// Only a collection shows what is kept. None comes by itself while publishers are held, and near the limit it may come late.
	mayHaveRoom := a.lowMemory && time.Since(a.collected) > recollectAfter
	mayBeFull := !a.lowMemory && kept > limit/100*watchFromPercent && taken > limit/100*(holdAtPercent+5)
	if (mayHaveRoom || mayBeFull) && a.collecting.CompareAndSwap(false, true) {
		a.collected = time.Now()
		go func() {
			began := time.Now()
			if runtime.GC(); mayHaveRoom {
				time.Sleep(4 * time.Since(began)) // A large heap must leave the cores to the consumers.
			}
			a.collecting.Store(false)
		}()
	}
	switch {
	case !a.lowMemory && kept > limit/100*holdAtPercent:
		a.lowMemory = true
		n.logger.Warn("memory is nearly full, so publishers are held", "kept_bytes", kept, "memory_limit", limit,
			"largest_queues", nameQueues("", n.largestQueues().Overall, true))
	case a.lowMemory && kept < limit/100*resumeAtPercent:
		a.lowMemory = false
		n.logger.Info("memory has room again", "kept_bytes", kept)
	}
}

// admitConsumer refuses one more consumer or reader if its own buffers, which nothing takes back, might not fit.
func (s *Session) admitConsumer() error {
	if !s.node.alarm.crowded.Load() {
		return nil
	}
	s.handles.mu.Lock()
	defer s.handles.mu.Unlock()
	count := len(s.handles.consumers)
	for _, all := range s.handles.readers {
		count += len(all)
	}
	if count < fewConsumers {
		return nil
	}
	return fsm.Refuse(fsm.Unavailable, "this node is low on memory, and has %d consumers; use another node, close those that have stalled, or raise its limit", count)
}

// measureMemory returns what the last collection could not free, and that with all that has been allocated since.
func measureMemory() (kept, taken int64) {
	samples := []metrics.Sample{{Name: "/memory/classes/heap/stacks:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/memory/classes/heap/objects:bytes"}}
	metrics.Read(samples)
	stacks := samples[0].Value.Uint64()
	return int64(stacks + samples[1].Value.Uint64()), int64(stacks + samples[2].Value.Uint64())
}
