package node

import (
	"cmp"
	"net"
	"time"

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

// NoteEviction logs that a client is being disconnected to free memory.
func (n *Node) NoteEviction(client net.Addr) {
	n.logger.Warn("closed a connection that had stalled with memory that others wait for", "client", client.String())
}
