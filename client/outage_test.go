package client_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/ferrytest"
)

const moment = 50 * time.Millisecond

// stopAndNotice stops a cluster's only node, and waits until conn knows.
func stopAndNotice(t *testing.T, cluster *ferrytest.Cluster, conn *client.Conn) {
	t.Helper()
	cluster.Stop(0)
	eventually(t, "the outage is noticed", func() bool {
		return errors.Is(errOf(conn.Queues(lasting(t, moment))), client.ErrUnavailable)
	})
}

func TestCallsWaitOutAnOutageAndSayWhatTheyLeft(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	ctx, conn := bounded(t), dial(t, cluster.URL())
	q := declare(t, conn, "q")
	stopAndNotice(t, cluster, conn)

	// These share a batch, from whose middle the second is withdrawn.
	first := q.PublishAsync(ctx, []byte("first"))
	notSent(t, q.Publish(lasting(t, moment), []byte("withdrawn")), context.DeadlineExceeded, client.ErrUnavailable)
	refused := conn.Queue("missing").PublishAsync(ctx, nil)
	last := q.PublishAsync(ctx, []byte("last"))
	notSent(t, q.PublishBatch(lasting(t, moment), numbered(3)), context.DeadlineExceeded)
	fails(t, first.Wait(lasting(t, moment)), context.DeadlineExceeded, client.ErrOutcomeUnknown)
	fails(t, conn.Flush(lasting(t, moment)), context.DeadlineExceeded, client.ErrOutcomeUnknown)
	if err := errOf(q.Purge(lasting(t, moment))); !errors.Is(err, client.ErrUnavailable) || errors.Is(err, client.ErrOutcomeUnknown) {
		t.Fatalf("got %v; want ErrUnavailable and no doubt", err)
	}
	declared := make(chan error)
	go func() { declared <- errOf(conn.DeclareQueue(ctx, "later")) }()

	cluster.Restart(0)
	ok(t, receive(t, declared))
	ok(t, first.Wait(ctx))
	fails(t, refused.Wait(ctx), client.ErrUnroutable)
	ok(t, last.Wait(ctx))
	equal(t, contents(t, q), []string{"first", "last"})
}

func TestUnconfirmedPublishesAreBoundedAndCloseReportsThem(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	for name, c := range map[string]struct {
		size, fit int
		report    string
	}{"bytes": {1 << 20, 32, "32 of its messages"}, "count": {0, 100_000, "100000 of its messages"}} {
		conn, err := client.Dial(bounded(t), cluster.URL())
		ok(t, err)
		t.Run(name, func(t *testing.T) {
			t.Parallel() // The subtest waits here until the node has stopped.
			ctx, q, body := bounded(t), conn.Queue("q"), make([]byte, c.size)
			for range c.fit {
				ok(t, q.FireAndForget(ctx, body))
			}
			notSent(t, q.FireAndForget(lasting(t, moment), body), context.DeadlineExceeded)
			blocked := make(chan error)
			go func() { blocked <- q.FireAndForget(ctx, body) }()
			if err := conn.Close(); err == nil || !strings.Contains(err.Error(), c.report) {
				t.Fatalf("got %v; want it to report %s", err, c.report)
			}
			notSent(t, receive(t, blocked), client.ErrClosed)
		})
	}
	cluster.Stop(0)
}

