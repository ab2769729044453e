package node

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/fsm"
)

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

func sharedQueryAfter[T any](ctx context.Context, s *Session, tooEarly uint64, look func(*fsm.State) (T, error)) (found T, err error) {
	b := &s.sharedBarriers
	if b.turn.Acquire(ctx, 1) != nil {
		return found, context.Cause(ctx)
	}
	defer b.turn.Release(1)
	if b.passed <= tooEarly {
		time.Sleep(sharedBarrierGap - time.Since(b.ended))
		number := b.begun.Add(1)
		_, err = s.Do(ctx, fsm.Caller{}, &fsm.Barrier{})
		if b.ended = time.Now(); err != nil {
			return found, err
		}
		b.passed = number
	}
	return Glance(s, look)
}
