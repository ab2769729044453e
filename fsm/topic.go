package fsm

import (
	"cmp"
	"strings"
	"time"

	"github.com/ferrymq/ferry/wire"
)

// A topic is RocketMQ's word for a stream. Its clients make one by using it, and choose each message's partition.

// A group's failed messages wait in one stream to be tried again, and end in another.
const (
	RetryPrefix = "%RETRY%"
	DeadPrefix  = "%DLQ%"
)

// groupOfFailures returns the group whose failed messages a stream has.
func groupOfFailures(stream string) (group string, found bool) {
	if group, found = strings.CutPrefix(stream, RetryPrefix); found {
		return group, true
	}
	return strings.CutPrefix(stream, DeadPrefix)
}

var delayLevels = [...]time.Duration{
	0, time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 3 * time.Minute, 4 * time.Minute, 5 * time.Minute, 6 * time.Minute, 7 * time.Minute,
	8 * time.Minute, 9 * time.Minute, 10 * time.Minute, 20 * time.Minute, 30 * time.Minute, time.Hour, 2 * time.Hour,
}

// DelayOfLevel returns one of RocketMQ's 18 delays, or the nearest. Level 0 is none.
func DelayOfLevel(level int64) time.Duration {
	return delayLevels[min(max(level, 0), int64(len(delayLevels)-1))]
}

// A Failure is a group's report that it could not handle a message.
type Failure struct {
	Group      string
	Retries    int32 // How often the message has been retried so far.
	MaxRetries int32
	Level      int64 // Of the delay. Zero follows the schedule, and less gives up.
}

// Next returns the stream to which the message goes, and after how long.
func (f Failure) Next() (stream string, delay time.Duration) {
	const firstLevel = 3
	if f.Level < 0 || f.Retries >= f.MaxRetries {
		return DeadPrefix + f.Group, 0
	}
	return RetryPrefix + f.Group, DelayOfLevel(cmp.Or(f.Level, firstLevel+int64(max(f.Retries, 0))))
}

// DeclareTopic creates a stream unless there is one, whatever its settings. It answers with the Count of its partitions.
type DeclareTopic struct {
	Name       string
	Partitions uint32
	Exact      bool // An existing stream must have that many.
}

// Validate implements Command.
func (cmd *DeclareTopic) Validate() error {
	return cmp.Or(checkName("topic name", cmd.Name), checkCount("number of queues", int(cmd.Partitions), MaxPartitions))
}

func (cmd *DeclareTopic) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.Uint(c, &cmd.Partitions)
	wire.Bool(c, &cmd.Exact)
}

func (cmd *DeclareTopic) apply(c *call) error {
	count := int(min(max(cmd.Partitions, 1), MaxPartitions))
	q, err := c.vhost.findStream(cmd.Name)
	if (err != nil || cmd.Exact) && (count > 1 || !c.ownsFailures(cmd.Name)) {
		if err := c.need(configure, "stream", cmd.Name); err != nil {
			return err
		}
	}
	if CodeOf(err) == NotFound {
		aging := !strings.HasPrefix(cmd.Name, DeadPrefix) // Dead letters wait for an operator.
		q = &queue{name: cmd.Name, dialect: Dialect{Aging: aging}, stream: &stream{partitions: make([]partition, count)}}
		err = c.createQueue(q)
	}
	if err != nil {
		return err
	}
	if has := len(q.stream.partitions); cmd.Exact && has != count {
		return Refuse(Conflict, "topic %q has %d queues, and that number cannot change; ask for %d, or delete the topic first", q.name, has, has)
	}
	c.Count = uint64(len(q.stream.partitions))
	return nil
}

// Partitions returns how many a stream has. Anyone may know that, since some clients ask before they log in.
func (s *State) Partitions(vhost, stream string) (uint32, error) {
	v, err := s.findVHost(vhost)
	if err != nil {
		return 0, err
	}
	q, err := v.findStream(stream)
	if err != nil {
		return 0, err
	}
	return uint32(len(q.stream.partitions)), nil
}

// Append is Publish for messages that name a stream and a partition. It also answers with where each was Placed.
type Append struct{ Publishings []Publishing }

// A Placement is where a message is in its partition. One that has not entered it has no offset, and a Locator that finds nothing.
type Placement struct {
	Offset  uint64
	Locator Locator
}

// Validate implements Command.
func (cmd *Append) Validate() error {
	return checkCount("number of messages in the batch", len(cmd.Publishings), MaxBatchMessages)
}

func (cmd *Append) code(c *wire.Coder) { wire.List(c, &cmd.Publishings, codePublishing) }

func (cmd *Append) apply(c *call) error {
	gate := gate{call: c}
	c.Placed = make([]Placement, len(cmd.Publishings))
	for i := range cmd.Publishings {
		if err := gate.append(&cmd.Publishings[i], &c.Placed[i]); err != nil {
			c.Refusals = append(c.Refusals, Refusal{i, err})
		}
	}
	return nil
}

func (g *gate) append(p *Publishing, placed *Placement) error {
	m := g.arrivalOf(&p.Carried)
	if !m.isAimed() {
		return errRefusedAtDoor
	}
	q, err := g.useTopic(m.Key)
	if err != nil {
		return err
	}
	at := Position{Partition: q.stream.chosen(&m.Envelope)}
	at.Offset = q.stream.partitions[at.Partition].next
	if err := g.publish(p); err != nil {
		return err
	}
	if q.stream.partitions[at.Partition].next == at.Offset {
		placed.Locator = Unplaced(m.ref.Index<<24 + uint64(m.ref.Offset))
	} else {
		*placed = Placement{at.Offset, StreamID(q.id).Locator(at)}
	}
	return nil
}

// isAimed reports whether a message names its stream and its partition.
func (m *arrival) isAimed() bool { return m.Partition != 0 && m.Exchange == "" && m.Copies == "" }

// useTopic finds a stream to which the caller may append, and remembers it for the messages that follow.
func (g *gate) useTopic(name string) (*queue, error) {
	if g.topic != nil && g.topic.name == name {
		return g.topic, nil
	}
	if err := g.mayAppend(name); err != nil {
		return nil, err
	}
	q, err := g.vhost.findStream(name)
	if err == nil {
		g.topic = q
	}
	return q, err
}
