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

func TestTxReturnsMandatoryMessagesOnCommit(t *testing.T) {
	c := Start(t)
	queue, tx := c.Queue(nil), c.TxChannel()
	c.OK(tx.Publish("", c.Name(), true, false, Text("rolled back")))
	c.OK(tx.TxRollback())
	c.OK(tx.Publish("", c.Name(), false, false, Text("dropped")))
	c.OK(tx.Publish("", queue, true, false, Text("kept")))
	c.OK(tx.Publish("", c.Name(), true, false, Text("returned")))
	tx.ExpectOpen()
	c.Equal("returns before the commit", len(tx.Returns), 0)
	c.OK(tx.TxCommit())
	c.Equal("returns by commit-ok", len(tx.Returns), 1)
	c.Equal("returned", string((<-tx.Returns).Body), "returned")
	c.Drain(queue, "kept")
}

func TestTxRejectsCountOnlyOnceCommitted(t *testing.T) {
	c := Start(t)
	queue, dead := c.DeadLetterPair(nil)
	c.Send(queue, "a", "b")
	tx := c.TxChannel()
	a, b := tx.Take(queue), tx.Take(queue)
	c.OK(b.Nack(true, false))
	c.OK(tx.TxRollback())
	c.OK(a.Reject(true))
	c.OK(b.Reject(false))
	c.ExpectEmpty(queue, dead)
	c.OK(tx.TxCommit())
	c.Drain(queue, "a")
	c.Drain(dead, "b")
}

func TestTxPublishToAMissingExchangeClosesTheChannelAtOnce(t *testing.T) {
	c := Start(t)
	queue, tx := c.Queue(nil), c.TxChannel()
	tx.Send(queue, "a")
	tx.Refused(404, tx.Publish(c.Name(), "", false, false, Text("b")))
	c.Drain(queue)
}

func TestTxCommitToAFullQueueClosesTheChannel(t *testing.T) {
	c := Start(t)
	queue, tx := c.Queue(Table{"x-max-length": 1, "x-overflow": "reject-publish"}), c.TxChannel()
	c.Send(queue, "a")
	tx.Send(queue, "b")
	tx.Refused(406, tx.TxCommit())
	c.Drain(queue, "a")
}

func TestTxDoubleAckIsRefusedBeforeTheCommit(t *testing.T) {
	c := Start(t)
	queue, tx := c.Queue(nil), c.TxChannel()
	c.Send(queue, "a")
	c.OK(tx.Take(queue).Ack(false))
	tx.Refused(406, tx.Ack(1, false))
	c.Drain(queue, "a")
}

func TestTxRecoverLeavesWhatIsAlreadyAcknowledged(t *testing.T) {
	c := Start(t)
	queue, tx := c.Queue(nil), c.TxChannel()
	c.Send(queue, "a", "b")
	c.OK(tx.Take(queue).Ack(false))
	tx.Take(queue)
	c.OK(tx.Recover(true)) //nolint:staticcheck // Spring still sends it.
	c.Drain(queue, "b")
	c.OK(tx.TxCommit())
	c.OK(tx.TxCommit())
	tx.Reopen()
	c.Drain(queue)
}
