package server_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/ferrymq/ferry/internal/must"
)

func TestAPeekWaitsForMemory(t *testing.T) {
	t.Parallel()
	plan, servers := startInProcess(t, 1)
	ctx := testContext(t)
	q := must.Get(dial(t, plan.URL()).DeclareQueue(ctx, "q"))(t)
	must.Succeed(t, q.Publish(ctx, make([]byte, 2<<20)))

	// A stalled holder of all the memory is evicted only if another waits for it.
	wanted, evict := context.WithCancel(ctx)
	defer evict()
	stalled := must.Get(servers[0].Node().Memory().Departing.Take(ctx, math.MaxInt, evict))(t)
	stalled.AwaitClient()
	context.AfterFunc(wanted, stalled.Release)
	var bytes int
	for m, err := range q.Peek(ctx) {
		must.Succeed(t, err)
		bytes += len(m.Body)
	}
	if waited := errors.Is(wanted.Err(), context.Canceled); !waited || bytes != 2<<20 {
		t.Errorf("the peek gave %d bytes, and that it waited for memory is %v", bytes, waited)
	}
}
