package client_test

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

var checkSoon = client.CheckAfter(20 * time.Millisecond)

func answer(decision client.Decision) client.CheckFunc {
	return func(context.Context, client.Check) (client.Decision, error) { return decision, nil }
}

func returning(err error) func(context.Context, client.TxID) error {
	return func(context.Context, client.TxID) error { return err }
}

func produce(t *testing.T, conn *client.Conn, check client.CheckFunc) *client.Producer {
	t.Helper()
	producer, err := conn.Producer(bounded(t), "billing", check)
	ok(t, err)
	t.Cleanup(func() { ok(t, producer.Close()) })
	return producer
}

func undecided(t *testing.T, conn *client.Conn) []client.Transaction {
	t.Helper()
	transactions, err := conn.Transactions(bounded(t))
	ok(t, err)
	return transactions
}

func TestPrepareThenDecide(t *testing.T) {
	ctx, conn, q := setUp(t)
	paid, err := q.Prepare(ctx, "billing", []byte("paid"), client.TransactionID("a"), client.ID("m"))
	ok(t, err)
	fails(t, errOf(q.Prepare(ctx, "billing", []byte("other"), client.TransactionID("a"))), client.ErrConflict)
	listed := undecided(t, conn)
	equal(t, listed, []client.Transaction{{ID: "a", Group: "billing", Messages: 1, Key: "q", PreparedAt: listed[0].PreparedAt}})
	declined, err := conn.Exchange("").Prepare(ctx, "billing", "q", []byte("declined"))
	ok(t, err)
	equal(t, info(t, q).Ready, 0)

	for range 2 {
		ok(t, conn.Commit(ctx, paid))
		ok(t, conn.Rollback(ctx, declined))
	}
	fails(t, conn.Rollback(ctx, paid), client.ErrConflict)
	fails(t, conn.Commit(ctx, declined), client.ErrConflict)
	fails(t, conn.Commit(ctx, "missing"), client.ErrNotFound)
	equal(t, get(t, q).Content(), client.Message{Body: []byte("paid"), Key: "q", ID: "m"})
	equal(t, info(t, q).Ready, 0)
}

func TestProducerFollowsTheLocalTransaction(t *testing.T) {
	ctx, conn, q := setUp(t)
	producer := produce(t, conn, answer(client.Unknown))
	declined := errors.New("declined")
	ok(t, producer.Publish(ctx, conn.Exchange("").Key("q"), []byte("paid"), returning(nil)))
	fails(t, producer.Publish(ctx, q, []byte("declined"), returning(declined)), declined)
	fails(t, producer.Publish(ctx, conn.Queue("missing"), nil, func(context.Context, client.TxID) error {
		t.Error("the local transaction ran without a half-message")
		return nil
	}), client.ErrUnroutable)

	ending, cancel := context.WithCancel(ctx)
	defer cancel()
	ok(t, producer.Publish(ending, q, []byte("just in time"), func(context.Context, client.TxID) error {
		cancel()
		return nil
	}))
	equal(t, contents(t, q), []string{"paid", "just in time"})
	equal(t, len(undecided(t, conn)), 0)

	ok(t, producer.Close())
	notSent(t, producer.Publish(ctx, q, nil, returning(nil)), client.ErrClosed)
}

func TestUnknownLocalOutcomeIsLeftToTheCheckBack(t *testing.T) {
	ctx, conn, q := setUp(t)
	producer := produce(t, conn, answer(client.Commit))
	for _, doubt := range []error{fmt.Errorf("lost the database: %w", client.ErrOutcomeUnknown), context.DeadlineExceeded} {
		fails(t, producer.Publish(ctx, q, []byte("paid"), returning(doubt), checkSoon), doubt)
		equal(t, string(get(t, q).Body), "paid")
	}
}

func TestCommitErrorSaysThatTheLocalTransactionSucceeded(t *testing.T) {
	ctx, conn, q := setUp(t)
	err := produce(t, conn, answer(client.Unknown)).Publish(ctx, q, nil, conn.Rollback, client.TransactionID("a"))
	fails(t, err, client.ErrConflict)
	if commitErr, is := errors.AsType[*client.CommitError](err); !is || commitErr.ID != "a" {
		t.Fatalf("got %v; want a CommitError for a", err)
	}
}

func TestCheckBackAfterTheProducerVanishes(t *testing.T) {
	_, url := freshVHost(t)
	vanishing, conn := dial(t, url), dial(t, url)
	q := declare(t, vanishing, "q")
	for _, body := range []string{"paid", "declined"} {
		ok(t, errOf(q.Prepare(bounded(t), "billing", []byte(body), checkSoon)))
	}
	ok(t, vanishing.Close())

	produce(t, conn, func(_ context.Context, check client.Check) (client.Decision, error) {
		switch {
		case check.Checks == 0:
			return client.Rollback, errors.New("the database is down")
		case string(check.Message.Body) == "paid":
			return client.Commit, nil
		}
		return client.Rollback, nil
	})
	eventually(t, "both are decided", func() bool { return len(undecided(t, conn)) == 0 })
	equal(t, contents(t, conn.Queue("q")), []string{"paid"})
}

func TestRunningTransactionIsPostponedByEveryProducerOfTheProcess(t *testing.T) {
	_, url := freshVHost(t)
	conn := dial(t, url)
	q := declare(t, conn, "q")
	var asked atomic.Int32
	hasty := func(context.Context, client.Check) (client.Decision, error) {
		asked.Add(1)
		return client.Rollback, nil
	}
	produce(t, dial(t, url), hasty)
	ok(t, produce(t, conn, hasty).Publish(bounded(t), q, []byte("slow"), func(context.Context, client.TxID) error {
		eventually(t, "it is checked three times, or decided", func() bool {
			listed := undecided(t, conn)
			return len(listed) == 0 || listed[0].Checks >= 3
		})
		return nil
	}, checkSoon))
	equal(t, contents(t, q), []string{"slow"})
	equal(t, asked.Load(), 0)
}
