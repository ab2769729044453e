package grpc

import (
	"context"
	"net/netip"
	"sync"

	"golang.org/x/sync/semaphore"
)

// turnstileWidth is how many of one connection's unary publishes may be between the socket and the node's budget.
// The rest stay unread, so a crowd of large calls costs a stream window each rather than several copies of its body.
const turnstileWidth = 4

// turnstiles has one for each connection with such a call, so that a stalled client holds back only itself.
type turnstiles struct {
	mu       sync.Mutex
	byClient map[netip.AddrPort]*turnstile
}

type turnstile struct {
	room  *semaphore.Weighted
	calls int
}

// enter waits for room. Leave may be called more than once.
func (all *turnstiles) enter(ctx context.Context, client netip.AddrPort) (leave func(), err error) {
	t := all.count(client, 1)
	if err := t.room.Acquire(ctx, 1); err != nil {
		all.count(client, -1)
		return nil, err
	}
	return sync.OnceFunc(func() {
		t.room.Release(1)
		all.count(client, -1)
	}), nil
}

func (all *turnstiles) count(client netip.AddrPort, calls int) *turnstile {
	all.mu.Lock()
	defer all.mu.Unlock()
	t := all.byClient[client]
	if t == nil {
		t = &turnstile{room: semaphore.NewWeighted(turnstileWidth)}
		all.byClient[client] = t
	}
	if t.calls += calls; t.calls == 0 {
		delete(all.byClient, client)
	}
	return t
}

type leaveKey struct{}

// leaveTurnstile lets the connection's next call be read, once this one's messages count against the node's budget.
func leaveTurnstile(ctx context.Context) {
	if leave, entered := ctx.Value(leaveKey{}).(func()); entered {
		leave()
	}
}
