package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// GeneratedPrefix begins the names that nodes make up for queues. Such a name may be declared again,
// so that a client can bring its queue back after a reconnect.
const GeneratedPrefix = "amq.gen-"

// A Lifetime says what takes a queue with it. It must be the same in every declaration.
type Lifetime struct {
	Exclusive  bool // Only the declaring connection may use it, and it goes when that does.
	AutoDelete bool // It goes when its last consumer does.
}

func (l *Lifetime) code(c *wire.Coder) {
	record := c.Begin()
	wire.Bool(c, &l.Exclusive)
	wire.Bool(c, &l.AutoDelete)
	c.End(record)
}

// A queue hands each message to one consumer, and forgets it when that acknowledges.
// One that has a stream passes its messages to that instead.
//
// Its small fields lie together, which keeps it within the allocator's class of 384 bytes.
type queue struct {
	Lifetime
	dialect Dialect
	paused  bool
	deleted bool
	destination
	configuration
	id    uint64
	name  string
	vhost *vhost
	// owner takes the queue with it when it ends. An exclusive queue has one, and so does an auto-delete queue
	// while it waits for a resumed connection to subscribe again.
	owner  *connection
	stream *stream

	stored  int64
	waiting waiting
	seen    *seenIDs // Nil unless it has lately had ids to de-duplicate.

	holders     map[ConsumerID]*consumer // Subscribers and leases.
	subscribers uint32
	monopolised bool // Its subscriber is exclusive.
	awaited     bool // Dead letters may be waiting for room in it. A snapshot drops a stale one, so it decides nothing.
	touched     bool
	outdated    bool
	unacked     uint64 // What the holders hold.
	turns       turns
	active      *consumer // With SingleActiveConsumer. Nil until it is next needed.

	tally        tally
	moved        Time   // When a message was last delivered for the first time, acknowledged or rejected.
	countedReady uint64 // Its part of State.ready.

	lastUsed Time
	wakeAt   Time // Its timer, which may be sooner than it needs.
}

func (q *queue) compareNames(other *queue) int { return cmp.Compare(q.name, other.name) }

func (q *queue) before(other *queue) bool { return q.name < other.name }

func (q *queue) scope() Scope {
	if q.stream != nil {
		return Streams
	}
	return Queues
}

func (s *State) addQueue(v *vhost, q *queue) {
	q.vhost, s.queues[q.id] = v, q
	put(&v.queues, q.name, q)
	if !isInbox(q.name) {
		v.listed.add(q)
	}
	if q.stream != nil {
		v.streams.add(q)
		put(&s.streams, q.id, q)
		put(&s.labelled, StreamID(q.id).label(), q)
	}
	s.setOwner(q, q.owner)
	q.defaults, q.flavor = q.dialect.defaults(), q.dialect.Flavor
	q.resolve(v, q.name, q.scope())
	s.setTimer(&q.wakeAt, q.wakeAt, q.id, q)
}

func (s *State) setOwner(q *queue, owner *connection) {
	s.outdate(q)
	if q.owner != nil {
		delete(q.owner.queues, q.id)
	}
	if q.owner = owner; owner != nil {
		put(&owner.queues, q.id, q)
	}
}

func (v *vhost) findQueue(name string) (*queue, error) {
	q := v.queues[name]
	if q == nil {
		return nil, Refuse(NotFound, "queue %q does not exist in virtual host %q; declare it first", name, v.name)
	}
	return q, nil
}

// useQueueOrStream finds one on which the caller has a right, and which no other connection owns.
func (id identity) useQueueOrStream(name string, right right) (*queue, error) {
	if err := id.need(right, "queue", name); err != nil {
		return nil, err
	}
	q, err := id.vhost.findQueue(name)
	if err != nil {
		return nil, err
	}
	return q, id.mayTouch(q)
}

func (id identity) mayTouch(q *queue) error {
	if q.Exclusive && q.owner != id.connection {
		return Refuse(Locked, "queue %q is exclusive to another connection; use another name, or wait for that one to close", q.name)
	}
	return nil
}

// useOnly is useQueueOrStream for one of the two, or with zero, either.
func (id identity) useOnly(only Scope, name string, right right) (*queue, error) {
	switch q, err := id.useQueueOrStream(name, right); {
	case CodeOf(err) == NotFound && only == Streams:
		return id.vhost.findStream(name)
	case err != nil || only == 0 || only == q.scope():
		return q, err
	case q.stream != nil:
		return nil, errIsStream(name)
	default:
		return nil, errIsQueue(name)
	}
}

func (id identity) useQueue(name string, right right) (*queue, error) {
	return id.useOnly(Queues, name, right)
}

func errIsQueue(name string) error {
	return Refuse(Conflict, "%q is a queue, not a stream; use it as a queue, or declare a stream with another name", name)
}

func errIsStream(name string) error {
	return Refuse(Conflict, "%q is a stream, and this is for queues; see `ferry stream`", name)
}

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

func (cmd *DeclareQueue) apply(c *call) error {
	q, err := c.declareQueue(cmd.queue())
	if err == nil {
		c.Queue = new(c.queueInfo(q))
	}
	return err
}

