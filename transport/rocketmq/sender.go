package rocketmq

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/room"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

const (
	// batchBytes is where a batch stops growing even though more has been read.
	batchBytes = 512 << 10
	// maxSendingBytes bounds a connection's unanswered sends. A batch counts as at least minBatchWeight.
	maxSendingBytes = 8 << 20
	minBatchWeight  = 8 << 10
	// holdTime is how long an alarm or a quota holds a send before it is refused, just within the 3 s that clients wait.
	holdTime = 2500 * time.Millisecond
)

// A sender takes messages from the reader, so that holding them stalls no heartbeat or pull. One goroutine submits
// its batches in order, and another answers them.
type sender struct {
	room               *semaphore.Weighted // Nil until the first send.
	gathered, underway chan *batch

	// These are the reader's.
	batch     *batch
	message   message.Message
	birth     []byte
	lastTopic struct {
		name   string
		queues uint32 // Zero if it has to be looked up again.
	}
}

// A batch is the sends that were read together, or one with a command of its own.
type batch struct {
	buf         []byte
	publishings []fsm.Publishing
	sends       []send

	own     fsm.Command // In place of an Append.
	locator fsm.Locator // What the response to that gives.

	deadline time.Time // Zero if some send is one-way, and so cannot be told of a refusal.
	weight   int64
	lease    *room.Lease
	pending  []*node.Pending
	refused  error // Why the rest was not submitted.
}

