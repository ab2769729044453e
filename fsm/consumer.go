package fsm

import (
	"cmp"
	"math"

	"github.com/ferrymq/ferry/wire"
)

// ConsumerID names a subscriber, a lease or a watcher in the whole cluster.
type ConsumerID uint64

// A consumer holds deliveries. It has a connection, or else it is a lease and has a deadline.
// One that is no subscriber ends with its last delivery.
type consumer struct {
	id     ConsumerID
	queue  *queue
	user   *user
	held   held
	wakeAt Time   // Its timer: for a lease, the deadline.
	term   uint64 // The leader's, when it was last reminded or lent to.

	connection                *connection
	prefetch                  uint32 // Zero once it has stopped.
	priority                  int
	exclusive                 bool
	subscribed                bool
	rationed                  bool
	credit                    Tag // The last tag that it may be given, or zero for any.
	share                     *share
	servedAt                  uint64 // By its share's count.
	turn                      turn
	probation                 probation
	extended, reminded, heard Time

	lender SessionID
}

// Subscribe starts a consumer on the caller's connection, and answers with Consumer.
type Subscribe struct {
	Queue     string
	Inbox     string // In place of a queue: the secret of an inbox.
	Prefetch  uint32 // Zero for DefaultPrefetch.
	Priority  int
	Exclusive bool // It is the queue's only subscriber.
	Share     ShareID
	// Credit stands in place of Prefetch. The subscriber may hold any number, but gets tags only up to this until a Settle raises it.
	Credit Tag
}

// Validate implements Command.
func (cmd *Subscribe) Validate() error {
	source := checkName("queue name", cmd.Queue)
	if cmd.Inbox != "" && cmd.Queue != "" {
		return Refuse(Invalid, "the subscription names both a queue and an inbox; give one")
	} else if cmd.Inbox != "" {
		source = checkLength("inbox's secret", cmd.Inbox, maxKeyBytes)
	}
	return cmp.Or(source, checkCount("prefetch", int(cmd.Prefetch), MaxPrefetch))
}

func (cmd *Subscribe) code(c *wire.Coder) {
	wire.String(c, &cmd.Queue)
	wire.String(c, &cmd.Inbox)
	wire.Uint(c, &cmd.Prefetch)
	wire.Int(c, &cmd.Priority)
	wire.Bool(c, &cmd.Exclusive)
	wire.Uint(c, &cmd.Share)
	wire.Uint(c, &cmd.Credit)
}

func (cmd *Subscribe) source(c *call) (*queue, error) {
	if err := c.needLocalConnection(); err != nil {
		return nil, err
	}
	if cmd.Inbox != "" {
		return c.openInbox(cmd.Inbox)
	}
	return c.useQueue(cmd.Queue, read)
}

func (cmd *Subscribe) apply(c *call) error {
	q, err := cmd.source(c)
	switch {
	case err != nil:
		return err
	case q.monopolised:
		return Refuse(InUse, "queue %q has an exclusive consumer; wait for that one to end", q.name)
	case cmd.Exclusive && q.subscribers > 0:
		return Refuse(InUse, "queue %q has %d consumers, so none can be exclusive; wait for them to end", q.name, q.subscribers)
	case cmd.Exclusive && q.hasClassicActiveConsumer():
		return Refuse(InUse, "queue %q has a single active consumer, so none can be exclusive; subscribe without that", q.name)
	case !q.Exclusive:
		c.setOwner(q, nil)
	}
	c.Consumer, c.Flavor = ConsumerID(c.newID()), q.dialect.Flavor
	added := &consumer{
		id: c.Consumer, queue: q, user: c.user, connection: c.connection, subscribed: true, share: c.connection.openShare(cmd.Share),
		prefetch: cmp.Or(cmd.Prefetch, DefaultPrefetch), credit: cmd.Credit, priority: cmd.Priority, exclusive: cmd.Exclusive,
	}
	if q.hasClassicActiveConsumer() {
		added.priority = 0
	}
	if cmd.Credit != 0 {
		added.prefetch = math.MaxInt32
	}
	c.addConsumer(added)
	c.touch(q)
	return nil
}

func (s *State) addConsumer(added *consumer) {
	q := added.queue
	s.consumers[added.id] = added
	put(&q.holders, added.id, added)
	s.countUnacked(q, added.held.len())
	added.rationed = s.rationing
	s.setTimer(&added.wakeAt, added.wakeAt, uint64(added.id), added)
	if added.connection != nil {
		put(&added.connection.consumers, added.id, added)
	}
	if added.share != nil {
		put(&added.share.consumers, added.id, added)
	}
	if added.subscribed {
		q.subscribers++
		q.active, q.monopolised = nil, added.exclusive
		q.turns.update(added)
	}
}

// useConsumer finds one of the caller's own consumers.
func (c *call) useConsumer(id ConsumerID) (*consumer, error) {
	found := c.consumers[id]
	if found == nil || found.user != c.user || found.queue.vhost != c.vhost {
		return nil, Refuse(NotFound, "consumer %d has ended, or its lease has; what it had not settled went back to the queue", id)
	}
	c.outdate(found.queue)
	return found, nil
}

// StopConsumer ends deliveries to a subscriber, which may still settle what it holds.
type StopConsumer struct {
	alwaysValid
	Consumer ConsumerID
	Leave    bool // It stops counting as a subscriber too.
}

func (cmd *StopConsumer) code(c *wire.Coder) {
	wire.Uint(c, &cmd.Consumer)
	wire.Bool(c, &cmd.Leave)
}

