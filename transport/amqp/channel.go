package amqp

import (
	"sync/atomic"

	"github.com/ferrymq/ferry/fsm"
)

// A channel is one ordered conversation within a connection.
type channel struct {
	*connection
	number uint16
	share  fsm.ShareID // Its consumers'. The next is its gets', which no prefetch limits.

	undecided            atomic.Bool   // Its last command may yet be refused.
	published, confirmed atomic.Uint64 // Since confirm.select.

	// These are the reader's.
	incoming  incoming
	lastQueue string
	receives  bool // It has consumed or got.

	// So are these, which it changes through shown.
	prefetch    uint16 // For consumers that start from now on.
	limit       uint16 // Its own prefetch.
	confirming  bool
	transaction *transaction

	// The connection's mutex guards these.
	closed    bool // It sends nothing more.
	consumers map[string]*consumer
	replyTo   string // The address of its inbox, while it consumes that.
	holders   map[*holder]struct{}
	unacked   unacked
}

func (c *connection) openChannel(f frame) error {
	d := decoder{rest: f.payload}
	switch c.current = method(d.long()); {
	case f.kind == methodFrame && c.current == channelCloseOK:
		return nil // Both sides closed it at once.
	case f.kind != methodFrame:
		return fault(unexpectedFrame, "content came on channel %d, which is not open; open it first", f.channel)
	case c.current != channelOpen:
		return fault(channelError, "channel %d is not open; open it first", f.channel)
	case f.channel > c.channelMax:
		return fault(notAllowed, "channel %d is above the agreed channel_max of %d; close some, or open another connection", f.channel, c.channelMax)
	}
	if err := c.admitChannel(); err != nil {
		return err
	}
	c.lastShare += 2
	ch := &channel{connection: c, number: f.channel, share: c.lastShare, consumers: map[string]*consumer{}, holders: map[*holder]struct{}{}}
	c.shown(func() { c.channels[f.channel] = ch })
	return ch.reply(channelOpenOK, func(e *encoder) { e.longString("") })
}

func (ch *channel) getShare() fsm.ShareID { return ch.share + 1 }

// handleFrame returns only the errors that end the connection.
func (ch *channel) handleFrame(f frame) error {
	d := decoder{rest: f.payload}
	if f.kind == methodFrame {
		ch.current = method(d.long())
	}
	var err error
	switch {
	case f.kind == methodFrame && (ch.current == channelClose || ch.current == channelCloseOK) && (ch.incoming.ignoring || ch.isClosed()):
		return ch.handleClose()
	case ch.incoming.ignoring:
	case f.kind != methodFrame:
		err = ch.handleContent(f)
	case ch.incoming.stage != awaitingMethod:
		err = fault(unexpectedFrame, "a method came in the middle of a message on channel %d; do not share a channel between threads", ch.number)
	default:
		err = ch.handleMethod(&d)
	}
	if err == nil {
		return nil
	}
	if why := toException(err); why == nil || !why.code.closesChannelOnly() {
		return err
	}
	ch.incoming.ignoring = true
	return ch.afterFlush(nil, func(cause method, _ fsm.Result) { ch.fail(err, cause) })
}

func (ch *channel) handleMethod(d *decoder) error {
	if ch.undecided.Load() { // The client has not waited for an answer, and nothing that follows a refusal may count.
		if err := ch.catchUp(); err != nil {
			return err
		}
	}
	if ch.current == basicPublish {
		return ch.beginPublish(d)
	}
	if ch.current == channelClose {
		return ch.handleClose()
	}
	if ch.isClosed() {
		return nil
	}
	switch ch.current {
	case basicAck, basicNack, basicReject:
		return ch.settle(d)
	case basicRecover, basicRecoverAsync:
		return ch.recover(d)
	case basicQos:
		return ch.qos(d)
	case basicConsume:
		return ch.consume(d)
	case basicCancel:
		return ch.cancel(d)
	case basicCancelOK: // Some clients answer the broker's cancel.
		return nil
	case basicGet:
		return ch.get(d)
	case queueDeclare:
		return ch.declareQueue(d)
	case queueBind, queueUnbind, exchangeBind, exchangeUnbind:
		return ch.bind(d)
	case queuePurge:
		return ch.purgeQueue(d)
	case queueDelete:
		return ch.deleteQueue(d)
	case exchangeDeclare:
		return ch.declareExchange(d)
	case exchangeDelete:
		return ch.deleteExchange(d)
	case confirmSelect:
		return ch.selectConfirms(d)
	case txSelect:
		return ch.selectTransactions()
	case txCommit:
		return ch.commit()
	case txRollback:
		return ch.rollBack()
	case channelFlow:
		return ch.flow(d)
	case accessRequest: // Clients of AMQP 0-8 ask for a ticket, which means nothing.
		return ch.reply(accessRequestOK, func(e *encoder) { e.short(1) })
	case channelOpen:
		return fault(channelError, "channel %d is open already; use another number", ch.number)
	}
	if d.err != nil {
		return d.err
	}
	return fault(commandInvalid, "method %d.%d is not one that a client sends on a channel; check the client library", ch.current.class(), ch.current.id())
}

