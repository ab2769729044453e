package fsm

import (
	"cmp"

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
