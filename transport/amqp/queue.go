package amqp

import (
	"cmp"
	"crypto/rand"
	"math"
	"strings"

	"github.com/ferrymq/ferry/fsm"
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
	var passive, durable, noWait bool
	var lifetime fsm.Lifetime
	d.bits(&passive, &durable, &lifetime.Exclusive, &lifetime.AutoDelete, &noWait)
	given := &arguments{table: d.table(), of: "arg"}
	var cmd fsm.Command
	switch {
	case d.err != nil:
		return d.err
	case name == fsm.ReplyQueue: // Clients probe for direct reply-to this way.
	case passive || strings.HasPrefix(name, fsm.ReplyQueue+"."):
		name, err = ch.queueNamed(name)
		cmd = &fsm.CheckQueue{Name: name}
	default:
		name = cmp.Or(name, fsm.GeneratedPrefix+rand.Text())
		cmd, err = queueDeclaration(name, durable, lifetime, given)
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

var flavors = [...]fsm.Flavor{fsm.Classic, fsm.Quorum}

func queueDeclaration(name string, durable bool, lifetime fsm.Lifetime, given *arguments) (fsm.Command, error) {
	const classic, stream = 0, 2
	kind, _ := given.choice("x-queue-type", "classic", "quorum", "stream")
	if kind != classic && (!durable || lifetime != fsm.Lifetime{}) {
		return nil, fault(preconditionFailed, "invalid property for queue %q: a quorum queue or stream is durable, and neither exclusive nor auto-delete", name)
	}
	settings := queueSettings(given)
	if kind == stream {
		partitions, _ := given.integer("x-partitions")
		return &fsm.DeclareStream{Name: name, Partitions: uint32(min(uint64(partitions), math.MaxUint32)), Settings: settings}, given.err
	}
	strategy, _ := given.choice("x-dead-letter-strategy", "at-most-once", "at-least-once")
	dialect := fsm.Dialect{Flavor: flavors[kind], Transient: !durable, AtLeastOnce: strategy == 1}
	return &fsm.DeclareQueue{Name: name, Lifetime: lifetime, Dialect: dialect, Settings: settings}, given.err
}

var (
	durationArguments = []fsm.Setting{fsm.MessageTTL, fsm.Expires, fsm.ConsumerTimeout, fsm.RetryDelay, fsm.RetryMaxDelay, fsm.DedupeWindow}
	countArguments    = []fsm.Setting{fsm.MaxLength, fsm.MaxLengthBytes, fsm.MaxPriority, fsm.DeliveryLimit, fsm.DedupeMaxIDs}
)

// argumentFor gives RabbitMQ's name for a setting, which Ferry's own follow.
func argumentFor(setting fsm.Setting) string { return "x-" + setting.String() }

// queueSettings ignores the arguments that it does not know, as RabbitMQ does.
func queueSettings(given *arguments) fsm.Settings {
	settings := fsm.Settings{}
	for _, setting := range durationArguments {
		if d, found := given.duration(argumentFor(setting)); found {
			settings[setting] = fsm.Value{Number: int64(d)}
		}
	}
	for _, setting := range countArguments {
		if n, found := given.integer(argumentFor(setting)); found && setting == fsm.DeliveryLimit && (n < 0 || n > math.MaxInt32) {
			settings[setting] = fsm.Value{Number: math.MaxInt32} // RabbitMQ's way to say none.
		} else if found {
			settings[setting] = fsm.Value{Number: n}
		}
	}
	if age, found := given.age(argumentFor(fsm.MaxAge)); found {
		settings[fsm.MaxAge] = fsm.Value{Number: int64(age)}
	}
	if overflow, found := given.choice(argumentFor(fsm.Overflow), "drop-head", "reject-publish", "reject-publish-dlx"); found {
		settings[fsm.Overflow] = fsm.Value{Number: int64(overflow)}
	}
	if single, _ := given.flag(argumentFor(fsm.SingleActiveConsumer)); single {
		settings[fsm.SingleActiveConsumer] = fsm.Value{Number: 1}
	}
	exchange, hasExchange := given.text(argumentFor(fsm.DeadLetterExchange))
	if hasExchange {
		settings[fsm.DeadLetterExchange] = fsm.Value{Text: exchange}
	}
	const keyArgument = "x-dead-letter-routing-key"
	if key, found := given.text(keyArgument); found && hasExchange {
		settings[fsm.DeadLetterKey] = fsm.Value{Text: key}
	} else if found {
		given.refuse(keyArgument, "give x-dead-letter-exchange too")
	}
	return settings
}

func sendCount(e *encoder, result fsm.Result) { e.count(result.Count) }

func (ch *channel) purgeQueue(d *decoder) (err error) {
	d.short()
	cmd := &fsm.PurgeQueue{Name: d.shortString()}
	var noWait bool
	d.bits(&noWait)
	if cmd.Name, err = ch.queueNamed(cmd.Name); d.err != nil || err != nil {
		return cmp.Or(d.err, err)
	}
	return ch.call(cmd, noWait, queuePurgeOK, sendCount)
}

func (ch *channel) deleteQueue(d *decoder) (err error) {
	d.short()
	cmd := &fsm.DeleteQueue{Name: d.shortString()}
	var noWait bool
	d.bits(&cmd.IfUnused, &cmd.IfEmpty, &noWait)
	if cmd.Name, err = ch.queueNamed(cmd.Name); d.err != nil || err != nil {
		return cmp.Or(d.err, err)
	}
	return ch.call(cmd, noWait, queueDeleteOK, sendCount)
}
