package node

import (
	"cmp"
	"net"
	"runtime"
	"runtime/metrics"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/room"
)

// This file shares out a node's memory limit. docs/resources.md lists the shares.

// HeapLimit returns the Go runtime's part of a memory limit. The rest is for the program itself, for sockets,
// and for what is allocated while a collection runs.
func HeapLimit(limit int64) int64 { return limit / 4 * 3 }

// ampleMemory is what the shares are of, in a node without a limit.
const ampleMemory = 16 << 30

// OwnBytes is what a connection or a consumer may buffer without a lease. With that, it can always move small messages.
const OwnBytes = 16 << 10

// Memory has the shares for what passes through the front doors.
//
// A client waits only for Arriving, Assembling, Departing and Returning, which some messages cannot do without, and
// from which one that stalls is evicted. The others only make things faster, so a client that finds them full goes on without.
type Memory struct {
	limit int64

	Arriving     *room.Room // Large requests, until they are in the outbox.
	Assembling   *room.Room // Large transactions, and messages that arrive interleaved.
	ReadingAhead *room.Room // Wide buffers for busy publishers.
	Calls        *room.Room // Publishing calls, of which one connection can make thousands.
	Departing    *room.Room // Large messages, until the socket has them.
	WritingAhead *room.Room // Full batches of small ones.
	Returning    *room.Room // Messages that may have to go back to their publishers, until the socket has them.
}

// A sender is given longer, since it may not know what it had sent, and TCP can be slow to resume after a long wait.
const senderPatience, consumerPatience = 8 * time.Second, 3 * time.Second

func newMemory(limit int64) *Memory {
	m := &Memory{limit: cmp.Or(limit, ampleMemory)}
	m.Arriving, m.Assembling = room.New(m.limit/16, senderPatience), room.New(m.limit/32, senderPatience)
	m.Departing, m.Returning = room.New(m.limit/16, consumerPatience), room.New(m.limit/32, consumerPatience)
	m.ReadingAhead, m.WritingAhead, m.Calls = room.New(m.limit/32, 0), room.New(m.limit/16, 0), room.New(m.limit/8, 0)
	return m
}

// Memory returns the node's shares.
func (n *Node) Memory() *Memory { return n.memory }

// Scaled returns a size that suits 1 GiB of memory or more, or less in proportion.
func (m *Memory) Scaled(bytes int64) int64 { return bytes * min(m.limit>>20, 1024) / 1024 }

// maxUnacked takes about an eighth of the memory, with what the front doors keep of each delivery.
func (m *Memory) maxUnacked() uint64 { return uint64(m.limit / 2048) }

// maxBatchBytes is the most that WritingAhead lends at once, since nobody is evicted from there.
const maxBatchBytes = 1 << 20

// LendBatch returns how many of some messages may be loaded now, with a lease unless OwnBytes covers them.
// It stops at about most bytes. None means that the first needs a lease from Departing.
func (m *Memory) LendBatch(count int, sizeOf func(i int) uint32, most int) (int, *room.Lease) {
	var bytes, own, all int
	for ; all < count; all++ {
		size := max(int(sizeOf(all)), minCost)
		if all > 0 && bytes+size > most {
			break
		}
		if bytes += size; bytes <= OwnBytes/2 || all == 0 && bytes <= OwnBytes { // Encoding adds to small ones.
			own++
		}
	}
	if own < all && bytes <= maxBatchBytes {
		if lease := m.WritingAhead.Try(bytes); lease != nil {
			return all, lease
		}
	}
	return own, nil
}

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

// NoteEviction logs that a client is being disconnected to free memory.
func (n *Node) NoteEviction(client net.Addr) {
	n.logger.Warn("closed a connection that had stalled with memory that others wait for", "client", client.String())
}
