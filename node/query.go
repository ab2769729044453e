package node

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// Barrier returns once this node has applied all that was confirmed, on any node, before the call.
func (s *Session) Barrier(ctx context.Context) error {
	_, err := s.Do(ctx, fsm.Caller{}, &fsm.Barrier{})
	return err
}

// Query lends look a state that has all that was confirmed, on any node, before the call.
func Query[T any](ctx context.Context, s *Session, look func(*fsm.State) (T, error)) (found T, err error) {
	if err := s.Barrier(ctx); err != nil {
		return found, err
	}
	return Glance(s, look)
}

// Glance lends look the state as this node has it now, which may lack what other nodes have just confirmed.
func Glance[T any](s *Session, look func(*fsm.State) (T, error)) (found T, err error) {
	s.node.machine.view(func(state *fsm.State) { found, err = look(state) })
	return found, err
}

// sharedBarrierGap bounds the entries that callers who have proved nothing can add to the log, however many they are.
const sharedBarrierGap = 5 * time.Millisecond

// sharedBarriers let all who wait for a barrier share one.
type sharedBarriers struct {
	turn  *semaphore.Weighted // Guards the last two.
	begun atomic.Uint64

	passed uint64
	ended  time.Time
}

// SharedQuery is Query for a caller who has not logged in.
func SharedQuery[T any](ctx context.Context, s *Session, look func(*fsm.State) (T, error)) (found T, err error) {
	return sharedQueryAfter(ctx, s, s.sharedBarriers.begun.Load(), look)
}

// Find is Glance, and if that fails, SharedQuery: what is missing may have been made a moment ago, through another node.
func Find[T any](ctx context.Context, s *Session, look func(*fsm.State) (T, error)) (T, error) {
	if found, err := Glance(s, look); err == nil {
		return found, nil
	}
	return SharedQuery(ctx, s, look)
}

func sharedQueryAfter[T any](ctx context.Context, s *Session, tooEarly uint64, look func(*fsm.State) (T, error)) (found T, err error) {
	b := &s.sharedBarriers
	if b.turn.Acquire(ctx, 1) != nil {
		return found, context.Cause(ctx)
	}
	defer b.turn.Release(1)
	if b.passed <= tooEarly {
		time.Sleep(sharedBarrierGap - time.Since(b.ended))
		number := b.begun.Add(1)
		err = s.Barrier(ctx)
		if b.ended = time.Now(); err != nil {
			return found, err
		}
		b.passed = number
	}
	return Glance(s, look)
}

// Trace says where a message would go, and stores nothing.
func (s *Session) Trace(ctx context.Context, caller fsm.Caller, m *message.Message) (fsm.Route, error) {
	if err := s.Barrier(ctx); err != nil {
		return fsm.Route{}, err
	}
	machine := s.node.machine
	machine.mu.Lock()
	trail, err := machine.state.Trace(caller, m)
	machine.mu.Unlock()
	if err != nil {
		return fsm.Route{}, err
	}
	return trail.Route(), nil
}
