package amqp

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// batchBytes is where a batch stops growing even though more has been read.
const batchBytes = 512 << 10

// maxPooledMessages keeps one batch of tiny messages from making those of every held publisher large.
const maxPooledMessages = 1024

// A batch is messages that were read together, on any of a connection's channels, or one transaction's.
type batch struct {
	buf         []byte
	publishings []fsm.Publishing
	origins     []origin
	stake       *channel      // The channel of all its messages, if that one receives too.
	arrival     *node.Arrival // Of its last message.
	mayReturn   bool          // Some are mandatory, so buf is needed until the answer.
}

// An origin says whom to tell about a message.
type origin struct {
	channel   *channel
	number    uint64 // Zero if the channel takes no confirms.
	mandatory bool
}

var batches = sync.Pool{New: func() any { return new(batch) }}

func (b *batch) add(m *message.Message, schedule fsm.Schedule, from origin) {
	start, room := len(b.buf), cap(b.buf)
	if b.buf = m.Append(buffers.Grow(b.buf, len(m.Body)+framingBytes)); cap(b.buf) != room {
		rest := b.buf
		for i := range b.publishings {
			moved := &b.publishings[i].Message
			*moved, rest = rest[:len(*moved)], rest[len(*moved):]
		}
	}
	b.publishings = append(b.publishings, fsm.Publishing{Carried: fsm.Carried{Message: b.buf[start:]}, Schedule: schedule})
	b.origins, b.mayReturn = append(b.origins, from), b.mayReturn || from.mandatory
}

func (b *batch) recycle() {
	if b.dropMessages(); cap(b.origins) <= maxPooledMessages {
		clear(b.origins)
		*b = batch{publishings: b.publishings[:0], origins: b.origins[:0]}
		batches.Put(b)
	}
}

func (b *batch) dropMessages() {
	clear(b.publishings)
	buffers.Put(new(b.buf))
	b.buf = nil
}

func (ch *channel) addToBatch(m *message.Message, schedule fsm.Schedule) error {
	from := origin{channel: ch, mandatory: ch.incoming.mandatory}
	if ch.confirming {
		from.number = ch.published.Add(1)
	}
	if err := ch.openBatch(); err != nil {
		return err
	}
	schedule.DropIfUnroutable = !from.mandatory
	b := ch.batch
	b.add(m, schedule, from)
	ch.incoming.message.Body, b.arrival = nil, ch.takeArrival()
	if b.arrival != nil || len(b.buf) >= batchBytes || len(b.origins) == fsm.MaxBatchMessages {
		return ch.flushPublishes()
	}
	return nil
}

// openBatch first submits what the next message must neither overtake nor share a batch with.
// Earlier acknowledgements go too where that splits no batch, since the message may be held for long.
func (ch *channel) openBatch() error {
	var stake *channel
	if ch.receives {
		stake = ch
	}
	if ch.batch != nil && ch.batch.stake == stake && !ch.returning {
		return nil
	}
	if err := ch.flush(); err != nil {
		return err
	}
	ch.batch = batches.Get().(*batch)
	ch.batch.stake = stake
	return nil
}

func (c *connection) flushPublishes() error {
	b := c.batch
	if b == nil {
		return nil
	}
	c.batch = nil
	cmd := &fsm.Publish{Publishings: b.publishings}
	if ch := b.stake; ch != nil {
		cmd.Stakes = []fsm.ShareID{ch.share, ch.getShare()}
	}
	return c.submitMessages(b, cmd, b.answer)
}

// submitMessages waits while the node has too many unconfirmed messages, or the client too many unread returns.
func (c *connection) submitMessages(b *batch, cmd fsm.Command, then func(fsm.Result)) error {
	c.blocking.begin(c)
	defer c.blocking.end(c)
	defer b.arrival.Close()
	var kept int64
	publish, routed := cmd.(*fsm.Publish)
	keep := b.mayReturn || routed && publish.Publishings[0].Atomic != nil // A commit may be sent again.
	if keep {
		if kept = int64(min(len(b.buf), maxKeptBytes)); c.answers.kept.Acquire(c.ctx, kept) != nil {
			return context.Cause(c.ctx)
		}
	}
	pending, err := c.session.SubmitArrival(c.submitting(), c.caller, cmd, b.arrival)
	if !keep {
		b.dropMessages()
	} else if err == nil { // Not before, or a publisher that is held would hold up others.
		err = c.coverKept(len(b.buf))
	}
	if err == nil {
		err = c.later(pending, func(result fsm.Result) {
			if then(result); keep {
				c.uncoverKept(len(result.Refusals) > 0)
			}
			b.recycle()
			c.answers.kept.Release(kept)
		})
	}
	return err
}

// answer confirms each run of one channel's stored messages with one frame.
func (b *batch) answer(result fsm.Result) {
	refusals := result.Refusals
	for i := 0; i < len(b.origins); i++ {
		from := b.origins[i]
		switch {
		case result.Err != nil:
			from.channel.fail(result.Err, basicPublish)
		case len(refusals) > 0 && refusals[0].Index == i:
			from.refused(b.publishings[i].Message, refusals[0])
			refusals = refusals[1:]
		default:
			first := i
			for i+1 < len(b.origins) && b.origins[i+1].channel == from.channel && (len(refusals) == 0 || refusals[0].Index > i+1) {
				i++
			}
			b.origins[i].confirm(basicAck, i > first)
		}
	}
}

// refused closes the channel for just those refusals that have ended its consumers.
func (from origin) refused(encoded message.Encoded, refusal fsm.Refusal) {
	switch {
	case refusal.IsFault():
		from.channel.fail(refusal.Err, basicPublish)
	case fsm.CodeOf(refusal.Err) == fsm.Unroutable:
		from.channel.sendReturn(encoded)
		from.confirm(basicAck, false)
	default:
		from.confirm(basicNack, false)
	}
}

func (from origin) confirm(verdict method, multiple bool) {
	if from.number != 0 {
		from.channel.confirmed.Store(from.number)
		from.channel.sendMethod(verdict, func(e *encoder) {
			e.longLong(from.number)
			e.bit(multiple)
		})
	}
}

func (ch *channel) sendReturn(encoded message.Encoded) {
	m, _ := encoded.Decode() // It has not left this process.
	rabbitmq.ShowHandling(&m)
	ch.sendFrames(func(e *encoder) {
		e.method(ch.number, basicReturn, func(e *encoder) {
			e.short(uint16(noRoute))
			e.shortString(replyNames[noRoute])
			e.shortString(m.Exchange)
			e.shortString(m.Key)
		})
		e.content(ch.number, &m, ch.frameMax)
	})
}

// blockedAfter is longer than any wait of a healthy cluster, so that a busy publisher is not told.
const blockedAfter = time.Second

// blocking tells a client when its publishes have been held for a while, and when they go on.
type blocking struct {
	timer   *time.Timer
	noticed chan struct{}
}

func (b *blocking) begin(c *connection) {
	switch {
	case !c.wantsBlocks:
	case b.timer != nil:
		b.timer.Reset(blockedAfter)
	default:
		b.noticed = make(chan struct{}, 1)
		b.timer = time.AfterFunc(blockedAfter, func() {
			reason := cmp.Or(c.node.Held(c.caller), "the cluster has yet to store earlier messages")
			c.send(0, connectionBlocked, func(e *encoder) { e.shortened(reason) })
			b.noticed <- struct{}{}
		})
	}
}

func (b *blocking) end(c *connection) {
	if b.timer != nil && !b.timer.Stop() {
		<-b.noticed
		c.send(0, connectionUnblocked, nil)
	}
}