func TestTemporaryTopologyComesBackUnlessItWasRemoved(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	ctx, conn := bounded(t), dial(t, cluster.URL())
	exchange := func(name string) client.Exchange {
		x, err := conn.DeclareExchange(ctx, name, client.Direct, client.AutoDelete())
		ok(t, err)
		return x
	}
	outer, inner, unbound, deleted := exchange("outer"), exchange("inner"), exchange("unbound"), exchange("deleted")
	private, shared := declare(t, conn, "", client.Exclusive()), declare(t, conn, "shared", client.AutoDelete())
	drained, dropped := declare(t, conn, "drained", client.AutoDelete()), declare(t, conn, "dropped", client.Exclusive())
	ok(t, inner.Bind(ctx, "outer", "k"))
	for _, q := range []client.Queue{private, shared, drained, dropped} {
		ok(t, q.Bind(ctx, "inner", "k"))
	}
	ok(t, private.Bind(ctx, unbound.Name(), "k"))
	ok(t, private.Unbind(ctx, unbound.Name(), "k"))
	ok(t, deleted.Delete(ctx))
	ok(t, errOf(dropped.Delete(ctx)))
	handler, messages := forward()
	ok(t, consume(t, drained, handler).drain())
	consumers := []consumer{consume(t, private, handler), consume(t, shared, handler)}

	topology := func() (names []string, exchanges []client.ExchangeInfo, bindings int) {
		queues, err := conn.Queues(ctx)
		ok(t, err)
		for _, q := range queues {
			names = append(names, q.Name)
		}
		exchanges, err = conn.Exchanges(ctx)
		ok(t, err)
		all, err := conn.Bindings(ctx)
		ok(t, err)
		return names, exchanges, len(all)
	}
	_, exchangesBefore, _ := topology()

	stopAndNotice(t, cluster, conn)
	confirmation := outer.PublishAsync(ctx, "k", []byte("after"))
	cluster.Restart(0)
	ok(t, confirmation.Wait(ctx))
	for _, c := range consumers {
		equal(t, string(receive(t, messages).Body), "after")
		defer func() { ok(t, c.drain()) }()
	}
	names, exchanges, bindings := topology()
	equal(t, names, []string{private.Name(), "shared"})
	equal(t, exchanges, exchangesBefore)
	equal(t, bindings, 3)
}

func TestResubscribeKeepsTheConcurrencyAndDropsOldTags(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	ctx, conn := bounded(t), dial(t, cluster.URL())
	q := declare(t, conn, "q")
	ok(t, q.PublishBatch(ctx, numbered(3)))
	var running atomic.Int32
	seen, proceed := make(chan client.Message, 10), make(chan error)
	c := consume(t, q, func(_ context.Context, msg *client.Message) error {
		if running.Add(1) > 1 {
			t.Error("two handlers run at once")
		}
		defer running.Add(-1)
		seen <- msg.Content()
		return <-proceed
	})
	receive(t, seen)
	stopAndNotice(t, cluster, conn)
	cluster.Restart(0)
	eventually(t, "it has subscribed again", func() bool { return info(t, q).Unacked == 3 })

	proceed <- client.Reject(nil) // Its tag now names another delivery.
	equal(t, receive(t, seen), client.Message{Body: []byte("0"), Key: "q", Redeliveries: 1})
	proceed <- errors.New("again")
	var bodies []string
	for range 3 {
		bodies = append(bodies, string(receive(t, seen).Body))
		proceed <- nil
	}
	slices.Sort(bodies)
	equal(t, bodies, []string{"0", "1", "2"})
	ok(t, c.drain())
	equal(t, info(t, q), client.QueueInfo{Name: "q"})
}

func TestDrainDuringAnOutageAdmitsThatAcksMayBeLost(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	conn := dial(t, cluster.URL())
	q := declare(t, conn, "q")
	handler, messages := forward()
	busy, idle := consume(t, q, handler), consume(t, declare(t, conn, "idle"), handler)
	ok(t, q.Publish(bounded(t), nil))
	receive(t, messages)
	stopAndNotice(t, cluster, conn)
	fails(t, busy.drain(), client.ErrOutcomeUnknown)
	ok(t, idle.drain())
}

func TestProducerWatchesAgainAfterAnOutage(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	conn := dial(t, cluster.URL())
	q := declare(t, conn, "q")
	produce(t, conn, answer(client.Commit))
	cluster.Restart(0)
	ok(t, errOf(q.Prepare(bounded(t), "billing", []byte("paid"), checkSoon)))
	equal(t, string(get(t, q).Body), "paid")
}

func TestClusterStatusNeedsNoMajority(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 3)
	cluster.Stop(0)
	cluster.Stop(1)
	status, err := client.ClusterStatus(bounded(t), cluster.URL())
	ok(t, err)
	equal(t, len(status.Nodes), 3)
}