func (cmd *StopConsumer) apply(c *call) error {
	stopped, err := c.useConsumer(cmd.Consumer)
	if err != nil {
		return err
	}
	if c.stopConsumer(stopped, nil); !cmd.Leave || !stopped.subscribed {
		return nil
	}
	q := stopped.queue
	if stopped.leave(); q.AutoDelete && q.subscribers == 0 {
		c.deleteQueue(q)
	} else if stopped.held.len() == 0 {
		c.removeConsumer(stopped, errUnsubscribed)
	}
	return nil
}

func (c *consumer) leave() {
	if c.subscribed {
		c.subscribed, c.queue.monopolised = false, false
		c.queue.subscribers--
	}
}

func (s *State) stopConsumer(stopped *consumer, reason error) {
	if stopped.connection != nil {
		stopped.prefetch, stopped.queue.active = 0, nil
		stopped.queue.turns.update(stopped)
		s.touch(stopped.queue)
		s.effects.Stops = append(s.effects.Stops, ConsumerStop{stopped.id, reason})
	}
}

// Unsubscribe ends a consumer. What it holds returns to the queue, as after a crash.
type Unsubscribe struct {
	alwaysValid
	Consumer ConsumerID
	Orderly  bool // It has failed its messages, but they have not made it crash.
	Unread   bool // Its node could not read one of them, which counts against none.
}

func (cmd *Unsubscribe) code(c *wire.Coder) {
	wire.Uint(c, &cmd.Consumer)
	wire.Bool(c, &cmd.Orderly)
	wire.Bool(c, &cmd.Unread)
}

func (cmd *Unsubscribe) apply(c *call) error {
	switch ended := c.consumers[cmd.Consumer]; {
	case ended == nil:
	case cmd.Unread:
		c.endConsumer(ended, errUnread)
	case cmd.Orderly:
		c.endConsumer(ended, errLeft)
	default:
		c.endConsumer(ended, errUnsubscribed)
	}
	return nil
}

var (
	errUnsubscribed = Refuse(Unavailable, "the consumer has ended; subscribe again")
	errUnread       = Refuse(Unavailable, "the consumer's node could not read a message; see `ferry cluster status`")
	errLeft         = Refuse(Unavailable, "the consumer has been closed; subscribe again")
)

// endConsumer removes a consumer, and an auto-delete queue with its last subscriber.
func (s *State) endConsumer(ended *consumer, reason error) {
	if s.consumers[ended.id] == nil {
		return // It went with its queue, when another consumer ended.
	}
	subscribed := ended.subscribed
	s.removeConsumer(ended, reason)
	if q := ended.queue; q.AutoDelete && subscribed && q.subscribers == 0 {
		s.deleteQueue(q)
	}
}

func (s *State) removeConsumer(removed *consumer, reason error) {
	q := removed.queue
	s.stopConsumer(removed, reason)
	s.takeBack(q, removed.held.sweep(), endingOf(reason))
	s.countUnacked(q, -removed.held.len())
	s.noteUse(q)
	s.setTimer(&removed.wakeAt, 0, uint64(removed.id), removed)
	delete(s.consumers, removed.id)
	delete(q.holders, removed.id)
	if removed.leave(); removed.connection != nil {
		delete(removed.connection.consumers, removed.id)
	}
	if sh := removed.share; sh != nil {
		delete(sh.consumers, removed.id)
		s.charge(sh, -removed.held.len())
		removed.connection.tidyShare(sh)
	}
}

// consumers puts those with a turn first and in order, so that adding them again rebuilds the turns.
func (a *archive) consumers(q *queue) {
	ordered := q.turns.inOrder()
	for _, holder := range inOrder(q.holders) {
		if holder.turn.number == 0 {
			ordered = append(ordered, holder)
		}
	}
	codeAll(a, ordered, func(c *consumer) {
		wire.Uint(a.Coder, &c.id)
		wire.Uint(a.Coder, &c.prefetch)
		a.linkUser(&c.user)
		connected, shares := c.connection != nil, c.share != nil
		if wire.Bool(a.Coder, &connected); connected {
			a.linkConnection(&c.connection)
			wire.Bool(a.Coder, &c.subscribed)
			if wire.Bool(a.Coder, &shares); shares && a.Err() == nil {
				link(a, &c.share, c.connection.shares, wire.Uint, func(sh *share) ShareID { return sh.id })
			}
		}
		wire.Uint(a.Coder, &c.credit)
		wire.Uint(a.Coder, &c.servedAt)
		wire.Int(a.Coder, &c.wakeAt)
		wire.Uint(a.Coder, &c.term)
		wire.Int(a.Coder, &c.priority)
		wire.Bool(a.Coder, &c.exclusive)
		wire.Uint(a.Coder, &c.probation.tag)
		wire.Int(a.Coder, &c.probation.ends)
		wire.Int(a.Coder, &c.extended)
		wire.Int(a.Coder, &c.reminded)
		wire.Int(a.Coder, &c.heard)
		c.lender.code(a.Coder)
		wire.Uint(a.Coder, &c.held.lastTag)
		codeValues(a, c.held.sweep(), func(it *heldItem) {
			wire.Uint(a.Coder, &it.tag)
			wire.Int(a.Coder, &it.since)
			a.item(&it.item)
		}, func(it heldItem) { c.held.items = append(c.held.items, it) })
	}, func(c *consumer) {
		c.queue = q
		a.state.addConsumer(c)
	})
}