// declareQueue adds the queue or stream that is asked for, or returns the existing one if that was declared the same.
func (c *call) declareQueue(asked *queue) (*queue, error) {
	if err := c.mayDivert(asked.name, asked.scope(), asked.declared, asked.configuration); err != nil {
		return nil, err
	}
	q, err := c.useQueueOrStream(asked.name, configure)
	if CodeOf(err) == NotFound {
		q, err = asked, c.createQueue(asked)
	}
	if err != nil {
		return nil, err
	}
	if err = q.checkDeclaredAs(asked); err == nil {
		c.noteUse(q)
	}
	return q, err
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

func (q *queue) checkUnreserved() error {
	if strings.HasPrefix(q.name, reservedPrefix) && !strings.HasPrefix(q.name, GeneratedPrefix) {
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

// PauseQueue stops or restarts a queue's deliveries.
type PauseQueue struct {
	Name   string
	Paused bool
}

// Validate implements Command.
func (cmd *PauseQueue) Validate() error { return checkName("queue name", cmd.Name) }

func (cmd *PauseQueue) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.Bool(c, &cmd.Paused)
}

func (cmd *PauseQueue) apply(c *call) error {
	q, err := c.useQueue(cmd.Name, configure)
	if err == nil {
		q.paused = cmd.Paused
		c.touch(q)
	}
	return err
}

// PurgeQueue discards a queue's waiting messages, and answers with their Count.
type PurgeQueue struct{ Name string }

// Validate implements Command.
func (cmd *PurgeQueue) Validate() error { return checkName("queue name", cmd.Name) }

func (cmd *PurgeQueue) code(c *wire.Coder) { wire.String(c, &cmd.Name) }

func (cmd *PurgeQueue) apply(c *call) error {
	q, err := c.useQueue(cmd.Name, read)
	if err == nil {
		c.forgetWaiting(q)
		c.Count = q.waiting.clear(q.holders)
		q.vhost.discarded[discardPurged] += c.Count
		c.Routine = c.Count == 0 || q.isTemporary()
		c.touch(q)
	}
	return err
}

// DeleteQueue removes a queue or a stream with its messages, consumers and bindings.
// It answers with the Count of messages, and the Queue as it was.
type DeleteQueue struct {
	Name              string
	IfUnused, IfEmpty bool  // For queues only.
	Only              Scope // Queues or Streams, or zero for either.
}

// Validate implements Command.
func (cmd *DeleteQueue) Validate() error { return checkName("queue name", cmd.Name) }

func (cmd *DeleteQueue) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.Bool(c, &cmd.IfUnused)
	wire.Bool(c, &cmd.IfEmpty)
	wire.Uint(c, &cmd.Only)
}

func (cmd *DeleteQueue) apply(c *call) error {
	q, err := c.useOnly(cmd.Only, cmd.Name, configure)
	if c.Routine = err != nil || q.isTemporary(); err != nil {
		return unlessMissing(err)
	}
	messages := q.waiting.len + q.parked()
	if q.dialect.Flavor != Classic { // RabbitMQ's is empty once all have been delivered.
		messages += q.unacked
	}
	switch {
	case q.stream != nil && (cmd.IfUnused || cmd.IfEmpty):
		return errIsStream(q.name)
	case cmd.IfUnused && q.subscribers > 0:
		return Refuse(Conflict, "queue %q has %d consumers; stop them first, or delete it unconditionally", q.name, q.subscribers)
	case cmd.IfEmpty && messages > 0:
		return Refuse(Conflict, "queue %q has %d messages; drain it first, or delete it unconditionally", q.name, messages)
	}
	c.Queue = new(c.queueInfo(q))
	c.Count = c.discardParked(q)
	c.Count += c.deleteQueue(q)
	return nil
}

// deleteQueue spares the queue's dead letters, which are already on their way, and its parked messages.
func (s *State) deleteQueue(q *queue) (discarded uint64) {
	for _, holder := range inOrder(q.holders) {
		s.removeConsumer(holder, Refuse(NotFound, "%s %q has been deleted; declare it again to go on consuming", scopeNames[q.scope()], q.name))
	}
	if q.stream != nil {
		discarded = s.endStream(q)
	}
	s.forgetWaiting(q)
	discarded += q.waiting.clear(nil)
	q.vhost.discarded[discardQueueDeleted] += discarded

	q.deleted = true
	s.setOwner(q, nil)
	s.setTimer(&q.wakeAt, 0, q.id, q)
	delete(s.queues, q.id)
	delete(s.streams, q.id)
	delete(q.vhost.queues, q.name)
	q.vhost.listed.remove(q)
	q.vhost.streams.remove(q)
	s.recountReady(q)
	q.vhost.removeInbound(&q.destination)
	s.retryDeadLetters(q.vhost) // Their route may have gone with it, even if they waited for another queue.
	return discarded
}

func (a *archive) queue(q *queue) {
	wire.Uint(a.Coder, &q.id)
	a.linkVHost(&q.vhost)
	wire.String(a.Coder, &q.name)
	q.Lifetime.code(a.Coder)
	q.dialect.code(a.Coder)
	q.configuration.code(a.Coder)
	wire.Bool(a.Coder, &q.paused)
	wire.Int(a.Coder, &q.lastUsed)
	wire.Int(a.Coder, &q.wakeAt)
	owned, isStream := q.owner != nil, q.stream != nil
	if wire.Bool(a.Coder, &owned); owned {
		a.linkConnection(&q.owner)
	}
	a.seenIDs(&q.seen)
	a.waiting(&q.waiting)
	a.consumers(q)
	if wire.Bool(a.Coder, &isStream); isStream {
		a.stream(q)
	}
	wire.Int(a.Coder, &q.stored)
	q.tally.counts.code(a.Coder)
	wire.Int(a.Coder, &q.moved)
	q.wording.code(a.Coder)
}
