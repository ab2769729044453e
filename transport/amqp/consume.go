package amqp

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// window is how far deliveries run ahead of the socket for a consumer that has set no limit of its own.
const window = 1024

// maxConsumers bounds a connection's, over all its channels.
const maxConsumers = 10_000

// A consumer is one basic.consume.
type consumer struct {
	holder
	tag      string
	autoAck  bool
	credited bool // It has no prefetch, so it is given credit as its deliveries are written.
	mailbox  *node.Mailbox[fsm.Delivery]
	quit     context.CancelFunc
	done     chan struct{}

	// The connection's mutex guards these. The tags are the consumer's own.
	cancelled bool
	isWritten bool // The output lists it.
	lastSent  fsm.Tag
	writing   fsm.Tag // The last that the writer has taken.
	reported  fsm.Tag // The last that the state machine knows to be written.
}

func (ch *channel) consume(d *decoder) error {
	d.short()
	name, c := d.shortString(), &consumer{holder: holder{channel: ch, subscribed: true}, tag: d.shortString(), done: make(chan struct{})}
	var exclusive, noWait bool
	d.bits(nil, &c.autoAck, &exclusive, &noWait)
	given := rabbitmq.NewArguments(d.table())
	if d.err != nil {
		return d.err
	}
	if c.tag == "" {
		c.tag = "amq.ctag-" + rand.Text()
	}
	cmd, err := ch.subscription(c, name, given)
	if err == nil {
		err = ch.catchUp()
	}
	if err != nil || ch.isClosed() {
		return err
	}
	c.queue, ch.receives = cmd.Queue, true
	if cmd.Exclusive, err = ch.fitToQueue(cmd.Queue, exclusive, given); err != nil {
		return err
	}
	run := c.deliverAll
	if c.mailbox, err = ch.session.Subscribe(ch.caller, cmd); fsm.CodeOf(err) == fsm.Conflict {
		run, err = c.readStream(cmd.Queue, given)
	} else {
		c.id = c.mailbox.ID
		c.mailbox.OnTimeout(ch.timeOut) // What it holds outlasts a cancel.
	}
	if err == nil {
		ch.start(c, cmd.Inbox, noWait, run)
	}
	return err
}

func (ch *channel) subscription(c *consumer, name string, given *rabbitmq.Arguments) (cmd *fsm.Subscribe, err error) {
	ch.mu.Lock()
	taken, hasInbox, consuming := ch.consumers[c.tag] != nil, ch.replyTo != "", ch.consuming
	ch.mu.Unlock()
	priority, _ := given.Integer("x-priority")
	cmd = &fsm.Subscribe{Prefetch: uint32(ch.prefetch), Priority: int(priority), Share: ch.share}
	if c.autoAck {
		cmd.Prefetch, cmd.Share = window, 0
	} else if c.credited = ch.prefetch == 0; c.credited {
		cmd.Credit = window
	}
	switch {
	case taken:
		return nil, fault(notAllowed, "attempt to reuse consumer tag %q; choose another, or give none", c.tag)
	case consuming >= maxConsumers:
		return nil, fault(preconditionFailed, "the connection has %d consumers, which is the limit; cancel some, or open another", maxConsumers)
	case given.Err() != nil:
		return nil, given.Err()
	case name != fsm.ReplyQueue:
		cmd.Queue, err = ch.queueNamed(name)
	case !c.autoAck:
		return nil, fault(preconditionFailed, "reply consumer cannot acknowledge; consume %s with no-ack", name)
	case hasInbox:
		return nil, fault(preconditionFailed, "reply consumer already set; a channel has one")
	default:
		cmd.Inbox = rand.Text()
	}
	return cmd, err
}

var streamConsumerArguments = []string{rabbitmq.StreamOffsetHeader, "x-stream-filter", "x-stream-match-unfiltered", rabbitmq.SQLArgument, rabbitmq.TagsArgument}

// fitToQueue refuses the arguments that are for streams alone. As in RabbitMQ, a quorum queue has no exclusive consumers.
func (ch *channel) fitToQueue(name string, wantsExclusive bool, given *rabbitmq.Arguments) (exclusive bool, _ error) {
	forStreams := slices.IndexFunc(streamConsumerArguments, given.Has)
	if !wantsExclusive && forStreams < 0 {
		return false, nil
	}
	kind, err := ch.kindOfQueue(name)
	if err == nil && !kind.Stream && forStreams >= 0 {
		given.Refuse(streamConsumerArguments[forStreams], "it is for streams, so leave it out")
	}
	return wantsExclusive && kind.Flavor != fsm.Quorum, given.Err()
}

// start answers the client before the first delivery.
func (ch *channel) start(c *consumer, inbox string, noWait bool, run func(context.Context) error) {
	ctx, quit := context.WithCancel(ch.ctx)
	c.quit = quit
	hide := c.show()
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if ch.closed {
		c.stop()
		c.giveBack()
	} else {
		ch.consumers[c.tag], ch.holders[&c.holder] = c, struct{}{}
		if !noWait {
			ch.out.reply(func(e *encoder) { e.method(ch.number, basicConsumeOK, func(e *encoder) { e.shortString(c.tag) }) })
		}
	}
	ch.consuming++
	if inbox != "" {
		ch.replyTo = fsm.InboxAddress(inbox)
	}
	ch.workers.Go(func() {
		defer close(c.done)
		defer quit()
		err := run(ctx)
		if hide(); ctx.Err() != nil {
			err = nil
		}
		if err = c.leave(inbox != "", err); err != nil {
			ch.fail(err, 0)
		}
	})
}

