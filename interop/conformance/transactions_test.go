package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestTxPublishesAppearOnlyOnCommit(t *testing.T) {
	c := Start(t)
	first, second := c.Queue(nil), c.Queue(nil)
	tx := c.Other().TxChannel()
	tx.Send(first, "a", "b")
	tx.Send(second, "c")
	c.ExpectEmpty(first, second)
	c.OK(tx.TxCommit())
	c.Drain(first, "a", "b")
	c.Drain(second, "c")
}

func TestTxRollbackAndCloseDiscardPublishes(t *testing.T) {
	c := Start(t)
	queue, tx := c.Queue(nil), c.TxChannel()
	tx.Send(queue, "rolled back")
	c.OK(tx.TxRollback())
	tx.Send(queue, "committed")
	c.OK(tx.TxCommit())
	tx.Send(queue, "abandoned")
	c.OK(tx.Close())
	c.Drain(queue, "committed")
	c.ExpectEmpty(queue)
}

func TestTxAcksCountOnlyOnceCommitted(t *testing.T) {
	c := Start(t)
	queue, tx := c.Queue(nil), c.TxChannel()
	c.Send(queue, "committed", "abandoned")
	c.OK(tx.Take(queue).Ack(false))
	c.OK(tx.TxCommit())
	c.OK(tx.Take(queue).Ack(false))
	c.OK(tx.Close())
	c.Drain(queue, "abandoned")
}

func TestTxRollbackLeavesMessageUnacknowledged(t *testing.T) {
	c := Start(t)
	queue, tx := c.Queue(nil), c.TxChannel()
	c.Send(queue, "a")
	got := tx.Take(queue)
	c.OK(got.Ack(false))
	c.OK(tx.TxRollback())
	c.ExpectEmpty(queue)
	c.OK(got.Reject(true))
	c.OK(tx.TxCommit())
	c.Drain(queue, "a")
}

func TestTxMethodsNeedTxModeWhichExcludesConfirms(t *testing.T) {
	c := Start(t)
	plain, tx := c.PlainChannel(), c.TxChannel()
	plain.Refused(406, plain.TxCommit())
	plain.Refused(406, plain.TxRollback())
	tx.Refused(406, tx.Confirm(false))
	c.Refused(406, c.Tx())
}