func (ch *channel) flow(d *decoder) error {
	var active bool
	if d.bits(&active); d.err != nil {
		return d.err
	}
	if !active {
		return fault(notImplemented, "channel.flow cannot pause deliveries; use basic.qos, or cancel the consumers")
	}
	return ch.reply(channelFlowOK, func(e *encoder) { e.bit(true) })
}

func (ch *channel) isClosed() bool {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return ch.closed
}

// afterFlush submits a command, which may be nil, after all that was read before it. It has then called in its turn.
func (ch *channel) afterFlush(cmd fsm.Command, then func(cause method, result fsm.Result)) (err error) {
	next, cause := answer{}, ch.current
	if err = ch.flush(); err == nil && cmd != nil {
		next.pending, err = ch.session.Submit(ch.ctx, ch.caller, cmd)
	}
	if err != nil {
		return err
	}
	return ch.later(next.pending, func(result fsm.Result) { then(cause, result) })
}

// call runs a command. A refusal closes the channel, and otherwise the client is answered unless it has said not to.
func (ch *channel) call(cmd fsm.Command, noWait bool, ok method, arguments func(*encoder, fsm.Result)) error {
	ch.undecided.Store(cmd != nil)
	return ch.afterFlush(cmd, func(cause method, result fsm.Result) {
		if result.Err != nil {
			ch.fail(result.Err, cause)
			return
		}
		if cmd != nil {
			ch.undecided.Store(false)
		}
		switch {
		case noWait:
		case arguments == nil:
			ch.sendMethod(ok, nil)
		default:
			ch.sendMethod(ok, func(e *encoder) { arguments(e, result) })
		}
	})
}

// reply answers a method that needs no command.
func (ch *channel) reply(ok method, arguments func(*encoder)) error {
	return ch.afterFlush(nil, func(method, fsm.Result) { ch.sendMethod(ok, arguments) })
}

func (ch *channel) sendMethod(m method, arguments func(*encoder)) {
	ch.sendFrames(func(e *encoder) { e.method(ch.number, m, arguments) })
}

func (ch *channel) sendFrames(frames func(*encoder)) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if !ch.closed {
		ch.out.reply(frames)
	}
}

// fail closes the channel, or for a graver error the connection. Any goroutine may call it.
func (ch *channel) fail(err error, cause method) {
	if (cause == basicGet || cause == queuePurge) && fsm.CodeOf(err) == fsm.Conflict {
		err = fault(notImplemented, "a stream can be neither polled nor purged; consume it, and limit it with x-max-age")
	}
	why := toException(err)
	if why == nil || !why.code.closesChannelOnly() {
		ch.end(blamed{err, cause})
		return
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if !ch.closed {
		ch.release()
		ch.out.reply(func(e *encoder) { e.method(ch.number, channelClose, func(e *encoder) { e.close(why, cause) }) })
		ch.logger.Debug("closed an AMQP channel", "cause", why.Error())
	}
}

func (ch *channel) timeOut(err error) { ch.fail(err, 0) }

// release ends the channel's consumers, and gives back what they hold. It needs mu.
func (ch *channel) release() {
	ch.closed = true
	for _, c := range ch.consumers {
		c.stop()
	}
	for h := range ch.holders {
		h.giveBack()
	}
	ch.consumers, ch.holders, ch.unacked = nil, nil, unacked{}
	ch.out.room.Broadcast()
}

// drain finishes all that the client has sent on the channel, and releases it.
func (ch *channel) drain() error {
	if err := ch.catchUp(); err != nil {
		return err
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	ch.release()
	return nil
}

// handleClose takes both the client's own close and its answer to the broker's.
func (ch *channel) handleClose() error {
	asked := ch.current == channelClose
	if err := ch.drain(); err != nil {
		return err
	}
	ch.forgetIncoming()
	ch.forgetTransaction()
	ch.shown(func() { delete(ch.channels, ch.number) })
	if err := ch.recountChannels(); err != nil {
		return err
	}
	// This follows the release through the log, so what the channel held is back by the time that the client hears.
	return ch.afterFlush(&fsm.LimitShare{Share: ch.share}, func(method, fsm.Result) {
		if asked {
			ch.send(ch.number, channelCloseOK, nil)
		}
	})
}
