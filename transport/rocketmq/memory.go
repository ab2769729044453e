package rocketmq

import (
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/room"
)

// This file keeps a connection within what the node has lent it.

// loadBytes is what a response with messages counts as, before its size is known: the largest message that clients send by default.
const loadBytes = 4 << 20

func (c *connection) evict() {
	c.node.NoteEviction(c.socket.RemoteAddr())
	c.hangUp()
}

// borrowForFrame keeps a client that has proved nothing out of the line in which publishers wait.
func (c *connection) borrowForFrame(size int) (*room.Lease, error) {
	if c.in.unproven = c.handle == nil; c.in.unproven {
		return c.node.Memory().Assembling.Take(c.ctx, size, c.evict)
	}
	return c.node.Memory().Arriving.Take(c.ctx, size, c.evict)
}

// borrowForInflating replaces the frame's lease with one for the largest body, as its buffer grows and as it is copied.
func (c *connection) borrowForInflating() error {
	if c.in.lease.AwaitNode(); c.in.unproven { // It is from the same room, and would wait for itself.
		c.in.lease.Release()
	}
	lease, err := c.node.Memory().Assembling.Take(c.served, 3*maxBodyBytes, c.evict)
	if err != nil {
		return fsm.ErrSessionEnded
	}
	c.in.lease.Release()
	c.in.lease = lease
	lease.AwaitClient()
	return nil
}

// weigh lets batches queue while the node has memory to spare. Otherwise one goes alone, with the lease of its last frame.
func (c *connection) weigh(b *batch) {
	b.weight = int64(min(max(len(b.buf), minBatchWeight), maxSendingBytes))
	if b.lease = c.node.Memory().ReadingAhead.Try(max(cap(b.buf), minBatchWeight)); b.lease != nil {
		return
	}
	if b.weight = maxSendingBytes; len(b.buf) >= batchBytes {
		if b.lease, c.in.lease = c.in.lease, nil; !b.deadline.IsZero() { // Without a deadline, a quota could hold it for ever.
			b.lease.AwaitNode()
		}
	}
}
