package client

import (
	"context"
	"maps"
	"slices"
	"sync"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// temporaries is what a Conn declared that can vanish with its connection, and so is declared again on each new link.
type temporaries struct {
	// changing is shared by calls that change the topology until they are noted, so that restore misses none.
	changing sync.RWMutex

	mu        sync.Mutex // Taken after changing. The add and remove methods expect it to be held.
	queues    map[string]*api.DeclareQueueRequest
	exchanges map[string]*api.DeclareExchangeRequest
	bindings  map[string]*api.Binding // By bindingKey.
	bound     map[string]int          // How many of the bindings lead from each exchange.
	consumers map[string]int          // How many of the Conn's consumers each queue has.
}

func newTemporaries() *temporaries {
	return &temporaries{
		queues:    map[string]*api.DeclareQueueRequest{},
		exchanges: map[string]*api.DeclareExchangeRequest{},
		bindings:  map[string]*api.Binding{},
		bound:     map[string]int{},
		consumers: map[string]int{},
	}
}

// noted makes a method call note, with the temporaries locked, when it succeeds.
func noted[Request proto.Message, Response any](c *Conn, method rpc[Request, Response], note func(Response)) rpc[Request, Response] {
	t := c.temporary
	return func(l *link, ctx context.Context, request Request, opts ...grpc.CallOption) (Response, error) {
		t.changing.RLock()
		defer t.changing.RUnlock()
		if l.ctx.Err() != nil {
			var none Response
			return none, l.ctx.Err()
		}
		response, err := method(l, ctx, request, opts...)
		if err == nil {
			t.mu.Lock()
			defer t.mu.Unlock()
			note(response)
		}
		return response, err
	}
}

func (t *temporaries) addQueue(q *api.Queue, declared *api.Settings) {
	t.queues[q.GetName()] = &api.DeclareQueueRequest{
		Name: q.GetName(), Exclusive: q.GetExclusive(), AutoDelete: q.GetAutoDelete(), Settings: declared,
	}
}

func (t *temporaries) removeQueue(name string) {
	delete(t.queues, name)
	for key, b := range t.bindings {
		if b.GetQueue() == name && b.GetToExchange() == "" {
			t.removeBinding(key)
		}
	}
}

func (t *temporaries) removeExchange(name string) {
	delete(t.exchanges, name)
	for key, b := range t.bindings {
		if b.GetExchange() == name || b.GetToExchange() == name && b.GetQueue() == "" {
			t.removeBinding(key)
		}
	}
}

// addBinding keeps a binding if either end of it is temporary.
func (t *temporaries) addBinding(b *api.Binding) {
	key := bindingKey(b)
	temporary := t.queues[b.GetQueue()] != nil || t.exchanges[b.GetExchange()] != nil || t.exchanges[b.GetToExchange()] != nil
	if temporary && t.bindings[key] == nil {
		t.bindings[key] = b
		t.bound[b.GetExchange()]++
	}
}

// removeBinding also forgets an auto-delete exchange that loses the last binding which this Conn gave it.
func (t *temporaries) removeBinding(key string) {
	b, ok := t.bindings[key]
	if !ok {
		return
	}
	delete(t.bindings, key)
	if source := b.GetExchange(); countDown(t.bound, source) && t.exchanges[source] != nil {
		t.removeExchange(source)
	}
}

func (t *temporaries) consumerStarted(queue string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.consumers[queue]++
}

// consumerEnded forgets a queue that was deleted, or that will be for want of consumers.
func (t *temporaries) consumerEnded(queue string, deleted bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if last := countDown(t.consumers, queue); deleted || last && t.queues[queue].GetAutoDelete() {
		t.removeQueue(queue)
	}
}

// restore declares everything on a new link. It skips what is refused, such as a queue whose name
// another connection has taken: those who use it get the error, and the rest of the Conn works on.
func (t *temporaries) restore(l *link, who login) error {
	t.changing.Lock()
	t.mu.Lock()
	exchanges := slices.Collect(maps.Values(t.exchanges))
	queues := slices.Collect(maps.Values(t.queues))
	bindings := lists.Map(slices.Collect(maps.Values(t.bindings)), func(b *api.Binding) *api.BindRequest {
		return &api.BindRequest{Binding: b}
	})
	t.mu.Unlock()
	t.changing.Unlock()

	ctx, cancel := l.callContext(l.ctx, who)
	defer cancel()
	repeat(ctx, l, (*link).DeclareExchange, exchanges)
	repeat(ctx, l, (*link).DeclareQueue, queues)
	repeat(ctx, l, (*link).Bind, bindings)
	if l.ctx.Err() != nil {
		return failf(ErrUnavailable, "%v", context.Cause(l.ctx))
	}
	return nil
}

// repeat makes calls a number at a time, so that they share their writes to disk. It gives the link up if the node fails.
func repeat[Request proto.Message, Response any](ctx context.Context, l *link, method rpc[Request, Response], requests []Request) {
	const atOnce = 64
	for some := range slices.Chunk(requests, atOnce) {
		var calls sync.WaitGroup
		for _, request := range some {
			calls.Go(func() {
				if _, err := method(l, ctx, request); err != nil {
					l.lostTo(errorFromRPC(err))
				}
			})
		}
		calls.Wait()
	}
}

func bindingKey(b *api.Binding) string {
	encoded, _ := proto.MarshalOptions{Deterministic: true}.Marshal(b) // It has just been sent, so it can be encoded.
	return string(encoded)
}

// countDown lowers a count, and reports whether that was the last.
func countDown[Key comparable](counts map[Key]int, key Key) bool {
	if counts[key]--; counts[key] > 0 {
		return false
	}
	delete(counts, key)
	return true
}
