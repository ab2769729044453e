package amqp

import (
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// maxTransactionBytes leaves room for the largest message. A commit is replicated whole, and holds up all others meanwhile.
const maxTransactionBytes = 20 << 20

// A transaction is what a channel has done since its last commit.
type transaction struct {
	messages    *batch
	settlements []settlement
	into        string // The queue, if its messages are being moved in.
}

// A settlement is a delivery that the client has settled, and how.
type settlement struct {
	delivery
	verdict verdict
}

var errNotTransactional = fault(preconditionFailed, "channel is not transactional; send tx.select first")

func (ch *channel) selectTransactions() error {
	if ch.confirming {
		return fault(preconditionFailed, "cannot switch from confirm to tx mode; open another channel")
	}
	if ch.transaction == nil {
		ch.shown(func() { ch.transaction = &transaction{} })
	}
	return ch.reply(txSelectOK, nil)
}

func (ch *channel) stagePublish(m *message.Message, schedule fsm.Schedule) error {
	tx := ch.transaction
	if tx.messages == nil {
		tx.messages = batches.Get().(*batch)
	}
	before := len(tx.messages.buf)
	schedule.DropIfUnroutable = true // A mandatory one is returned, and the rest are committed.
	tx.messages.add(m, schedule, origin{channel: ch, mandatory: ch.incoming.mandatory})
	if err := ch.hold(len(tx.messages.buf) - before); err != nil {
		return err
	}
	if len(tx.messages.buf) > maxTransactionBytes || len(tx.messages.origins) > fsm.MaxBatchMessages {
		return fault(preconditionFailed, "a transaction may publish %d messages and %d MiB; commit more often",
			fsm.MaxBatchMessages, maxTransactionBytes>>20)
	}
	return nil
}

// forgetTransaction returns what the transaction had, and starts the next.
func (ch *channel) forgetTransaction() (had transaction) {
	if ch.transaction != nil {
		if had, *ch.transaction = *ch.transaction, (transaction{}); had.messages != nil {
			ch.assembling -= len(had.messages.buf)
		}
	}
	return had
}

func (ch *channel) commit() error {
	if ch.transaction == nil {
		return errNotTransactional
	}
	tx := ch.forgetTransaction()
	if tx.messages != nil && tx.into != "" {
		return ch.commitMoved(tx)
	}
	if tx.messages == nil {
		tx.messages = batches.Get().(*batch)
	}
	b := tx.messages
	atomic := &fsm.Atomic{Publishings: b.publishings, Settles: settlesOf(tx.settlements)}
	if err := atomic.Check(); err != nil {
		return err
	}
	if err := ch.flush(); err != nil {
		return err
	}
	cmd := &fsm.Publish{Publishings: []fsm.Publishing{{Atomic: atomic}}}
	return ch.submitMessages(b, cmd, func(result fsm.Result) {
		for len(result.Refusals) > 0 && ch.dropOrphans(atomic, tx.settlements) {
			var err error
			result, err = ch.session.Do(ch.ctx, ch.caller, cmd)
			result.Err = err
		}
		if len(result.Refusals) > 0 {
			result.Err = result.Refusals[0].Err
		}
		if result.Err != nil {
			ch.fail(result.Err, txCommit)
			return
		}
		for _, i := range result.Unrouted {
			if b.origins[i].mandatory {
				ch.sendReturn(b.publishings[i].Message)
			}
		}
		ch.forgetSettled(tx.settlements)
		ch.sendMethod(txCommitOK, nil)
	})
}

// dropOrphans takes out of a refused commit the deliveries whose queues have gone, which RabbitMQ lets a client settle.
// It reports whether there were any.
func (ch *channel) dropOrphans(atomic *fsm.Atomic, settlements []settlement) bool {
	before := len(atomic.Settles)
	atomic.Settles, _ = node.Glance(ch.session, func(state *fsm.State) ([]fsm.Settle, error) {
		return settlesOf(slices.DeleteFunc(slices.Clone(settlements), func(s settlement) bool {
			kind, err := state.KindOfQueue(ch.caller, s.holder.queue)
			return err != nil || !kind.Predates(s.holder.id)
		})), nil
	})
	return len(atomic.Settles) < before && !ch.isClosed()
}

func settlesOf(settlements []settlement) (settles []fsm.Settle) {
	places := map[*holder]int{}
	for _, s := range settlements {
		if s.holder.id == 0 {
			continue
		}
		if _, listed := places[s.holder]; !listed {
			places[s.holder], settles = len(settles), append(settles, fsm.Settle{Consumer: s.holder.id})
		}
		s.verdict.addTo(&settles[places[s.holder]], s.own)
	}
	return settles
}

// forgetSettled follows a commit. Had that failed, closing the channel would have had to give these back.
func (ch *channel) forgetSettled(settlements []settlement) {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	for _, s := range settlements {
		s.holder.noteSettled()
	}
}

func (ch *channel) rollBack() error {
	if ch.transaction == nil {
		return errNotTransactional
	}
	tx := ch.forgetTransaction()
	ch.mu.Lock()
	ch.unacked.restore(tx.settlements)
	ch.mu.Unlock()
	return ch.reply(txRollbackOK, nil)
}
