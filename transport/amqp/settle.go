package amqp

import (
	"context"

	"github.com/ferrymq/ferry/fsm"
)

// A holder is the state machine's consumer behind some of a channel's deliveries: a subscriber, or one basic.get.
type holder struct {
	channel *channel
	queue   string
	id      fsm.ConsumerID // Zero for a stream's reader, whose deliveries only this node knows of.
	unsent  *fsm.Settle    // The reader's.

	// The connection's mutex guards these.
	unsettled  int
	subscribed bool
}

// noteSettled needs mu.
func (h *holder) noteSettled() {
	h.unsettled--
	if h.id == 0 {
		h.channel.out.room.Broadcast()
	}
	h.forgetIfDone()
}

// forgetIfDone needs mu. The state machine ends such a consumer by itself.
func (h *holder) forgetIfDone() {
	if h.unsettled == 0 && !h.subscribed {
		delete(h.channel.holders, h)
	}
}

func (h *holder) giveBack() {
	if h.id != 0 {
		h.channel.tell(fsm.Caller{}, &fsm.Unsubscribe{Consumer: h.id, Orderly: true})
	}
}

// tell submits a command that carries no message, and so never waits. If that fails, the session's end does its work.
func (c *connection) tell(caller fsm.Caller, cmd fsm.Command) {
	_, _ = c.session.Submit(context.Background(), caller, cmd)
}

type verdict uint8

const (
	ack verdict = iota
	requeue
	reject
)

func (v verdict) addTo(settle *fsm.Settle, tag fsm.Tag) {
	tags := [...]*[]fsm.Tag{ack: &settle.Ack, requeue: &settle.Requeue, reject: &settle.Reject}[v]
	*tags = append(*tags, tag)
}

func (ch *channel) settle(d *decoder) error {
	tag, verdict := d.longLong(), ack
	var multiple, again bool
	switch ch.current {
	case basicAck:
		d.bits(&multiple)
	case basicNack:
		d.bits(&multiple, &again)
	default:
		d.bits(&again)
	}
	if d.err != nil {
		return d.err
	}
	if again {
		verdict = requeue
	} else if ch.current != basicAck {
		verdict = reject
	}
	then := func(d delivery) { ch.gather(d, verdict) }
	if tx := ch.transaction; tx != nil {
		then = func(d delivery) { tx.settlements = append(tx.settlements, settlement{d, verdict}) }
	}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if !ch.unacked.take(tag, multiple, then) {
		return fault(preconditionFailed, "unknown delivery tag %d; settle each delivery once, on the channel that it came on", tag)
	}
	return nil
}

// gather keeps a settlement for the next flush. It needs mu.
func (ch *channel) gather(d delivery, verdict verdict) {
	h := d.holder
	if h.noteSettled(); h.id == 0 {
		return
	}
	if h.unsent == nil {
		h.unsent, ch.settling = &fsm.Settle{Consumer: h.id}, append(ch.settling, h)
	}
	verdict.addTo(h.unsent, d.own)
	ch.returning = ch.returning || verdict != ack
}

func (c *connection) flushSettlements() {
	for _, h := range c.settling {
		for _, settle := range h.unsent.Split() {
			c.tell(c.caller, settle) // A refusal means that the consumer has ended, and its messages have gone back.
		}
		h.unsent = nil
	}
	clear(c.settling)
	c.settling, c.returning = c.settling[:0], false
}

func (ch *channel) recover(d *decoder) error {
	var again bool
	if d.bits(&again); d.err != nil {
		return d.err
	}
	if !again {
		return fault(notImplemented, "basic.recover needs requeue=true")
	}
	ch.mu.Lock()
	ch.unacked.take(0, true, func(d delivery) { ch.gather(d, requeue) })
	ch.mu.Unlock()
	return ch.call(nil, ch.current == basicRecoverAsync, basicRecoverOK, nil)
}

func (ch *channel) qos(d *decoder) error {
	size, count := d.long(), d.short()
	var global bool
	switch d.bits(&global); {
	case d.err != nil:
		return d.err
	case size != 0:
		return fault(notImplemented, "prefetch_size is not supported; give 0, and a prefetch_count")
	case !global:
		ch.shown(func() { ch.prefetch = count })
		count = 0 // As in RabbitMQ, this lifts the channel's own limit.
	}
	if count == 0 && ch.limit == 0 {
		return ch.reply(basicQosOK, nil)
	}
	ch.shown(func() { ch.limit = count })
	return ch.call(&fsm.LimitShare{Share: ch.share, Prefetch: uint32(count)}, false, basicQosOK, nil)
}
