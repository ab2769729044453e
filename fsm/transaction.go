package fsm

import (
	"cmp"
	"time"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// A transaction is an undecided half-message. It keeps its route in memory, so that a commit routes it at once.
type transaction struct {
	id       string
	number   uint64 // Orders its timer.
	vhost    *vhost
	group    string
	user     string
	ref      message.Ref
	checksum uint32
	route    message.Envelope
	schedule Schedule
	prepared Time

	checks    uint32
	gap       time.Duration // From one counted check to the next.
	nextCheck Time          // Zero while its group has no watcher.
	asked     bool          // A check is out, and an answer would count.
}

// Prepare stores a half-message, which no consumer sees until it is committed.
type Prepare struct {
	ID         string
	Group      string
	CheckAfter time.Duration // Zero for DefaultCheckAfter.
	Publishing Publishing
}

// Validate implements Command.
func (cmd *Prepare) Validate() error {
	return cmp.Or(
		checkName("transaction id", cmd.ID),
		checkName("producer group", cmd.Group),
		checkDuration("time to the first check", cmd.CheckAfter, maxCheckAfter))
}

func (cmd *Prepare) code(c *wire.Coder) {
	wire.String(c, &cmd.ID)
	wire.String(c, &cmd.Group)
	wire.Int(c, &cmd.CheckAfter)
	codePublishing(c, &cmd.Publishing)
}

func (cmd *Prepare) apply(c *call) error {
	v, p := c.vhost, &cmd.Publishing
	route := p.Message.Envelope()
	if err := c.need(write, "exchange", route.Exchange); err != nil {
		return err
	}
	if repeat, err := cmd.repeats(c); repeat {
		return err
	}
	if _, err := (&gate{call: c}).admit(p); err != nil {
		return err
	}
	if len(v.transactions) >= maxUndecided || v.undecidedBytes+route.Size() > maxUndecidedBytes {
		return Refuse(TooLarge, "virtual host %q has %d undecided half-messages, and the limit is %d or 64 MiB of their headers; "+
			"decide some (see `ferry tx list`)", v.name, len(v.transactions), maxUndecided)
	}
	gap := cmp.Or(cmd.CheckAfter, DefaultCheckAfter)
	c.addTransaction(v, &transaction{
		id: cmd.ID, number: c.newID(), group: cmd.Group, user: c.user.name,
		ref: c.refTo(p), checksum: p.Message.Checksum(), route: route, schedule: p.Schedule,
		prepared: c.now, gap: gap, nextCheck: c.latest.add(gap),
	})
	return nil
}

// repeats reports whether the id is taken. That is no error if it is by the same message, not rolled back.
func (cmd *Prepare) repeats(c *call) (bool, error) {
	checksum := cmd.Publishing.Message.Checksum()
	same := false
	if t := c.vhost.transactions[cmd.ID]; t != nil {
		same = t.checksum == checksum && t.group == cmd.Group && t.schedule == cmd.Publishing.Schedule
	} else if made, decided := c.outcomes.byKey[transactionKey{c.vhost.id, cmd.ID}]; !decided {
		return false, nil
	} else if same = made.checksum == checksum; !made.committed {
		return true, Refuse(Conflict, "transaction %q has been rolled back; prepare the message under a new id", cmd.ID)
	}
	if !same {
		return true, Refuse(Conflict, "transaction %q already has another message; use a new id", cmd.ID)
	}
	return true, nil
}

func (s *State) addTransaction(v *vhost, t *transaction) {
	t.vhost, t.route = v, t.route.Clone()
	put(&v.transactions, t.id, t)
	v.undecidedBytes += t.route.Size()
	s.scheduleCheck(t, t.nextCheck)
}

func (s *State) removeTransaction(t *transaction) {
	delete(t.vhost.transactions, t.id)
	t.vhost.undecidedBytes -= t.route.Size()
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

// Decide commits or rolls back a half-message. It answers with Parked if a commit had nowhere to put it.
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
	switch due := c.due(t.schedule); {
	case !cmd.Commit:
		c.vhost.discarded[discardRolledBack]++
	case due != 0:
		c.delay(c.vhost, due, t.ref, t.schedule.DropIfUnroutable)
	default:
		c.Parked = c.place(c.vhost, c.walk.queuesFor(c.vhost, t.route), t.ref, t.schedule.DropIfUnroutable)
	}
	c.outcomes.add(outcome{key, c.latest, decision{t.checksum, cmd.Commit, c.Parked}})
	return nil
}

// TransactionInfo describes an undecided half-message.
type TransactionInfo struct {
	ID, Group     string
	Exchange, Key string
	Prepared      Time
	Checks        uint32
}

func (t *transaction) info() TransactionInfo {
	return TransactionInfo{t.id, t.group, t.route.Exchange, t.route.Key, t.prepared, t.checks}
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
		a.ref(&t.ref)
		wire.Uint(a.Coder, &t.checksum)
		t.route.Code(a.Coder)
		t.schedule.code(a.Coder)
		wire.Int(a.Coder, &t.prepared)
		wire.Uint(a.Coder, &t.checks)
		wire.Int(a.Coder, &t.gap)
		wire.Int(a.Coder, &t.nextCheck)
		wire.Bool(a.Coder, &t.asked)
	}, func(t *transaction) { a.state.addTransaction(v, t) })
}
