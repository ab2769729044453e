package fsm

import (
	"cmp"
	"container/list"

	"github.com/ferrymq/ferry/wire"
)

// ConsumerID names a subscriber, a lease or a watcher in the whole cluster.
type ConsumerID uint64

// A consumer holds deliveries. It is a subscriber, which has a connection, or a lease, which has a deadline.
type consumer struct {
	id    ConsumerID
	queue *queue
	user  *user
	held  held

	connection *connection
	prefetch   uint32        // Zero once it has asked to stop.
	turn       *list.Element // Its place in the queue's turns, while it has room.

	expires Time
}

// Subscribe starts a consumer on the caller's connection, and answers with Consumer.
type Subscribe struct {
	Queue    string
	Prefetch uint32 // Zero for DefaultPrefetch.
}

// Validate implements Command.
func (cmd *Subscribe) Validate() error {
	return cmp.Or(checkName("queue name", cmd.Queue), checkCount("prefetch", int(cmd.Prefetch), MaxPrefetch))
}

func (cmd *Subscribe) code(c *wire.Coder) {
	wire.String(c, &cmd.Queue)
	wire.Uint(c, &cmd.Prefetch)
}

func (cmd *Subscribe) apply(c *call) error {
	q, err := c.useQueue(cmd.Queue, read)
	if err = cmp.Or(err, c.needLocalConnection()); err != nil {
		return err
	}
	if !q.Exclusive {
		q.setOwner(nil)
	}
	c.Consumer = ConsumerID(c.newID())
	c.addConsumer(&consumer{
		id: c.Consumer, queue: q, user: c.user, connection: c.connection, prefetch: cmp.Or(cmd.Prefetch, DefaultPrefetch),
	})
	c.touch(q)
	return nil
}

func (s *State) addConsumer(added *consumer) {
	s.consumers[added.id] = added
	put(&added.queue.holders, added.id, added)
	added.queue.unacked += uint64(added.held.len())
	if added.connection == nil {
		s.timers.ReplaceOrInsert(added.timer())
		return
	}
	put(&added.connection.consumers, added.id, added)
	added.queue.subscribers++
	added.updateTurn()
}

// useConsumer finds one of the caller's own consumers.
func (c *call) useConsumer(id ConsumerID) (*consumer, error) {
	found := c.consumers[id]
	if found == nil || found.user != c.user || found.queue.vhost != c.vhost {
		return nil, Refuse(NotFound, "consumer %d has ended, or its lease has; what it had not settled went back to the queue", id)
	}
	return found, nil
}

// StopConsumer ends deliveries to a subscriber, which may still settle what it holds.
type StopConsumer struct {
	alwaysValid
	Consumer ConsumerID
}

func (cmd *StopConsumer) code(c *wire.Coder) { wire.Uint(c, &cmd.Consumer) }

func (cmd *StopConsumer) apply(c *call) error {
	stopped, err := c.useConsumer(cmd.Consumer)
	if err == nil {
		c.stopConsumer(stopped, nil)
	}
	return err
}

func (s *State) stopConsumer(stopped *consumer, reason error) {
	if stopped.connection != nil {
		stopped.prefetch = 0
		stopped.updateTurn()
		s.effects.Stops = append(s.effects.Stops, ConsumerStop{stopped.id, reason})
	}
}

// Unsubscribe ends a consumer. What it holds returns to the queue, marked.
type Unsubscribe struct {
	alwaysValid
	Consumer ConsumerID
}

func (cmd *Unsubscribe) code(c *wire.Coder) { wire.Uint(c, &cmd.Consumer) }

func (cmd *Unsubscribe) apply(c *call) error {
	if ended := c.consumers[cmd.Consumer]; ended != nil {
		c.endConsumer(ended, errUnsubscribed)
	}
	return nil
}

var errUnsubscribed = Refuse(Unavailable, "the consumer has ended; subscribe again")

// endConsumer removes a consumer, and an auto-delete queue with its last subscriber.
func (s *State) endConsumer(ended *consumer, reason error) {
	if s.consumers[ended.id] == nil {
		return // It went with its queue, when another consumer ended.
	}
	s.removeConsumer(ended, reason)
	if q := ended.queue; q.AutoDelete && ended.connection != nil && q.subscribers == 0 {
		s.deleteQueue(q)
	}
}

func (s *State) removeConsumer(removed *consumer, reason error) {
	q := removed.queue
	s.stopConsumer(removed, reason)
	for _, unsettled := range removed.held.sweep() {
		q.requeue(unsettled.item)
	}
	q.unacked -= uint64(removed.held.len())
	s.touch(q)
	delete(s.consumers, removed.id)
	delete(q.holders, removed.id)
	if removed.connection == nil {
		s.timers.Delete(removed.timer())
		return
	}
	delete(removed.connection.consumers, removed.id)
	q.subscribers--
}

// consumers puts those with a turn first and in order, so that adding them again rebuilds the turns.
func (a *archive) consumers(q *queue) {
	var ordered []*consumer
	for turn := q.turns.Front(); turn != nil; turn = turn.Next() {
		ordered = append(ordered, turn.Value.(*consumer))
	}
	for _, holder := range inOrder(q.holders) {
		if holder.turn == nil {
			ordered = append(ordered, holder)
		}
	}
	codeAll(a, ordered, func(c *consumer) {
		wire.Uint(a.Coder, &c.id)
		wire.Uint(a.Coder, &c.prefetch)
		a.linkUser(&c.user)
		subscriber := c.connection != nil
		if wire.Bool(a.Coder, &subscriber); subscriber {
			a.linkConnection(&c.connection)
		}
		wire.Int(a.Coder, &c.expires)
		wire.Uint(a.Coder, &c.held.lastTag)
		codeValues(a, c.held.sweep(), func(it *heldItem) {
			wire.Uint(a.Coder, &it.tag)
			a.item(&it.item)
		}, func(it heldItem) { c.held.items = append(c.held.items, it) })
	}, func(c *consumer) {
		c.queue = q
		a.state.addConsumer(c)
	})
}