// A send is one request in a batch.
type send struct {
	asker
	queue    uint32
	messages int
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func (b *batch) add(m *message.Message, schedule fsm.Schedule) {
	start := len(b.buf)
	b.buf = m.Append(b.buf)
	b.publishings = append(b.publishings, fsm.Publishing{Carried: fsm.Carried{Message: b.buf[start:]}, Schedule: schedule})
}

func (b *batch) recycle() {
	if b.lease.Release(); cap(b.buf) <= 4*batchBytes {
		clear(b.publishings)
		clear(b.pending)
		*b = batch{buf: b.buf[:0], publishings: b.publishings[:0], sends: b.sends[:0], pending: b.pending[:0]}
		batches.Put(b)
	}
}

// addSend puts a request in the batch with the messages that add adds, or with none of them if that fails.
func (c *connection) addSend(from asker, queue uint32, add func(*batch) error) error {
	s := &c.sender
	if s.batch == nil {
		s.batch = batches.Get().(*batch)
	}
	b := s.batch
	bytes, count := len(b.buf), len(b.publishings)
	if err := add(b); err != nil {
		b.buf, b.publishings = b.buf[:bytes], slices.Delete(b.publishings, count, len(b.publishings))
		return err
	}
	if b.sends = append(b.sends, send{from, queue, len(b.publishings) - count}); len(b.buf) >= batchBytes || b.own != nil {
		c.flush()
	}
	return nil
}

// sendAlone has a message sent in a command of its own.
func (c *connection) sendAlone(from asker, queue uint32, m *message.Message, schedule fsm.Schedule, complete func(*batch)) error {
	c.flushBatch()
	return c.addSend(from, queue, func(b *batch) error {
		b.add(m, schedule)
		complete(b)
		return nil
	})
}

// flush hands over what has been read, and forgets what held for it.
func (c *connection) flush() {
	c.flushBatch()
	s := &c.sender
	clear(s.message.Headers)
	s.message, s.lastTopic.queues = message.Message{Headers: s.message.Headers[:0]}, 0
}

// flushBatch waits while the connection has too many unanswered sends. While publishers are held that may last, so it refuses them instead if it can.
func (c *connection) flushBatch() {
	s := &c.sender
	b := s.batch
	if s.batch = nil; b == nil || len(b.sends) == 0 {
		return
	}
	if s.room == nil {
		const most = maxSendingBytes / minBatchWeight
		s.room, s.gathered, s.underway = semaphore.NewWeighted(maxSendingBytes), make(chan *batch, most), make(chan *batch, most)
		c.workers.Go(c.submitAll)
		c.workers.Go(c.answerAll)
	}
	if !slices.ContainsFunc(b.sends, func(s send) bool { return s.oneway }) {
		b.deadline = time.Now().Add(holdTime)
	}
	if c.weigh(b); !s.room.TryAcquire(b.weight) {
		if b.refused = c.refuseHeld(b); b.refused == nil && s.room.Acquire(c.served, b.weight) != nil {
			b.refused = fsm.ErrSessionEnded
		}
	}
	if b.refused != nil {
		c.answerBatch(b)
	} else {
		s.gathered <- b
	}
}

func (c *connection) refuseHeld(b *batch) error {
	if reason := c.node.Held(c.caller); reason != "" && !b.deadline.IsZero() {
		return node.ErrHeld(reason)
	}
	return nil
}

func (s *sender) stop() {
	if s.room != nil {
		close(s.gathered)
	}
}

func (c *connection) submitAll() {
	defer close(c.sender.underway)
	for b := range c.sender.gathered {
		if b.own != nil {
			c.submitPart(b, b.own)
		}
		for rest := b.publishings; b.own == nil && b.refused == nil && len(rest) > 0; {
			part := rest[:min(len(rest), fsm.MaxBatchMessages)]
			c.submitPart(b, &fsm.Append{Publishings: part})
			rest = rest[len(part):]
		}
		c.sender.underway <- b
	}
}

// submitPart outlives the connection, and so does not name it.
func (c *connection) submitPart(b *batch, cmd fsm.Command) {
	caller := fsm.Caller{User: c.caller.User, VHost: c.caller.VHost}
	for b.refused == nil {
		ctx, cancel := c.served, func() {}
		if !b.deadline.IsZero() && len(b.pending) == 0 {
			ctx, cancel = context.WithDeadline(ctx, b.deadline)
		}
		pending, err := c.session.Submit(ctx, caller, cmd)
		cancel()
		switch {
		case err == nil:
			b.pending = append(b.pending, pending)
			return
		case errors.Is(err, context.DeadlineExceeded):
			b.refused, b.deadline = c.refuseHeld(b), time.Now().Add(holdTime)
		case errors.Is(err, context.Canceled):
			b.refused = fsm.ErrSessionEnded
		default:
			b.refused = err
		}
	}
}

func (c *connection) answerAll() {
	for b := range c.sender.underway {
		weight := b.weight
		c.answerBatch(b)
		c.sender.room.Release(weight)
	}
}

// outcome waits for the batch's commands, and returns where each message went, or in order, why it did not.
func (b *batch) outcome() (placed []fsm.Placement, refusals []fsm.Refusal) {
	for part, done := 0, 0; done < len(b.publishings); part++ {
		result, size := fsm.Result{Err: b.refused}, min(len(b.publishings)-done, fsm.MaxBatchMessages)
		if part < len(b.pending) {
			result, _ = b.pending[part].Wait(context.Background()) // The session's end answers it at the latest.
		}
		for i := 0; i < size && result.Err != nil; i++ {
			result.Refusals = append(result.Refusals, fsm.Refusal{Index: i, Err: result.Err})
		}
		for _, refusal := range result.Refusals {
			refusals = append(refusals, fsm.Refusal{Index: done + refusal.Index, Err: refusal.Err})
		}
		if result.Placed == nil {
			result.Placed = slices.Repeat([]fsm.Placement{{Locator: b.locator}}, size)
		}
		if done += size; part == 0 {
			placed = result.Placed
		} else {
			placed = append(placed, result.Placed...)
		}
	}
	return placed, refusals
}

func (c *connection) answerBatch(b *batch) {
	placed, refusals := b.outcome()
	c.write(func(out *frames) {
		ids, end := b.buf[:0], 0 // The messages have been submitted, or never will be.
		for _, s := range b.sends {
			first := end
			end += s.messages
			var err error
			for ; len(refusals) > 0 && refusals[0].Index < end; refusals = refusals[1:] {
				err = cmp.Or(err, refusals[0].Err)
			}
			if err != nil {
				c.refuse(out, s.asker, err)
			} else if !s.oneway {
				ids = ids[:0]
				for _, p := range placed[first:end] {
					ids = append(appendOffsetID(ids, c.storeHost, p.Locator), ',')
				}
				out.stored(s, view(ids[:len(ids)-1]), placed[first].Offset)
			}
		}
	})
	b.recycle()
}

func (f *frames) stored(s send, ids string, offset uint64) {
	f.beginResponse(s.asker, success, "")
	f.text("msgId", ids)
	f.number("queueId", uint64(s.queue))
	f.number("queueOffset", offset)
	f.finish(nil, nil)
}
