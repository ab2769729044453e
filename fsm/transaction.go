package fsm

import (
	"cmp"
	"slices"
	"time"

	"github.com/ferrymq/ferry/wire"
)

// A transaction is undecided half-messages. It keeps their envelopes in memory, so that a commit routes them at once.
type transaction struct {
	id       string
	number   uint64 // Orders its timer.
	vhost    *vhost
	group    string
	user     string
	halves   []half // At least one.
	checksum uint32
	prepared Time

	checks    uint32
	gap       time.Duration // From one counted check to the next.
	nextCheck Time          // Zero while its group has no watcher.
	asked     bool          // A check is out, and an answer would count.
}

type half struct {
	arrival
	schedule Schedule
}

// weigh returns what half-messages count towards their virtual host's limits.
func weigh(halves []half) (weight load) {
	for i := range halves {
		weight = weight.plus(uint32(halves[i].Size()))
	}
	return weight
}

func (t *transaction) stored() (bytes int64) {
	for i := range t.halves {
		bytes += sizeOf(t.halves[i].ref)
	}
	return bytes
}

// Prepare stores half-messages, which no consumer sees until they are committed.
type Prepare struct {
	ID          string
	Group       string
	CheckAfter  time.Duration // Zero for DefaultCheckAfter.
	Publishings []Publishing  // None is atomic.
}

// Validate implements Command.
func (cmd *Prepare) Validate() error {
	return cmp.Or(
		checkName("transaction id", cmd.ID),
		checkName("producer group", cmd.Group),
		checkCount("number of half-messages", len(cmd.Publishings), MaxBatchMessages),
		checkDuration("time to the first check", cmd.CheckAfter, maxCheckAfter))
}

func (cmd *Prepare) code(c *wire.Coder) {
	wire.String(c, &cmd.ID)
	wire.String(c, &cmd.Group)
	wire.Int(c, &cmd.CheckAfter)
	wire.List(c, &cmd.Publishings, codePublishing)
}

func (cmd *Prepare) apply(c *call) error {
	if len(cmd.Publishings) == 0 {
		return Refuse(Invalid, "the transaction has no message; give one")
	}
	gap := cmp.Or(cmd.CheckAfter, DefaultCheckAfter)
	t := &transaction{id: cmd.ID, group: cmd.Group, user: c.user.name, prepared: c.now, gap: gap, nextCheck: c.latest.add(gap)}
	t.halves = make([]half, len(cmd.Publishings))
	for i := range cmd.Publishings {
		p := &cmd.Publishings[i]
		t.halves[i], t.checksum = half{c.arrivalOf(&p.Carried), p.Schedule}, 31*t.checksum+p.Message.Checksum()
	}
	if err := c.mayEnter(&t.halves[0].arrival); err != nil {
		return err
	}
	if repeat, err := t.repeats(c); repeat {
		return err
	}
	if err := (&gate{call: c}).admitAll(cmd.Publishings, "nothing was prepared"); err != nil {
		return err
	}
	v := c.vhost
	if weight := weigh(t.halves); v.undecided.messages+weight.messages > maxUndecided || v.undecided.bytes+weight.bytes > maxUndecidedBytes {
		return Refuse(TooLarge, "virtual host %q has %d undecided half-messages, and the limit is %d or 64 MiB of their headers; "+
			"decide some (see `ferry tx list`)", v.name, v.undecided.messages, maxUndecided)
	}
	t.number = c.newID()
	c.addTransaction(v, t)
	c.store(v, t.stored())
	return nil
}

// repeats reports whether the id is taken. That is no error if it is by the same messages, not rolled back.
func (t *transaction) repeats(c *call) (bool, error) {
	same := false
	if other := c.vhost.transactions[t.id]; other != nil {
		same = other.checksum == t.checksum && other.group == t.group &&
			slices.EqualFunc(other.halves, t.halves, func(a, b half) bool { return a.schedule == b.schedule })
	} else if made, decided := c.outcomes.byKey[transactionKey{c.vhost.id, t.id}]; !decided {
		return false, nil
	} else if same = made.checksum == t.checksum; !made.committed {
		return true, Refuse(Conflict, "transaction %q has been rolled back; prepare the message under a new id", t.id)
	}
	if !same {
		return true, Refuse(Conflict, "transaction %q already has another message; use a new id", t.id)
	}
	return true, nil
}

