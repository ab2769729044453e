package client_test

import (
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/client"
)

// A relay carries one connection to a node, and can lose the node's answers while requests still arrive.
type relay struct {
	near, far net.Conn
	deaf      atomic.Bool
}

// dialThroughRelay connects by way of a relay. After that, the Conn has only the address that it learned.
func dialThroughRelay(t *testing.T, url string) (*client.Conn, *relay) {
	t.Helper()
	address, _, _ := strings.Cut(url[strings.Index(url, "@")+1:], "/")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ok(t, err)
	r := &relay{}
	r.far, err = net.Dial("tcp", address)
	ok(t, err)
	accepted := make(chan error, 1)
	go func() {
		var err error
		r.near, err = listener.Accept()
		if accepted <- err; err == nil {
			go func() { _, _ = io.Copy(r.far, r.near) }()
			_, _ = io.Copy(r, r.far)
		}
	}()
	conn := dial(t, strings.Replace(url, address, listener.Addr().String(), 1))
	ok(t, receive(t, accepted))
	ok(t, listener.Close())
	t.Cleanup(func() { ok(t, r.far.Close()) })
	return conn, r
}

func (r *relay) Write(answer []byte) (int, error) {
	if r.deaf.Load() {
		return len(answer), nil
	}
	return r.near.Write(answer)
}

func TestCallsWhoseAnswersWereLostTakeEffectOnce(t *testing.T) {
	_, url := freshVHost(t)
	ctx, observer := bounded(t), dial(t, url)
	conn, relay := dialThroughRelay(t, url)
	q, purged, private := declare(t, conn, "q"), declare(t, conn, "purged"), declare(t, conn, "", client.Exclusive())
	ok(t, purged.Publish(ctx, nil))
	ok(t, private.Publish(ctx, []byte("kept")))

	relay.deaf.Store(true)
	refused := conn.Queue("late").PublishAsync(ctx, nil)
	stored := q.PublishAsync(ctx, []byte("stored"))
	prepared, purge := make(chan error), make(chan error)
	go func() { prepared <- errOf(q.Prepare(ctx, "billing", nil)) }()
	go func() { purge <- errOf(purged.Purge(ctx)) }()
	eventually(t, "the calls have taken effect", func() bool {
		return info(t, observer.Queue("q")).Ready == 1 && info(t, observer.Queue("purged")).Ready == 0 && len(undecided(t, observer)) == 1
	})
	declare(t, observer, "late")
	ok(t, relay.near.Close()) // The node does not notice.

	ok(t, q.Publish(ctx, []byte("next")))
	ok(t, stored.Wait(ctx))
	fails(t, refused.Wait(ctx), client.ErrUnroutable) // As it was first answered.
	ok(t, receive(t, prepared))
	fails(t, receive(t, purge), client.ErrOutcomeUnknown)
	equal(t, contents(t, q), []string{"stored", "next"})
	equal(t, len(undecided(t, conn)), 1)
	equal(t, contents(t, private), []string{"kept"})
}
