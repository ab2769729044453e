package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// DeclareQueue creates a queue, or checks that the existing one was declared the same. It answers with Queue.
type DeclareQueue struct {
	Name string
	Lifetime
	Settings Settings
	Dialect  Dialect
	Wording  Wording
}

// Validate implements Command.
func (cmd *DeclareQueue) Validate() error {
	return cmp.Or(checkName("queue name", cmd.Name), cmd.Settings.validate(Queues), cmd.Wording.validate())
}

func (cmd *DeclareQueue) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	cmd.Lifetime.code(c)
	cmd.Settings.code(c)
	cmd.Dialect.code(c)
	wire.String(c, &cmd.Wording)
}

func (cmd *DeclareQueue) queue() *queue {
	asked := configuration{declared: cmd.Settings, wording: cmd.Wording.shared(), flavor: cmd.Dialect.Flavor}
	return &queue{name: cmd.Name, Lifetime: cmd.Lifetime, dialect: cmd.Dialect, configuration: asked}
}

func (cmd *DeclareQueue) apply(c *call) error { return c.declareQueue(cmd.queue()) }

// declareQueue adds the queue or stream that is asked for, or checks that the existing one was declared the same.
func (c *call) declareQueue(asked *queue) error {
	if err := c.mayDivert(asked.name, asked.scope(), asked.declared, asked.configuration); err != nil {
		return err
	}
	q, err := c.useQueueOrStream(asked.name, configure)
	if CodeOf(err) == NotFound {
		q, err = asked, c.createQueue(asked)
	} else if err == nil {
		err = q.checkDeclaredAs(asked)
	}
	if err == nil {
		c.noteUse(q)
		c.Queue = new(c.queueInfo(q))
	}
	return err
}

func (q *queue) checkDeclaredAs(asked *queue) error {
	if asked.dialect.Flavor != Native && q.Exclusive != asked.Exclusive {
		return Refuse(Locked, "queue %q exists with exclusive=%t; declare it as it was first declared, or use another name", q.name, q.Exclusive)
	}
	var partitions []comparison
	if q.stream != nil && asked.stream != nil {
		partitions = append(partitions, compared("partitions", len(q.stream.partitions), len(asked.stream.partitions)))
	}
	return checkSame(scopeNames[q.scope()], q.name, slices.Concat(partitions, []comparison{
		compared("type", scopeNames[q.scope()], scopeNames[asked.scope()]),
		compared("exclusive", q.Exclusive, asked.Exclusive),
		compared("auto-delete", q.AutoDelete, asked.AutoDelete),
	}, q.dialect.differences(asked.dialect), q.differences(asked.dialect.toCompare(asked.declared, q.declared)))...)
}

// IsReservedQueue reports whether no client may declare a queue of this name.
func IsReservedQueue(name string) bool {
	return strings.HasPrefix(name, reservedPrefix) && !strings.HasPrefix(name, GeneratedPrefix)
}

func (q *queue) checkUnreserved() error {
	if IsReservedQueue(q.name) {
		return errReserved(scopeNames[q.scope()], q.name)
	}
	return nil
}

func (c *call) createQueue(q *queue) error {
	if err := q.checkUnreserved(); err != nil {
		return err
	}
	if q.Exclusive && c.connection == nil {
		return Refuse(Invalid, "an exclusive queue belongs to a connection, and this call names none; connect first")
	}
	if err := c.vhost.admitQueue(q.name); err != nil {
		return err
	}
	if q.Exclusive {
		q.owner = c.connection
	}
	return c.openQueue(c.vhost, q)
}

// openQueue gives a new queue its id, and adds it.
func (s *State) openQueue(v *vhost, q *queue) (err error) {
	if q.stream == nil {
		q.id = s.newID()
	} else if q.id, err = s.newStreamID(); err != nil {
		return err
	}
	if s.addQueue(v, q); q.stream != nil {
		s.greetStream(q)
	}
	return nil
}

// CheckQueue answers with Queue if there is such a queue or stream, and counts as a use of it.
type CheckQueue struct{ Name string }

// Validate implements Command.
func (cmd *CheckQueue) Validate() error {
	return checkLength("queue name", cmd.Name, message.MaxNameBytes)
}

func (cmd *CheckQueue) code(c *wire.Coder) { wire.String(c, &cmd.Name) }

func (cmd *CheckQueue) apply(c *call) error {
	q, err := c.vhost.findQueue(cmd.Name)
	if err == nil && !isInbox(q.name) {
		err = c.mayTouch(q)
	}
	if err == nil {
		c.noteUse(q)
		c.Queue = new(c.queueInfo(q))
	}
	return err
}
