package rabbitmq

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// A Queue is a declaration of a queue or a stream.
type Queue struct {
	Name       string `json:"name"`
	VHost      string `json:"vhost,omitempty"`
	Durable    Flag   `json:"durable"`
	AutoDelete Flag   `json:"auto_delete"`
	Exclusive  bool   `json:"-"`
	Arguments  Table  `json:"arguments"`
	// Native says that Ferry's own API declared it, so that it has no type, and takes the arguments of any.
	Native bool `json:"native,omitempty"`
}

// DescribeQueue returns the declaration that a queue or a stream was made with.
func DescribeQueue(info fsm.QueueInfo) Queue {
	arguments, worded := info.Configuration.Wording.Table()
	if !worded {
		arguments = tableOf(info.Configuration.Declared, argumentPrefix)
		if kind := TypeOf(info); kind != "classic" {
			arguments = append(arguments, TextField(typeArgument, kind))
		}
		if info.Partitions > 1 {
			arguments = append(arguments, IntegerField(partitionsArgument, uint64(info.Partitions)))
		}
	}
	return Queue{
		Name: info.Name, VHost: info.VHost, Durable: Flag(!info.Dialect.Transient), AutoDelete: Flag(info.AutoDelete), Exclusive: info.Exclusive,
		Arguments: Table(arguments), Native: info.Dialect.Flavor == fsm.Native && !info.Stream,
	}
}

// TypeOf returns "classic", "quorum" or "stream".
func TypeOf(info fsm.QueueInfo) string {
	if info.Stream {
		return "stream"
	}
	return cmp.Or(info.Dialect.Flavor, fsm.Classic).String()
}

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

const (
	typeArgument       = "x-queue-type"
	partitionsArgument = "x-partitions"
)

// DefaultQueueType returns a virtual host's as this node has it, or "" for classic.
func DefaultQueueType(s *node.Session, vhost string) string {
	name, _ := node.Glance(s, func(state *fsm.State) (string, error) { return state.DefaultQueueType(vhost), nil })
	return name
}

// Command returns a *fsm.DeclareQueue or a *fsm.DeclareStream. The default type is the virtual host's, or "" for classic.
// Only for an argument of another type of queue does it call existing.
func (q Queue) Command(defaultType string, existing func(name string) (fsm.QueueKind, error)) (fsm.Command, error) {
	given, wording := NewArguments(message.Table(q.Arguments)), fsm.NewWording(message.Table(q.Arguments))
	lifetime := fsm.Lifetime{Exclusive: q.Exclusive, AutoDelete: bool(q.AutoDelete)}
	if q.Native {
		return &fsm.DeclareQueue{Name: q.Name, Lifetime: lifetime, Settings: queueSettings(given), Wording: wording}, given.err
	}
	lasting := bool(q.Durable) && lifetime == fsm.Lifetime{} && !strings.HasPrefix(q.Name, fsm.GeneratedPrefix)
	chosen, typed := given.choice(typeArgument, queueTypeNames...)
	if !typed && lasting {
		chosen = max(slices.Index(queueTypeNames, defaultType), 0)
	}
	kind := classic << chosen
	if kind != classic && !lasting {
		return nil, fsm.Refuse(fsm.Invalid,
			"invalid property for queue %q: a quorum queue or stream is named and durable, and neither exclusive nor auto-delete", q.Name)
	}
	dropMisplaced(q.Name, kind, given, existing)
	checkTuning(given, argumentPrefix)
	settings := queueSettings(given)
	if kind == stream {
		delete(settings, fsm.ConsumerTimeout)
		partitions, _ := given.Integer(partitionsArgument)
		return &fsm.DeclareStream{Name: q.Name, Partitions: uint32(min(uint64(partitions), math.MaxUint32)), Settings: settings, Wording: wording}, given.err
	}
	dialect := fsm.Dialect{Flavor: flavors[kind], Transient: !bool(q.Durable) || q.Exclusive, AtLeastOnce: atLeastOnce(given, argumentPrefix)}
	return &fsm.DeclareQueue{Name: q.Name, Lifetime: lifetime, Dialect: dialect, Settings: settings, Wording: wording}, given.err
}

// dropMisplaced does as RabbitMQ with the arguments of other types: it refuses them for a new queue, and ignores them for an old one.
func dropMisplaced(name string, kind queueTypes, given *Arguments, existing func(string) (fsm.QueueKind, error)) {
	misplaced := func(f message.Field) bool { return typesOfArgument[f.Name] != 0 && typesOfArgument[f.Name]&kind == 0 }
	i := slices.IndexFunc(given.table, misplaced)
	if i < 0 {
		return
	}
	if old, err := existing(name); err == nil {
		if old.Stream || old.Flavor != fsm.Native { // A native queue has no type, and takes any.
			given.table = slices.DeleteFunc(slices.Clone(given.table), misplaced)
		}
		return
	}
	given.Refuse(given.table[i].Name, "this type of queue does not take it; leave it out, or give another x-queue-type")
}

// queueSettings ignores the arguments that it does not know, as RabbitMQ does.
func queueSettings(given *Arguments) fsm.Settings {
	settings := readSettings(given, argumentPrefix)
	if _, aimed := settings[fsm.DeadLetterExchange]; !aimed && given.Has(nameOf(fsm.DeadLetterKey, argumentPrefix)) {
		given.Refuse(nameOf(fsm.DeadLetterKey, argumentPrefix), "give x-dead-letter-exchange too")
	}
	return settings
}
