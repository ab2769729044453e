package fsm

import "github.com/ferrymq/ferry/wire"

type transactionKey struct {
	vhost vhostID
	id    string
}

type decision struct {
	checksum          uint32 // Its messages', to tell a repeated Prepare from a reused id.
	committed, parked bool
}

type outcome struct {
	key transactionKey
	at  Time
	decision
}

func (o *outcome) code(c *wire.Coder) {
	wire.Uint(c, &o.key.vhost)
	wire.String(c, &o.key.id)
	wire.Int(c, &o.at)
	wire.Uint(c, &o.checksum)
	wire.Bool(c, &o.committed)
	wire.Bool(c, &o.parked)
}

// outcomes remembers recent decisions, so that a repeated one succeeds and a contrary one is refused.
type outcomes struct {
	inOrder []outcome // Written once each, so a snapshot shares them.
	byKey   map[transactionKey]decision
}

func (all *outcomes) add(o outcome) {
	all.inOrder = append(all.inOrder, o)
	all.byKey[o.key] = o.decision
}

func (all *outcomes) forgetOld(now Time) {
	for len(all.inOrder) > maxRememberedOutcomes || len(all.inOrder) > 0 && all.inOrder[0].at.add(outcomeMemory) < now {
		delete(all.byKey, all.inOrder[0].key)
		all.inOrder = all.inOrder[1:]
	}
}

// repeat answers a decision about a transaction that is not undecided.
func (all *outcomes) repeat(key transactionKey, commit bool) (parked bool, err error) {
	switch made, known := all.byKey[key]; {
	case !known:
		return false, Refuse(NotFound, "transaction %q was never prepared in this virtual host, or was decided long ago; see `ferry tx list`", key.id)
	case made.committed == commit:
		return made.parked, nil
	case made.committed:
		return false, Refuse(Conflict, "transaction %q has been committed, which cannot be undone", key.id)
	default:
		return false, Refuse(Conflict, "transaction %q has been rolled back; prepare the message again under a new id", key.id)
	}
}

func (a *archive) outcomes() {
	all, shared := &a.state.outcomes, a.state.outcomes.inOrder
	a.parts = append(a.parts, part{func(a *archive) {
		codeValues(a, shared, func(o *outcome) { o.code(a.Coder) }, all.add)
	}, noRefs})
}
