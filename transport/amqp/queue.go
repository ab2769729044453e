package amqp

import (
	"cmp"
	"crypto/rand"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// stripLineEnds is what RabbitMQ does to names that were read from a file with their line endings.
var stripLineEnds = strings.NewReplacer("\r", "", "\n", "").Replace

// queueNamed takes an empty name for that of the channel's last declared queue.
func (ch *channel) queueNamed(name string) (string, error) {
	if name = cmp.Or(stripLineEnds(name), ch.lastQueue); name == "" {
		return "", fault(notFound, "no previously declared queue; give a queue's name")
	}
	return name, nil
}

func (ch *channel) declareQueue(d *decoder) (err error) {
	d.short()
	name := stripLineEnds(d.shortString())
	var q rabbitmq.Queue
	var passive, noWait bool
	d.bits(&passive, (*bool)(&q.Durable), &q.Exclusive, (*bool)(&q.AutoDelete), &noWait)
	q.Arguments = rabbitmq.Table(d.table())
	var cmd fsm.Command
	switch {
	case d.err != nil:
		return d.err
	case name == fsm.ReplyQueue: // Clients probe for direct reply-to this way.
	case passive || strings.HasPrefix(name, fsm.ReplyQueue+"."):
		cmd = &fsm.CheckQueue{Name: name}
	case strings.HasPrefix(name, fsm.GeneratedPrefix):
		return fault(accessRefused, "queue name %q has a reserved prefix; give no name to have a new one made", name)
	default:
		name = cmp.Or(name, fsm.GeneratedPrefix+rand.Text())
		q.Name = name
		cmd, err = q.Command(rabbitmq.DefaultQueueType(ch.session, ch.caller.VHost), ch.kindOfQueue)
	}
	if err != nil {
		return err
	}
	ch.lastQueue = name
	return ch.call(cmd, noWait, queueDeclareOK, func(e *encoder, result fsm.Result) {
		info := cmp.Or(result.Queue, &fsm.QueueInfo{Consumers: 1})
		e.shortString(name)
		e.count(info.Ready)
		e.long(info.Consumers)
	})
}

func (c *connection) kindOfQueue(name string) (fsm.QueueKind, error) {
	return query(c, func(state *fsm.State) (fsm.QueueKind, error) { return state.KindOfQueue(c.caller, name) })
}

func (ch *channel) purgeQueue(d *decoder) (err error) {
	d.short()
	cmd := &fsm.PurgeQueue{Name: d.shortString()}
	var noWait bool
	d.bits(&noWait)
	if cmd.Name, err = ch.queueNamed(cmd.Name); d.err != nil || err != nil {
		return cmp.Or(d.err, err)
	}
	return ch.call(cmd, noWait, queuePurgeOK, func(e *encoder, result fsm.Result) { e.count(result.Count) })
}

func (ch *channel) deleteQueue(d *decoder) (err error) {
	d.short()
	cmd := &fsm.DeleteQueue{Name: d.shortString()}
	var noWait bool
	d.bits(&cmd.IfUnused, &cmd.IfEmpty, &noWait)
	if cmd.Name, err = ch.queueNamed(cmd.Name); d.err != nil || err != nil {
		return cmp.Or(d.err, err)
	}
	return ch.call(cmd, noWait, queueDeleteOK, func(e *encoder, result fsm.Result) {
		e.count(cmp.Or(result.Queue, &fsm.QueueInfo{}).Ready)
	})
}
