package fsm

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// A Publishing is one message, with when it should arrive.
type Publishing struct {
	// Message is empty if the front door refused it. It then only holds the message's place in a Sequence.
	Message message.Encoded
	Schedule

	offset uint32 // Where Message lies in its entry.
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
	p.code(c)
	if wire.Bytes(c, &p.Message); c.Reading() {
		p.offset = uint32(c.Offset() - len(p.Message))
	}
}

func (c *call) refTo(p *Publishing) message.Ref {
	return message.Ref{Index: c.entry.Index, Offset: p.offset, Size: uint32(len(p.Message))}
}

// Publish stores messages in order. It answers with the Refusals of those that it did not store.
type Publish struct {
	Sequence    Sequence
	Publishings []Publishing
}

// A Refusal is why one message of a Publish failed.
type Refusal struct {
	Index int
	Err   error
}

// Validate implements Command. Each message and its schedule are checked before they are encoded.
func (cmd *Publish) Validate() error {
	return cmp.Or(checkCount("number of messages in the batch", len(cmd.Publishings), MaxBatchMessages), cmd.Sequence.validate())
}

func (cmd *Publish) code(c *wire.Coder) {
	cmd.Sequence.code(c)
	wire.List(c, &cmd.Publishings, codePublishing)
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
	return nil
}

// A gate admits one call's messages. It remembers the last exchange that it checked, since batches repeat it.
type gate struct {
	*call
	checked *exchange
}

var errRefusedAtDoor = Refuse(Invalid, "the message is malformed or too large")

// admit returns the queues that a message would enter now, or why it cannot be accepted.
func (g *gate) admit(p *Publishing) ([]*queue, error) {
	if len(p.Message) == 0 {
		return nil, errRefusedAtDoor
	}
	route := p.Message.Envelope()
	if g.checked == nil || g.checked.name != route.Exchange {
		x, err := g.useExchange(route.Exchange, write)
		if err != nil {
			return nil, err
		}
		if x.Internal {
			return nil, Refuse(Forbidden, "exchange %q is internal; publish to an exchange that is bound to it", x.name)
		}
		g.checked = x
	}
	queues := g.walk.queuesFor(g.vhost, route)
	switch {
	case len(queues) > 0 || p.DropIfUnroutable:
		return queues, nil
	case route.Exchange == "":
		return nil, Refuse(Unroutable, "queue %q does not exist in virtual host %q, so the message was not stored; declare the queue first",
			route.Key, g.vhost.name)
	}
	return nil, Refuse(Unroutable, "no binding of exchange %q leads to a queue for key %q, so the message was not stored; "+
		"bind a queue, or say that it may be dropped", route.Exchange, route.Key)
}

func (g *gate) publish(p *Publishing) error {
	queues, err := g.admit(p)
	if err != nil {
		return err
	}
	if due := g.due(p.Schedule); due != 0 {
		g.delay(g.vhost, due, g.refTo(p), p.DropIfUnroutable)
	} else {
		g.place(g.vhost, queues, g.refTo(p), p.DropIfUnroutable)
	}
	return nil
}

// place puts an accepted message into its queues. With none, it is dropped if that is allowed, and otherwise parked.
func (s *State) place(v *vhost, queues []*queue, ref message.Ref, mayDrop bool) (parked bool) {
	for _, q := range queues {
		q.ready.backlog.push(ref)
		s.touch(q)
	}
	switch {
	case len(queues) > 0:
	case mayDrop:
		v.discarded[discardUnroutable]++
	default:
		s.park(v, ref)
		return true
	}
	return false
}
