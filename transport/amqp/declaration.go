package amqp

import (
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// This file turns the arguments of queue.declare into settings.

// queueTypes is a set of the values of x-queue-type.
type queueTypes uint8

const (
	classic queueTypes = 1 << iota
	quorum
	stream
)

var (
	queueTypeNames = []string{"classic", "quorum", "stream"}
	flavors        = map[queueTypes]fsm.Flavor{classic: fsm.Classic, quorum: fsm.Quorum}
)

// typesOfArgument lists the arguments that only some types of queue take.
var typesOfArgument = map[string]queueTypes{
	"x-message-ttl": classic | quorum, "x-expires": classic | quorum, "x-max-length": classic | quorum, "x-overflow": classic | quorum,
	"x-dead-letter-exchange": classic | quorum, "x-dead-letter-routing-key": classic | quorum,
	"x-max-priority": classic | quorum, "x-single-active-consumer": classic | quorum,

	"x-queue-mode": classic, "x-queue-version": classic, "x-queue-master-locator": classic,

	"x-delivery-limit": quorum, "x-dead-letter-strategy": quorum, "x-quorum-initial-group-size": quorum,
	"x-max-in-memory-length": quorum, "x-max-in-memory-bytes": quorum,

	"x-max-age": stream, "x-initial-cluster-size": stream, "x-stream-max-segment-size-bytes": stream, partitionsArgument: stream,
}

const partitionsArgument = "x-partitions"

func (c *connection) queueDeclaration(name string, durable bool, lifetime fsm.Lifetime, given *arguments) (fsm.Command, error) {
	chosen, _ := given.choice("x-queue-type", queueTypeNames...)
	kind := classic << chosen
	if kind != classic && (!durable || lifetime != fsm.Lifetime{} || strings.HasPrefix(name, fsm.GeneratedPrefix)) {
		return nil, fault(preconditionFailed,
			"invalid property for queue %q: a quorum queue or stream is named and durable, and neither exclusive nor auto-delete", name)
	}
	c.dropMisplaced(name, kind, given)
	checkTuning(given)
	settings := queueSettings(given)
	if kind == stream {
		delete(settings, fsm.ConsumerTimeout)
		partitions, _ := given.integer(partitionsArgument)
		return &fsm.DeclareStream{Name: name, Partitions: uint32(min(uint64(partitions), math.MaxUint32)), Settings: settings}, given.err
	}
	strategy, _ := given.choice("x-dead-letter-strategy", "at-most-once", "at-least-once")
	dialect := fsm.Dialect{Flavor: flavors[kind], Transient: !durable || lifetime.Exclusive, AtLeastOnce: strategy == 1}
	return &fsm.DeclareQueue{Name: name, Lifetime: lifetime, Dialect: dialect, Settings: settings}, given.err
}

// dropMisplaced does as RabbitMQ with the arguments of other types: it refuses them for a new queue, and ignores them for an old one.
func (c *connection) dropMisplaced(name string, kind queueTypes, given *arguments) {
	misplaced := func(f message.Field) bool { return typesOfArgument[f.Name] != 0 && typesOfArgument[f.Name]&kind == 0 }
	i := slices.IndexFunc(given.table, misplaced)
	if i < 0 {
		return
	}
	switch existing, err := c.kindOfQueue(name); {
	case err != nil:
		given.refuse(given.table[i].Name, "this type of queue does not take it; leave it out, or give another x-queue-type")
	case existing.Stream || existing.Flavor != fsm.Native: // A native queue has no type, and takes any.
		given.table = slices.DeleteFunc(given.table, misplaced)
	}
}

// checkTuning checks the arguments that concern only RabbitMQ's insides.
func checkTuning(given *arguments) {
	given.choice("x-queue-mode", "default", "lazy")
	given.choice("x-queue-leader-locator", "client-local", "balanced", "random", "least-leaders")
	given.between("x-queue-version", 1, 2)
	given.between("x-quorum-initial-group-size", 1, math.MaxInt32)
	given.between("x-initial-cluster-size", 1, math.MaxInt32)
	for _, name := range [...]string{"x-max-in-memory-length", "x-max-in-memory-bytes", "x-stream-max-segment-size-bytes"} {
		given.between(name, 0, math.MaxInt64)
	}
}

var (
	durationArguments = []fsm.Setting{fsm.MessageTTL, fsm.Expires, fsm.RetryDelay, fsm.RetryMaxDelay, fsm.DedupeWindow}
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
	// RabbitMQ does not check this one.
	if v, _ := given.table.Get(argumentFor(fsm.ConsumerTimeout)); v.Kind == message.KindInt {
		settings[fsm.ConsumerTimeout] = fsm.Value{Number: int64(min(max(milliseconds(v.Number), time.Second/10), fsm.MaxDelay))}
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
