package amqp

import (
	"context"
	"errors"

	"github.com/ferrymq/ferry/internal/bufpool"
	"github.com/ferrymq/ferry/internal/room"
	"github.com/ferrymq/ferry/internal/secure"
	"github.com/ferrymq/ferry/node"
)

// This file keeps a connection within what the node has lent it.

var buffers bufpool.Sized

var errEvicted = errors.New("the client has stalled with memory that others wait for")

func (c *connection) evict() {
	c.node.NoteEviction(c.socket.RemoteAddr())
	c.end(errEvicted)
	_ = secure.Socket(c.socket).Close()
}

// intake is the memory that the reader has for messages that are not yet submitted.
type intake struct {
	arrival  *node.Arrival // For one large message,
	expected *channel      // on this channel.

	ahead      *room.Lease // For small transactions, while there is plenty.
	aheadBytes int
	whole      *room.Lease // For up to maxAssemblingBytes.
}

const (
	// ownAssembling is what unfinished messages and transactions may take without a lease.
	ownAssembling = 4 * node.OwnBytes
	// maxAheadAssembling is what they may take of memory from which nobody is evicted.
	maxAheadAssembling = 2 << 20
)

// expect waits until the node has memory for a message that does not fit the read buffer.
func (ch *channel) expect(size int) (err error) {
	if size <= max(ch.in.paid, node.OwnBytes) || ch.transaction != nil || ch.assembling > 0 || ch.intake.arrival != nil {
		return nil
	}
	if err := ch.flush(); err != nil {
		return err
	}
	ch.blocking.begin(ch.connection)
	defer ch.blocking.end(ch.connection)
	if ch.intake.arrival, err = ch.session.Expect(ch.ctx, ch.caller, size, ch.evict); err == nil {
		ch.intake.expected, ch.incoming.message.Body = ch, make([]byte, 0, size)
	}
	return err
}

// coverAssembling waits until the node has memory for the unfinished messages and transactions. A connection
// waits only once, for all that it may come to need, or several could each wait for what the others have.
func (c *connection) coverAssembling() (err error) {
	in, memory := &c.intake, c.node.Memory()
	needed := c.assembling - ownAssembling - c.in.paid
	if in.expected != nil {
		needed -= in.expected.incoming.size
	}
	if needed <= in.aheadBytes || in.whole != nil {
		return nil
	}
	if needed <= maxAheadAssembling {
		if lease := memory.ReadingAhead.Try(2 * needed); lease != nil {
			in.ahead.Release()
			in.ahead, in.aheadBytes = lease, 2*needed
			return nil
		}
	}
	c.blocking.begin(c)
	defer c.blocking.end(c)
	if err = c.session.AwaitNoHold(c.ctx, c.caller); err == nil {
		in.whole, err = memory.Assembling.Take(c.ctx, maxAssemblingBytes, c.evict)
	}
	return err
}

// reviewIntake follows each frame. Only content is progress, since a client can send heartbeats for ever.
func (c *connection) reviewIntake(progressed bool) {
	in := &c.intake
	if in.arrival != nil && progressed {
		in.arrival.AwaitClient()
	}
	switch {
	case in.whole == nil && in.ahead == nil:
	case c.assembling <= ownAssembling:
		in.release()
	case progressed:
		in.whole.AwaitClient()
	}
}

func (in *intake) release() {
	in.ahead.Release()
	in.whole.Release()
	in.ahead, in.aheadBytes, in.whole = nil, 0, nil
}

// takeArrival returns the arrival of the channel's message, if that has one.
func (ch *channel) takeArrival() (arrival *node.Arrival) {
	if in := &ch.intake; in.expected == ch {
		arrival, in.arrival, in.expected = in.arrival, nil, nil
	}
	return arrival
}

// submitting returns the context for a submit. The client is not to blame for that wait, unless it is held.
func (c *connection) submitting() context.Context {
	whole := c.intake.whole
	if whole == nil {
		return c.ctx
	}
	whole.AwaitNode()
	return node.WithHoldNotice(c.ctx, func(string) error {
		whole.AwaitClient()
		return nil
	})
}

// A loan is the memory for some deliveries, until the output has them.
type loan struct {
	lease *room.Lease
	bytes int
}

// borrow returns how many of some messages may be loaded, once the socket and the node have room for them.
func (c *connection) borrow(ctx context.Context, count int, sizeOf func(int) uint32) (allowed int, l loan, err error) {
	memory, o := c.node.Memory(), &c.out
	if !c.awaitOutput(ctx, func() bool { return len(o.buf) < deliveryRoom && o.unleased < node.OwnBytes/4 }) {
		return 0, l, context.Cause(ctx)
	}
	if allowed, l.lease = memory.LendBatch(count, sizeOf, deliveryRoom); allowed == 0 {
		if !c.awaitOutput(ctx, func() bool { return len(o.leases)+len(o.writing) == 0 }) { // One that has stalled takes no more.
			return 0, l, context.Cause(ctx)
		}
		allowed = 1
		l.lease, err = memory.Departing.Take(ctx, int(sizeOf(0)), c.evict)
	}
	for i := range allowed {
		l.bytes += int(sizeOf(i)) + framingBytes
	}
	return allowed, l, err
}

// framingBytes is about what a delivery's frames add to a stored message.
const framingBytes = 96

// awaitOutput waits until a condition holds. It reports false if ctx ends first, which must wake the waiters.
func (c *connection) awaitOutput(ctx context.Context, holds func() bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.await(func() bool { return ctx.Err() != nil || holds() }) && ctx.Err() == nil
}

// keep has a loan last until the buffer is written. It needs mu.
func (o *output) keep(l loan) {
	if l.lease == nil {
		o.unleased += l.bytes
	} else {
		l.lease.AwaitClient()
		o.leases = append(o.leases, l.lease)
	}
	o.added.Raise()
}
