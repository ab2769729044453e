// Package room shares a fixed amount of memory among clients, and takes it back from those that have stalled.
package room

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// Patience halves with each eviction in a run, down to this part of it, since a whole line of stalled clients may be behind the first.
	leastPatienceDivisor = 8
	sweepTick            = 125 * time.Millisecond
)

// A Room has some bytes to lend. One that asks for more than there are gets them all.
type Room struct {
	size     int64
	patience time.Duration
	free     *semaphore.Weighted
	used     atomic.Int64

	mu       sync.Mutex
	watched  map[*Lease]time.Time // When each that depends on its client last moved.
	waiting  int
	sweeping bool
}

// New returns an empty room. Patience is how long a client may keep what others wait for, without making any progress.
func New(bytes int64, patience time.Duration) *Room {
	return &Room{size: bytes, patience: patience, free: semaphore.NewWeighted(bytes), watched: map[*Lease]time.Time{}}
}

// IsHalfFull reports whether half of the room is lent.
func (r *Room) IsHalfFull() bool { return r.used.Load() >= r.size/2 }

// A Lease is some of a room. A nil one is none, and can be used like any other.
type Lease struct {
	room  *Room
	bytes atomic.Int64
	evict func()
}

func (r *Room) lend(bytes int64, evict func()) *Lease {
	l := &Lease{room: r, evict: evict}
	l.bytes.Store(bytes)
	r.used.Add(bytes)
	return l
}

// Try returns nil unless the bytes are free now. Nobody is evicted from such a lease.
func (r *Room) Try(bytes int) *Lease {
	if int64(bytes) > r.size || !r.free.TryAcquire(int64(bytes)) {
		return nil
	}
	return r.lend(int64(bytes), nil)
}

// Take waits its turn for some bytes. If the lease stalls while others wait, evict is called and must free the memory soon.
func (r *Room) Take(ctx context.Context, bytes int, evict func()) (*Lease, error) {
	wanted := min(int64(bytes), r.size)
	if !r.free.TryAcquire(wanted) {
		r.countWaiting(1)
		defer r.countWaiting(-1)
		if r.free.Acquire(ctx, wanted) != nil {
			return nil, context.Cause(ctx)
		}
	}
	return r.lend(wanted, evict), nil
}

func (r *Room) countWaiting(more int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.waiting += more; r.waiting > 0 && !r.sweeping {
		r.sweeping = true
		go r.sweep()
	}
}

// sweep evicts stalled clients for as long as anybody waits.
func (r *Room) sweep() {
	var lastEviction, awake time.Time
	patience, minPatience := r.patience, r.patience/leastPatienceDivisor
	for limit := patience; ; {
		before := time.Now()
		if time.Sleep(sweepTick); time.Since(before) > sweepTick+minPatience {
			awake = time.Now() // The node itself has stalled, which is no client's fault.
		}
		if time.Since(lastEviction) > patience {
			limit = patience
		}
		stalled, needed := r.takeStalled(time.Now().Add(-limit), awake)
		if !needed {
			return
		}
		for _, l := range stalled {
			l.evict()
			l.Release()
		}
		if len(stalled) > 0 {
			lastEviction, limit = time.Now(), max(limit/2, minPatience)
		}
	}
}

func (r *Room) takeStalled(since, awake time.Time) (stalled []*Lease, needed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.sweeping = r.waiting > 0; !r.sweeping || awake.After(since) {
		return nil, r.sweeping
	}
	for l, moved := range r.watched {
		if moved.Before(since) {
			stalled = append(stalled, l)
			delete(r.watched, l)
		}
	}
	return stalled, true
}

// AwaitClient says that from now on the lease waits for its client. Call it again whenever that makes progress.
func (l *Lease) AwaitClient() {
	if l == nil || l.evict == nil {
		return
	}
	l.room.mu.Lock()
	defer l.room.mu.Unlock()
	if l.bytes.Load() > 0 {
		l.room.watched[l] = time.Now()
	}
}

// AwaitNode says that any delay from now on is not the client's.
func (l *Lease) AwaitNode() {
	if l == nil || l.evict == nil {
		return
	}
	l.room.mu.Lock()
	defer l.room.mu.Unlock()
	delete(l.room.watched, l)
}

// Release gives the bytes back. It may be called more than once.
func (l *Lease) Release() {
	if l == nil {
		return
	}
	if bytes := l.bytes.Swap(0); bytes > 0 {
		l.AwaitNode()
		l.room.used.Add(-bytes)
		l.room.free.Release(bytes)
	}
}
