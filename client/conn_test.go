package client_test

import (
	"context"
	"net"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/ferrymq/ferry/client"
)

// silentListener lets connections in and never speaks, as a frozen node does.
func silentListener(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ok(t, err)
	t.Cleanup(func() { ok(t, listener.Close()) })
	return listener.Addr().String()
}

func TestWrongLoginFailsWithoutEchoingThePassword(t *testing.T) {
	url := urlFor(brokerURL, "guest:hunter2", "")
	for _, err := range []error{errOf(client.Dial(bounded(t), url)), errOf(client.ClusterStatus(bounded(t), url))} {
		fails(t, err, client.ErrUnauthenticated)
		if strings.Contains(err.Error(), "hunter2") {
			t.Fatalf("the error shows the password: %v", err)
		}
	}
}

func TestDialGivesUpOnAnUnreachableClusterAndNamesIt(t *testing.T) {
	t.Parallel()
	a, b := silentListener(t), silentListener(t)
	url := "ferry://" + a + "," + b
	fails(t, errOf(client.Dial(lasting(t, 50*time.Millisecond), url)), context.DeadlineExceeded, client.ErrUnavailable)

	ctx := bounded(t)
	_, err := client.Dial(ctx, url)
	fails(t, err, client.ErrUnavailable)
	ok(t, ctx.Err())
	brief := lasting(t, 9*time.Second) // Less than Dial's own limit.
	fails(t, errOf(client.Dial(brief, url, client.GiveUpAfter(time.Millisecond))), client.ErrUnavailable)
	ok(t, brief.Err())
	if !strings.Contains(err.Error(), a) || !strings.Contains(err.Error(), b) {
		t.Fatalf("the error does not name both addresses: %v", err)
	}
}

func TestDialGivesUpEarlyOnlyIfEveryAddressRefuses(t *testing.T) {
	t.Parallel()
	silent := silentListener(t)
	socket, err := net.Dial("tcp", silent) // It keeps a port on which nothing listens.
	ok(t, err)
	defer func() { ok(t, socket.Close()) }()
	url, hasty := "ferry://"+socket.LocalAddr().String(), client.GiveUpIfRefused(time.Millisecond)

	ctx := lasting(t, 9*time.Second) // Less than Dial's own limit.
	fails(t, errOf(client.Dial(ctx, url, hasty)), client.ErrUnavailable)
	ok(t, ctx.Err())
	fails(t, errOf(client.Dial(lasting(t, moment), url)), context.DeadlineExceeded)
	fails(t, errOf(client.Dial(lasting(t, moment), url, client.GiveUpIfRefused(time.Hour))), context.DeadlineExceeded)
	fails(t, errOf(client.Dial(lasting(t, 1200*time.Millisecond), url+","+silent, hasty)), context.DeadlineExceeded) // A whole round.
}

func TestDialPassesOverSilentAddresses(t *testing.T) {
	t.Parallel()
	silent := silentListener(t) + "," + silentListener(t) + ","
	url := strings.Replace(urlFor(brokerURL, "guest:guest", ""), "@", "@"+silent, 1)
	for range 3 { // The order is random.
		ok(t, errOf(dial(t, url).Queues(bounded(t))))
	}
}

func TestConnOutlivesTheContextOfDial(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	conn, err := client.Dial(ctx, brokerURL)
	ok(t, err)
	cancel()
	ok(t, errOf(conn.Queues(bounded(t))))
	ok(t, conn.Close())
}

func TestCallsIgnoreMetadataMeantForOtherServices(t *testing.T) {
	ctx, _, q := setUp(t)
	ok(t, errOf(q.Info(metadata.AppendToOutgoingContext(ctx, "authorization", "Bearer other"))))
}

func TestVHostNamesNeedNotBeASCII(t *testing.T) {
	ctx := bounded(t)
	ok(t, dial(t, brokerURL).Admin().CreateVHost(ctx, "café/1+ %"))
	ok(t, errOf(dial(t, urlFor(brokerURL, "guest:guest", "caf%C3%A9%2F1+%20%25")).DeclareQueue(ctx, "q")))
}

func TestCloseFlushesAndEndsEverything(t *testing.T) {
	_, url := freshVHost(t)
	ctx, conn, other := bounded(t), dial(t, url), dial(t, url)
	q, private := declare(t, conn, "q"), declare(t, conn, "private", client.Exclusive())
	handler, _ := forward()
	running := consume(t, private, handler)
	for _, body := range numbered(1000) {
		ok(t, q.FireAndForget(ctx, body))
	}
	ok(t, conn.Close())

	equal(t, info(t, other.Queue("q")).Ready, 1000)
	fails(t, running.wait(), client.ErrClosed)
	notSent(t, q.Publish(ctx, nil), client.ErrClosed)
	fails(t, errOf(q.Info(ctx)), client.ErrClosed)
	fails(t, errOf(conn.Producer(ctx, "g", answer(client.Unknown))), client.ErrClosed)
	eventually(t, "the exclusive queue is gone", func() bool {
		queues, err := other.Queues(ctx)
		return err == nil && len(queues) == 1
	})
}
