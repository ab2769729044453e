package fsm

import (
	"container/list"
	"strings"

	"github.com/ferrymq/ferry/wire"
)

// GeneratedPrefix begins the names that nodes make up for queues. Such a name may be declared again,
// so that a client can bring its queue back after a reconnect.
const GeneratedPrefix = "amq.gen-"

// QueueSettings must be the same in every declaration of a queue.
type QueueSettings struct {
	Exclusive  bool // Only the declaring connection may use it, and it goes when that does.
	AutoDelete bool // It goes when its last consumer does.
}

func (s *QueueSettings) code(c *wire.Coder) {
	record := c.Begin()
	wire.Bool(c, &s.Exclusive)
	wire.Bool(c, &s.AutoDelete)
	c.End(record)
}

// A queue hands each message to one consumer, and forgets it when that acknowledges.
type queue struct {
	QueueSettings
	destination
	id    uint64
	name  string
	vhost *vhost
	// owner takes the queue with it when it ends. An exclusive queue has one, and so does an auto-delete queue
	// while it waits for a resumed connection to subscribe again.
	owner *connection

	ready       ready
	holders     map[ConsumerID]*consumer // Subscribers and leases.
	subscribers uint32
	unacked     uint64    // What the holders hold.
	turns       list.List // Subscribers with room, the next to be served first.
	touched     bool
}

func (v *vhost) addQueue(q *queue) {
	put(&v.queues, q.name, q)
	q.setOwner(q.owner)
}

func (q *queue) setOwner(owner *connection) {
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

// useQueue finds a queue on which the caller has a right, and which no other connection owns.
func (id identity) useQueue(name string, right right) (*queue, error) {
	if err := id.need(right, "queue", name); err != nil {
		return nil, err
	}
	q, err := id.vhost.findQueue(name)
	if err == nil && q.Exclusive && q.owner != id.connection {
		return nil, Refuse(Locked, "queue %q is exclusive to another connection; use another name, or wait for that one to close", name)
	}
	return q, err
}

// DeclareQueue creates a queue, or checks that the existing one has the same settings. It answers with Queue.
type DeclareQueue struct {
	Name string
	QueueSettings
}

// Validate implements Command.
func (cmd *DeclareQueue) Validate() error { return checkName("queue name", cmd.Name) }

func (cmd *DeclareQueue) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	cmd.QueueSettings.code(c)
}

func (cmd *DeclareQueue) apply(c *call) error {
	q, err := c.useQueue(cmd.Name, configure)
	if CodeOf(err) == NotFound {
		q, err = cmd.create(c)
	}
	if err != nil {
		return err
	}
	err = checkSame("queue", q.name,
		compared("exclusive", q.Exclusive, cmd.Exclusive),
		compared("auto-delete", q.AutoDelete, cmd.AutoDelete))
	if err == nil {
		c.Queue = q.info()
	}
	return err
}

func (cmd *DeclareQueue) create(c *call) (*queue, error) {
	if strings.HasPrefix(cmd.Name, reservedPrefix) && !strings.HasPrefix(cmd.Name, GeneratedPrefix) {
		return nil, errReserved("queue", cmd.Name)
	}
	if cmd.Exclusive && c.connection == nil {
		return nil, Refuse(Invalid, "an exclusive queue belongs to a connection, and this call names none; connect first")
	}
	q := &queue{QueueSettings: cmd.QueueSettings, id: c.newID(), name: cmd.Name, vhost: c.vhost}
	if q.Exclusive {
		q.owner = c.connection
	}
	c.vhost.addQueue(q)
	return q, nil
}

// PurgeQueue discards a queue's ready messages, and answers with their Count.
type PurgeQueue struct{ Name string }

// Validate implements Command.
func (cmd *PurgeQueue) Validate() error { return checkName("queue name", cmd.Name) }

func (cmd *PurgeQueue) code(c *wire.Coder) { wire.String(c, &cmd.Name) }

func (cmd *PurgeQueue) apply(c *call) error {
	q, err := c.useQueue(cmd.Name, read)
	if err == nil {
		c.Count = q.discardReady(discardPurged)
	}
	return err
}

func (q *queue) discardReady(reason discardReason) uint64 {
	count := q.ready.clear()
	q.vhost.discarded[reason] += count
	return count
}

// DeleteQueue removes a queue with its messages, consumers and bindings. It answers with the Count of messages.
type DeleteQueue struct {
	Name              string
	IfUnused, IfEmpty bool
}

// Validate implements Command.
func (cmd *DeleteQueue) Validate() error { return checkName("queue name", cmd.Name) }

func (cmd *DeleteQueue) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.Bool(c, &cmd.IfUnused)
	wire.Bool(c, &cmd.IfEmpty)
}

func (cmd *DeleteQueue) apply(c *call) error {
	q, err := c.useQueue(cmd.Name, configure)
	if err != nil {
		return unlessMissing(err)
	}
	info := q.info()
	if cmd.IfUnused && info.Consumers > 0 {
		return Refuse(Conflict, "queue %q has %d consumers; stop them first, or delete it unconditionally", q.name, info.Consumers)
	}
	if cmd.IfEmpty && info.Ready+info.Unacked > 0 {
		return Refuse(Conflict, "queue %q has %d messages; drain it first, or delete it unconditionally", q.name, info.Ready+info.Unacked)
	}
	c.Count = c.deleteQueue(q)
	return nil
}

func (s *State) deleteQueue(q *queue) (discarded uint64) {
	deleted := Refuse(NotFound, "queue %q has been deleted; declare it again to go on consuming", q.name)
	for _, holder := range inOrder(q.holders) {
		s.removeConsumer(holder, deleted)
	}
	q.setOwner(nil)
	delete(q.vhost.queues, q.name)
	q.vhost.removeBindings(q.inbound)
	return q.discardReady(discardQueueDeleted)
}

// QueueInfo describes a queue.
type QueueInfo struct {
	Name string
	QueueSettings
	Ready, Unacked uint64
	Consumers      uint32
}

func (q *queue) info() QueueInfo {
	return QueueInfo{q.name, q.QueueSettings, q.ready.len(), q.unacked, q.subscribers}
}

// DescribeQueue describes one queue.
func (s *State) DescribeQueue(caller Caller, name string) (QueueInfo, error) {
	id, err := s.identify(caller, vhostUsers)
	if err != nil {
		return QueueInfo{}, err
	}
	if err := checkName("queue name", name); err != nil {
		return QueueInfo{}, err
	}
	q, err := id.vhost.findQueue(name)
	if err != nil {
		return QueueInfo{}, err
	}
	return q.info(), nil
}

// ListQueues lists a virtual host's queues by name.
func (s *State) ListQueues(caller Caller) ([]QueueInfo, error) {
	id, err := s.identify(caller, vhostUsers)
	if err != nil {
		return nil, err
	}
	var list []QueueInfo
	for _, q := range inOrder(id.vhost.queues) {
		list = append(list, q.info())
	}
	return list, nil
}

func (a *archive) queues(v *vhost) {
	codeAll(a, inOrder(v.queues), func(q *queue) {
		wire.Uint(a.Coder, &q.id)
		wire.String(a.Coder, &q.name)
		q.code(a.Coder)
		if a.Reading() {
			q.vhost = v
		}
		owned := q.owner != nil
		if wire.Bool(a.Coder, &owned); owned {
			a.linkConnection(&q.owner)
		}
		a.ready(&q.ready)
		a.consumers(q)
	}, v.addQueue)
}
