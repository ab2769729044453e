package fsm

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// Carried is a message inside a command, which is where it stays: queues refer to it there.
type Carried struct {
	Message message.Encoded
	offset  uint32 // Where Message lies in its entry.
}

func (m *Carried) code(c *wire.Coder) {
	if wire.Bytes(c, &m.Message); c.Reading() {
		m.offset = uint32(c.Offset() - len(m.Message))
	}
}

func (c *call) arrivalOf(m *Carried) arrival {
	return arrival{message.Ref{Index: c.entry.Index, Offset: m.offset, Size: uint32(len(m.Message))}, m.Message.Envelope()}
}

// A Publishing is one message with when it should arrive, or an Atomic.
// With neither, the front door refused it, and it only holds its place in a Sequence.
type Publishing struct {
	Carried
	Schedule
	Atomic *Atomic
}

// Size returns the bytes of the messages that it carries.
func (p *Publishing) Size() int {
	size := len(p.Message)
	if p.Atomic != nil {
		for i := range p.Atomic.Publishings {
			size += len(p.Atomic.Publishings[i].Message)
		}
	}
	return size
}

// A Schedule says when a message is routed, and what happens if it then has nowhere to go.
type Schedule struct {
	Delay            time.Duration
	At               Time
	DropIfUnroutable bool
}

// Check refuses a schedule that is contradictory or too far ahead of now.
func (s *Schedule) Check(now Time) error {
	if s.Delay != 0 && s.At != 0 {
		return Refuse(Invalid, "the message has both a delay and a time of delivery; give one")
	}
	if s.Delay > MaxDelay || s.At > now.add(MaxDelay) {
		return Refuse(TooLarge, "the message would be due more than 366 days from now; schedule it sooner")
	}
	return checkDuration("delay", s.Delay, MaxDelay)
}

func (s *Schedule) code(c *wire.Coder) {
	record := c.Begin()
	wire.Bool(c, &s.DropIfUnroutable)
	wire.Int(c, &s.Delay)
	wire.Int(c, &s.At)
	c.End(record)
}

// due returns when the message should be routed, or zero for now.
func (s *State) due(schedule Schedule) Time {
	switch {
	case schedule.Delay > 0:
		return s.latest.add(schedule.Delay)
	case schedule.At > s.now, schedule.At > 0 && s.hasDelayedBy(schedule.At): // A late one must not overtake.
		return schedule.At
	}
	return 0
}

func codePublishing(c *wire.Coder, p *Publishing) {
	p.Schedule.code(c)
	p.Carried.code(c)
}

func codePublishingOrAtomic(c *wire.Coder, p *Publishing) {
	if codePublishing(c, p); len(p.Message) > 0 {
		return
	}
	atomic := p.Atomic != nil
	if wire.Bool(c, &atomic); atomic && c.Reading() {
		p.Atomic = &Atomic{}
	}
	if atomic {
		p.Atomic.code(c)
	}
}

// Publish stores messages in order. It answers with the Refusals of those that it did not store.
type Publish struct {
	Sequence    Sequence
	Publishings []Publishing
	// Stakes are shares of the caller's connection. Their consumers end if a message is refused, other than as
	// Unroutable or Full, so that a worker's acknowledgement cannot count once its result has been refused.
	Stakes []ShareID
}

// A Refusal is why one message of a Publish failed.
type Refusal struct {
	Index int
	Err   error
}

// Validate implements Command. Each message and its schedule are checked before they are encoded.
func (cmd *Publish) Validate() error {
	count := len(cmd.Publishings)
	for i := range cmd.Publishings {
		if atomic := cmd.Publishings[i].Atomic; atomic != nil {
			count += max(len(atomic.Publishings)-1, 0)
		}
	}
	return cmp.Or(checkCount("number of messages in the batch", count, MaxBatchMessages), cmd.Sequence.validate())
}

func (cmd *Publish) code(c *wire.Coder) {
	cmd.Sequence.code(c)
	wire.List(c, &cmd.Publishings, codePublishingOrAtomic)
	wire.List(c, &cmd.Stakes, wire.Uint)
}

