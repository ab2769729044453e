package amqp

import (
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

func (ch *channel) get(d *decoder) error {
	d.short()
	name := d.shortString()
	var autoAck bool
	if d.bits(&autoAck); d.err != nil {
		return d.err
	}
	name, err := ch.queueNamed(name)
	if err == nil {
		err = ch.flush()
	}
	if err != nil {
		return err
	}
	ch.receives = true
	mailbox, pending, err := ch.session.Hold(ch.ctx, ch.caller, name, ch.getShare())
	if err != nil {
		return err
	}
	mailbox.OnTimeout(ch.timeOut)
	return ch.later(pending, func(result fsm.Result) {
		switch {
		case result.Err != nil:
			ch.fail(result.Err, basicGet)
		case len(result.Deliveries) == 0:
			ch.sendMethod(basicGetEmpty, func(e *encoder) { e.shortString("") })
		default:
			ch.sendGotten(name, result, autoAck)
		}
	})
}

func (ch *channel) sendGotten(queue string, result fsm.Result, autoAck bool) {
	var l loan
	var loaded *loaded
	var err error
	if size := int(result.Deliveries[0].Ref.Size); size > node.OwnBytes {
		l.lease, err = ch.node.Memory().Departing.Take(ch.ctx, size, ch.evict)
	}
	if err == nil {
		loaded, err = ch.load(result.Deliveries, result.Flavor)
	}
	if err != nil {
		l.lease.Release()
		ch.fail(err, basicGet)
		return
	}
	defer loaded.recycle()
	got, m, h := result.Deliveries[0], &loaded.messages[0], &holder{channel: ch, queue: queue, id: result.Consumer}
	ch.mu.Lock()
	defer ch.mu.Unlock()
	if ch.out.keep(l); ch.closed {
		ch.tell(ch.caller, &fsm.Settle{Consumer: h.id, Release: []fsm.Tag{got.Tag}})
		return
	}
	tag := ch.unacked.nextTag()
	if autoAck {
		ch.tell(ch.caller, &fsm.Settle{Consumer: h.id, Ack: []fsm.Tag{got.Tag}})
	} else {
		ch.holders[h] = struct{}{}
		h.hold(tag, got.Tag)
	}
	ch.out.reply(func(e *encoder) {
		e.method(ch.number, basicGetOK, func(e *encoder) {
			e.address(tag, got.Redeliveries > 0, m)
			e.count(result.Count)
		})
		e.content(ch.number, m, ch.frameMax)
	})
}
