package node

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/fsm"
)

// catchUpGap bounds the entries that callers who have proved nothing can add to the log, however many they are.
const catchUpGap = 5 * time.Millisecond

// catchUps are barriers that all who wait for one share.
type catchUps struct {
	turn  *semaphore.Weighted // Guards the last two.
	begun atomic.Uint64

	passed uint64
	ended  time.Time
}

// SharedQuery is Query for a caller who has not logged in.
func SharedQuery[T any](ctx context.Context, s *Session, look func(*fsm.State) (T, error)) (found T, err error) {
	return sharedQueryAfter(ctx, s, s.catchUps.begun.Load(), look)
}

func sharedQueryAfter[T any](ctx context.Context, s *Session, tooEarly uint64, look func(*fsm.State) (T, error)) (found T, err error) {
	c := &s.catchUps
	if c.turn.Acquire(ctx, 1) != nil {
		return found, context.Cause(ctx)
	}
	defer c.turn.Release(1)
	if c.passed <= tooEarly {
		time.Sleep(catchUpGap - time.Since(c.ended))
		number := c.begun.Add(1)
		_, err = s.Do(ctx, fsm.Caller{}, &fsm.Barrier{})
		if c.ended = time.Now(); err != nil {
			return found, err
		}
		c.passed = number
	}
	return Glance(s, look)
}