func (s *State) addTransaction(v *vhost, t *transaction) {
	t.vhost = v
	for i := range t.halves {
		t.halves[i].Envelope = t.halves[i].Clone()
	}
	put(&v.transactions, t.id, t)
	weight := weigh(t.halves)
	v.undecided = load{v.undecided.messages + weight.messages, v.undecided.bytes + weight.bytes}
	s.scheduleCheck(t, t.nextCheck)
}

func (s *State) removeTransaction(t *transaction) {
	delete(t.vhost.transactions, t.id)
	v, weight := t.vhost, weigh(t.halves)
	v.undecided = load{v.undecided.messages - weight.messages, v.undecided.bytes - weight.bytes}
	s.scheduleCheck(t, 0)
}

// useTransaction finds an undecided transaction that the caller may decide. It returns nil if there is none.
func (id identity) useTransaction(name string) (*transaction, error) {
	t := id.vhost.transactions[name]
	if t != nil && !id.user.mayDecide(t) {
		return nil, Refuse(Forbidden, "transaction %q belongs to another user; deciding it takes the permissions to publish and to read its message", name)
	}
	return t, nil
}

// Decide commits or rolls back a transaction. It answers with Parked if a commit had nowhere to put a message.
type Decide struct {
	ID     string
	Commit bool
}

// Validate implements Command.
func (cmd *Decide) Validate() error { return checkName("transaction id", cmd.ID) }

func (cmd *Decide) code(c *wire.Coder) {
	wire.String(c, &cmd.ID)
	wire.Bool(c, &cmd.Commit)
}

func (cmd *Decide) apply(c *call) error {
	t, err := c.useTransaction(cmd.ID)
	if err != nil {
		return err
	}
	key := transactionKey{c.vhost.id, cmd.ID}
	if t == nil {
		c.Parked, err = c.outcomes.repeat(key, cmd.Commit)
		return err
	}
	c.removeTransaction(t)
	c.store(c.vhost, -t.stored())
	for i := range t.halves {
		if h := &t.halves[i]; !cmd.Commit {
			c.vhost.discarded[discardRolledBack]++
		} else if c.release(c.vhost, &h.arrival, h.schedule) {
			c.Parked = true
		}
	}
	c.outcomes.add(outcome{key, c.latest, decision{t.checksum, cmd.Commit, c.Parked}})
	return nil
}

// TransactionInfo describes an undecided half-message.
type TransactionInfo struct {
	ID, Group     string
	Exchange, Key string // Of its first message.
	Messages      int
	Prepared      Time
	Checks        uint32
}

func (t *transaction) info() TransactionInfo {
	return TransactionInfo{t.id, t.group, t.halves[0].Exchange, t.halves[0].Key, len(t.halves), t.prepared, t.checks}
}

// ListTransactions lists, by id, a page of the undecided half-messages that the caller may decide.
func (s *State) ListTransactions(caller Caller, after string) ([]TransactionInfo, error) {
	id, err := s.identify(caller, vhostUsers)
	if err != nil {
		return nil, err
	}
	var page []TransactionInfo
	for _, t := range inOrder(id.vhost.transactions) {
		if len(page) < PageSize && t.id > after && id.user.mayDecide(t) {
			page = append(page, t.info())
		}
	}
	return page, nil
}

func (a *archive) transactions(v *vhost) {
	codeAll(a, inOrder(v.transactions), func(t *transaction) {
		wire.String(a.Coder, &t.id)
		wire.Uint(a.Coder, &t.number)
		wire.String(a.Coder, &t.group)
		wire.String(a.Coder, &t.user)
		wire.Uint(a.Coder, &t.checksum)
		wire.List(a.Coder, &t.halves, func(c *wire.Coder, h *half) {
			a.ref(&h.ref)
			h.Code(c)
			h.schedule.code(c)
		})
		if len(t.halves) == 0 {
			a.Fail()
		}
		wire.Int(a.Coder, &t.prepared)
		wire.Uint(a.Coder, &t.checks)
		wire.Int(a.Coder, &t.gap)
		wire.Int(a.Coder, &t.nextCheck)
		wire.Bool(a.Coder, &t.asked)
	}, func(t *transaction) { a.state.addTransaction(v, t) })
}