func (c *consumer) deliverAll(ctx context.Context) error {
	var deliveries []fsm.Delivery
	for {
		var err error
		if deliveries, err = c.mailbox.Receive(ctx, deliveries); errors.Is(err, node.ErrExtendSoon) {
			continue // AMQP has no way to ask for more time.
		}
		for rest := deliveries; len(rest) > 0 && err == nil; {
			rest, err = c.deliver(ctx, rest)
		}
		if err != nil {
			return err
		}
	}
}

// deliver sends the first of some deliveries, as many as there is room for.
func (c *consumer) deliver(ctx context.Context, deliveries []fsm.Delivery) (rest []fsm.Delivery, _ error) {
	ch := c.channel
	if ch.loading.Acquire(ctx, 1) != nil {
		return nil, context.Cause(ctx)
	}
	defer ch.loading.Release(1)
	count, loan, err := ch.borrow(ctx, len(deliveries), func(i int) uint32 { return deliveries[i].Ref.Size })
	var loaded *loaded
	if err = cmp.Or(err, c.mailbox.Err()); err == nil {
		loaded, err = ch.load(deliveries[:count], c.mailbox.Flavor)
	}
	if err != nil {
		loan.lease.Release()
		return nil, cmp.Or(c.mailbox.Err(), err) // The messages may have gone with their queue.
	}
	defer loaded.recycle()
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.out.keep(loan)
	ch.out.buf = buffers.Grow(ch.out.buf, loan.bytes)
	for i := 0; i < count && !ch.closed; i++ {
		c.send(&loaded.messages[i], deliveries[i].Tag, deliveries[i].Redeliveries > 0)
	}
	if !c.isWritten && (c.autoAck || c.credited) {
		c.isWritten, ch.out.written = true, append(ch.out.written, c)
	}
	return deliveries[count:], nil
}

// send needs mu, and a channel that is open.
func (c *consumer) send(m *message.Message, own fsm.Tag, redelivered bool) {
	ch := c.channel
	e, tag := &ch.out.encoder, ch.unacked.nextTag()
	if c.lastSent = own; !c.autoAck {
		c.hold(tag, own)
	}
	e.buf = buffers.Grow(e.buf, framingBytes+len(m.Body)+len(m.Body)/ch.frameMax*2*frameOverhead)
	mark := e.beginMethod(ch.number, basicDeliver)
	e.shortString(c.tag)
	e.address(tag, redelivered, m)
	e.endFrame(mark)
	e.content(ch.number, m, ch.frameMax)
	ch.out.added.Raise()
}

// hold needs mu.
func (h *holder) hold(tag uint64, own fsm.Tag) {
	h.unsettled++
	h.channel.unacked.deliveries = append(h.channel.unacked.deliveries, delivery{tag, h, own})
}

// address writes the arguments that basic.deliver and basic.get-ok share.
func (e *encoder) address(tag uint64, redelivered bool, m *message.Message) {
	e.longLong(tag)
	e.bit(redelivered)
	e.shortString(m.Exchange)
	e.shortString(m.Key)
}

// noteWritten lets more deliveries follow those that the socket has taken.
func (c *consumer) noteWritten() {
	c.channel.mu.Lock()
	defer c.channel.mu.Unlock()
	c.report(c.writing)
}

// report needs mu.
func (c *consumer) report(written fsm.Tag) {
	settle := &fsm.Settle{Consumer: c.id, Credit: written + window}
	if c.id == 0 || written <= c.reported || !c.autoAck && written < c.reported+window/4 {
		return
	}
	for tag := c.reported + 1; tag <= written && c.autoAck; tag++ {
		settle.Ack = append(settle.Ack, tag)
	}
	c.reported = written
	c.channel.tell(c.channel.caller, settle)
}

// stop ends deliveries because the channel is closing. Those that are in the output come before the close. It needs mu.
func (c *consumer) stop() {
	if c.quit(); c.autoAck {
		c.report(c.lastSent)
	}
}

// leave frees the tag, and in the same step tells the client if the queue has gone. It returns any other reason that the client must hear.
func (c *consumer) leave(hadInbox bool, why error) error {
	ch := c.channel
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if delete(ch.consumers, c.tag); hadInbox {
		ch.replyTo = ""
	}
	if c.autoAck && ch.ctx.Err() == nil {
		c.report(c.lastSent)
	} else if c.autoAck {
		c.report(c.writing) // The client may have read these and hung up before the write returned.
	}
	c.subscribed = false
	ch.consuming--
	c.forgetIfDone()
	switch {
	case c.cancelled || ch.closed:
	case errors.Is(why, fsm.ErrForfeited): // The refusal itself closes the channel.
	case fsm.CodeOf(why) != fsm.NotFound:
		return why
	case ch.wantsCancels:
		ch.out.reply(func(e *encoder) {
			e.method(ch.number, basicCancel, func(e *encoder) {
				e.shortString(c.tag)
				e.bit(true)
			})
		})
	}
	return nil
}

// cancel answers after the last delivery. What the consumer holds stays with the channel.
func (ch *channel) cancel(d *decoder) error {
	tag := d.shortString()
	var noWait bool
	if d.bits(&noWait); d.err != nil {
		return d.err
	}
	if err := ch.flush(); err != nil {
		return err
	}
	ch.mu.Lock()
	c := ch.consumers[tag]
	if c != nil {
		if c.cancelled = true; c.id == 0 {
			c.quit()
			ch.out.room.Broadcast()
		}
	}
	ch.mu.Unlock()
	if c != nil {
		if c.id != 0 {
			ch.tell(ch.caller, &fsm.StopConsumer{Consumer: c.id, Leave: true})
		}
		<-c.done
	}
	return ch.call(nil, noWait, basicCancelOK, func(e *encoder, _ fsm.Result) { e.shortString(tag) })
}
