package amqp

import (
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// maxAssemblingBytes bounds what one connection's unfinished messages and transactions hold between them.
const maxAssemblingBytes = 64 << 20

// maxPublishBytes is what the arguments of basic.publish can take: a number, two short strings and the flags.
const maxPublishBytes = 2 + 2*(1+message.MaxNameBytes) + 1

type stage uint8

const (
	awaitingMethod stage = iota
	awaitingHeader
	awaitingBody
)

// incoming is a message whose frames are arriving. Its buffers are kept from one to the next.
type incoming struct {
	stage    stage
	ignoring bool // The channel is closing, so the rest of what the client sends means nothing.

	method, header []byte // The frames' payloads, whose memory the message shares.
	message        message.Message
	mandatory      bool
	size           int
	counted        int // Towards the connection's assembling.
}

func (ch *channel) beginPublish(d *decoder) error {
	in := &ch.incoming
	if in.ignoring = ch.isClosed(); in.ignoring {
		return nil
	}
	in.method = append(in.method[:0], d.rest[:min(len(d.rest), maxPublishBytes)]...)
	d = &decoder{rest: in.method, borrow: true}
	d.short()
	in.message = message.Message{Exchange: d.shortString(), Key: d.shortString()}
	var immediate bool
	if d.bits(&in.mandatory, &immediate); d.err != nil {
		return d.err
	}
	if immediate {
		return fault(notImplemented, "immediate=true is not supported; give the message an expiration of 0 instead")
	}
	in.stage = awaitingHeader
	return nil
}

func (ch *channel) handleContent(f frame) error {
	in := &ch.incoming
	switch {
	case f.kind == headerFrame && in.stage == awaitingHeader:
		ch.current = basicPublish
		return ch.takeHeader(f.payload)
	case f.kind == bodyFrame && in.stage == awaitingBody:
		ch.current = basicPublish
		return ch.takeBody(f.payload)
	}
	return fault(unexpectedFrame, "content came out of order on channel %d; do not share a channel between threads", ch.number)
}

func (ch *channel) takeHeader(payload []byte) error {
	in := &ch.incoming
	in.header = append(in.header[:0], payload...)
	d := decoder{rest: in.header, borrow: true}
	class, _, size := d.short(), d.short(), d.longLong()
	switch d.properties(&in.message); {
	case d.err != nil:
		return d.err
	case class != basicClass:
		return fault(unexpectedFrame, "a content header is of class %d; give %d", class, basicClass)
	case size > message.MaxBodyBytes:
		return fault(preconditionFailed, "message size %d is larger than the limit of %d (16 MiB); store the body elsewhere and send a link",
			size, message.MaxBodyBytes)
	}
	if in.size, in.stage = int(size), awaitingBody; size == 0 {
		return ch.finishPublish()
	}
	if err := ch.expect(in.size); err != nil {
		return err
	}
	return ch.holdIncoming(len(payload) * headerExpansion)
}

// headerExpansion is how many times its own size a header may take once it is decoded.
const headerExpansion = 80

// takeBody holds only what has arrived, whatever size the header announced, unless the message is expected.
func (ch *channel) takeBody(part []byte) error {
	in := &ch.incoming
	m := &in.message
	switch have := len(m.Body) + len(part); {
	case have > in.size:
		return fault(frameError, "a body is longer than the %d bytes that its header gave; do not share a channel between threads", in.size)
	case len(part) == in.size:
		m.Body = part
	default:
		if m.Body == nil {
			m.Body = make([]byte, 0, min(in.size, 4*len(part)))
		}
		if m.Body = append(m.Body, part...); have < in.size {
			return ch.holdIncoming(len(part))
		}
	}
	return ch.finishPublish()
}

func (ch *channel) holdIncoming(bytes int) error {
	ch.incoming.counted += bytes
	return ch.hold(bytes)
}

func (c *connection) hold(bytes int) error {
	if c.assembling += bytes; c.assembling > maxAssemblingBytes {
		return fault(resourceError, "unfinished messages and transactions take over %d MiB on this connection; finish some before starting more",
			maxAssemblingBytes>>20)
	}
	return c.coverAssembling()
}

func (ch *channel) forgetIncoming() {
	in := &ch.incoming
	ch.takeArrival().Close()
	ch.assembling -= in.counted
	in.stage, in.counted, in.message = awaitingMethod, 0, message.Message{}
	if cap(in.header) > keptBuffer {
		in.header = nil
	}
}

func (ch *channel) finishPublish() error {
	defer ch.forgetIncoming()
	m := &ch.incoming.message
	if m.Exchange == rabbitmq.MovingExchange {
		return ch.stageMoved(m)
	}
	if err := rabbitmq.CheckUserID(ch.node, m, ch.caller.User); err != nil {
		return err
	}
	if m.ReplyTo == fsm.ReplyQueue {
		if m.ReplyTo = ch.inboxAddress(); m.ReplyTo == "" {
			return fault(preconditionFailed, "fast reply consumer does not exist; consume %s on this channel first", fsm.ReplyQueue)
		}
	}
	exchange, err := ch.checkEntrance(m.Exchange)
	if err != nil {
		return err
	}
	schedule, err := rabbitmq.TakeInstructions(m, exchange)
	if err != nil {
		return err
	}
	if err := fsm.CheckMessage(m); err != nil {
		return err
	}
	if tx := ch.transaction; tx != nil && tx.into != "" {
		return errMixedMove
	} else if tx != nil {
		return ch.stagePublish(m, schedule)
	}
	return ch.addToBatch(m, schedule)
}

// checkEntrance refuses a message before anything that follows it is read. This node may be behind, so the batch has a stake too.
func (c *connection) checkEntrance(name string) (fsm.ExchangeKind, error) {
	if kind, checked := c.entrances[name]; checked {
		return kind, nil
	}
	look := func(state *fsm.State) (fsm.ExchangeKind, error) { return state.CheckPublish(c.caller, name) }
	kind, err := node.Glance(c.session, look)
	if err != nil {
		kind, err = query(c, look)
	}
	if err == nil {
		c.entrances[strings.Clone(name)] = kind
	}
	return kind, err
}

func (ch *channel) inboxAddress() string {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return ch.replyTo
}

func (ch *channel) selectConfirms(d *decoder) error {
	var noWait bool
	if d.bits(&noWait); d.err != nil {
		return d.err
	}
	if ch.transaction != nil {
		return fault(preconditionFailed, "cannot switch from tx to confirm mode; open another channel")
	}
	ch.shown(func() { ch.confirming = true })
	return ch.call(nil, noWait, confirmSelectOK, nil)
}