func (cmd *Publish) apply(c *call) error {
	publisher, err := c.publishers.resume(c.user.name, cmd.Sequence, c.latest)
	if err != nil {
		return err
	}
	gate := gate{call: c}
	for i := range cmd.Publishings {
		number := cmd.Sequence.First + uint64(i)
		if publisher.hasSeen(number) {
			err = publisher.answerTo(number)
		} else {
			err = gate.publish(&cmd.Publishings[i])
			publisher.record(number, err)
		}
		if err != nil {
			c.Refusals = append(c.Refusals, Refusal{i, err})
		}
	}
	if slices.ContainsFunc(c.Refusals, Refusal.IsFault) {
		c.forfeit(cmd.Stakes)
	}
	return nil
}

// IsFault reports whether the publisher did wrong, rather than met no route or no room. That forfeits its stakes.
func (r Refusal) IsFault() bool { return CodeOf(r.Err) != Unroutable && CodeOf(r.Err) != Full }

// A gate admits one call's messages. It remembers the last exchange that it checked, since batches repeat it.
type gate struct {
	*call
	checked *exchange
	topic   *queue
}

var errRefusedAtDoor = Refuse(Invalid, "the message is malformed or too large")

// admit returns the queues that a message would enter now, or why it cannot be accepted.
func (g *gate) admit(m *arrival, mayDrop bool) ([]*queue, error) {
	if m.ref.Size == 0 {
		return nil, errRefusedAtDoor
	}
	if m.isAimed() {
		if _, err := g.useTopic(m.Key); err != nil {
			return nil, err
		}
	} else if g.checked == nil || g.checked.name != m.Exchange {
		x, err := g.useEntrance(m.Exchange)
		if err != nil {
			return nil, err
		}
		g.checked = x
	}
	if len(g.user.topics) > 0 {
		if err := g.user.topicGrant(g.vhost, m.Exchange).needKeys(g.user, write, &m.Envelope); err != nil {
			return nil, err
		}
	}
	queues := g.walk.queuesFor(g.vhost, &m.Envelope)
	switch {
	case len(queues) > 0 || mayDrop || isReply(&m.Envelope):
		return queues, nil
	case m.Exchange == "":
		return nil, Refuse(Unroutable, "queue %q does not exist in virtual host %q, so the message was not stored; declare the queue first",
			m.Key, g.vhost.name)
	}
	return nil, Refuse(Unroutable, "no binding of exchange %q leads to a queue for key %q, so the message was not stored; "+
		"bind a queue, or say that it may be dropped", m.Exchange, m.Key)
}

// admitAll refuses some messages unless all could be published now. The outcome says what a refusal means.
func (g *gate) admitAll(publishings []Publishing, outcome string) error {
	var reserved reservation
	for i := range publishings {
		p := &publishings[i]
		m := g.arrivalOf(&p.Carried)
		queues, err := g.admit(&m, p.DropIfUnroutable)
		if err != nil {
			return err
		}
		id := dedupeID{text: m.ID}
		for _, q := range queues {
			if q.overflow() != DropHead && g.due(p.Schedule) == 0 && !g.isDuplicate(q, &id) && q.rejects(reserved.add(q, m.BodySize)) {
				return errFull(outcome, q)
			}
		}
	}
	return nil
}

func (g *gate) publish(p *Publishing) error {
	if p.Atomic != nil {
		return g.commit(p.Atomic)
	}
	m := g.arrivalOf(&p.Carried)
	queues, err := g.admit(&m, p.DropIfUnroutable)
	switch {
	case err != nil:
		return err
	case len(queues) == 0 || g.due(p.Schedule) != 0:
		g.release(g.vhost, &m, p.Schedule)
		return nil
	}
	switch full := g.offer(queues, &m, unconfirmed); len(full) {
	case 0:
		return nil
	case len(queues):
		return errFull("the message was refused", full...)
	default:
		return errFull("the message entered only its other queues", full...)
	}
}
