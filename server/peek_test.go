package server_test

import (
	"context"
	"errors"
	"math"
	"testing"

	"github.com/ferrymq/ferry/internal/testcluster"
	"github.com/ferrymq/ferry/server"
)

func TestAPeekWaitsForMemory(t *testing.T) {
	t.Parallel()
	ctx, plan := testContext(t), must(testcluster.New(1))(t)
	t.Cleanup(func() { check(t, plan.Close()) })
	s := must(server.Start(plan.Nodes[0]))(t)
	t.Cleanup(func() { check(t, s.Stop()) })
	<-s.Ready()
	q := must(dial(t, plan.URL()).DeclareQueue(ctx, "q"))(t)
	check(t, q.Publish(ctx, make([]byte, 2<<20)))

	// A stalled holder of all the memory is evicted only if another waits for it.
	wanted, evict := context.WithCancel(ctx)
	defer evict()
	stalled := must(s.Node().Memory().Departing.Take(ctx, math.MaxInt, evict))(t)
	stalled.AwaitClient()
	context.AfterFunc(wanted, stalled.Release)
	var bytes int
	for m, err := range q.Peek(ctx) {
		check(t, err)
		bytes += len(m.Body)
	}
	if waited := errors.Is(wanted.Err(), context.Canceled); !waited || bytes != 2<<20 {
		t.Errorf("the peek gave %d bytes, and that it waited for memory is %v", bytes, waited)
	}
}
