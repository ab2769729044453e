package node

import (
	"context"
	"errors"
	"sync"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
)

// ErrStopped is what Receive returns, once, after the last delivery to a consumer that asked to stop.
var ErrStopped = errors.New("the consumer has stopped")

// ErrExtendSoon is what Receive returns, once, when a consumer is halfway to its queue's timeout.
var ErrExtendSoon = errors.New("the consumer has to settle or extend soon")

// A Mailbox holds what the state machine has sent to one consumer or watcher, until its front door takes it.
// It holds references, so a stalled client costs little and holds back only itself.
type Mailbox[T any] struct {
	ID     fsm.ConsumerID
	Flavor fsm.Flavor // Of a consumer's queue.

	session *Session
	unhook  fsm.Command // Ends the consumer or watcher.
	wake    wake.Signal

	mu       sync.Mutex
	items    []T
	stopped  bool
	reminded bool
	ended    error
	timedOut func(error)
}

// put drops the item if limit items are waiting already.
func (m *Mailbox[T]) put(item T, limit int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.items) < limit {
		m.items = append(m.items, item)
	}
	if len(m.items) == 1 {
		m.wake.Raise()
	}
}

func (m *Mailbox[T]) remind() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.reminded = true
	m.wake.Raise()
}

// TakeReminder reports, once, what Receive would with ErrExtendSoon. It is for a front door that is still sending earlier items.
func (m *Mailbox[T]) TakeReminder() (reminded bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	reminded, m.reminded = m.reminded, false
	return reminded
}

func (m *Mailbox[T]) stop(ended error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.stopped, m.ended = true, ended
	m.wake.Raise()
	m.reportTimeout()
}

// OnTimeout has f called, in a goroutine of its own, if the consumer passes its queue's timeout.
// It is for a consumer that holds messages while nothing calls Receive.
func (m *Mailbox[T]) OnTimeout(f func(error)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.timedOut = f
	m.reportTimeout()
}

func (m *Mailbox[T]) reportTimeout() {
	if m.timedOut != nil && fsm.CodeOf(m.ended) == fsm.TimedOut {
		go m.timedOut(m.ended)
	}
}

// Receive waits for items, or for the reason why there will be no more. Pass the last result back in, for reuse.
func (m *Mailbox[T]) Receive(ctx context.Context, spent []T) ([]T, error) {
	for {
		if items, err := m.take(spent); err != nil || len(items) > 0 {
			return items, err
		}
		select {
		case <-m.wake:
		case <-m.session.Done():
			return nil, fsm.ErrSessionEnded
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (m *Mailbox[T]) take(spent []T) (items []T, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.ended != nil:
		return nil, m.ended
	case m.reminded:
		m.reminded, err = false, ErrExtendSoon
	case len(m.items) > 0:
		items, m.items = m.items, spent[:0]
	case m.stopped:
		m.stopped, err = false, ErrStopped
	}
	return items, err
}

// Err returns why the consumer or watcher has ended, or nil while it lasts.
func (m *Mailbox[T]) Err() error {
	if m.session.serving.Err() != nil {
		return fsm.ErrSessionEnded
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.ended
}

// Close ends the consumer or watcher, after all that the session has submitted so far. It waits until that is applied.
func (m *Mailbox[T]) Close() error {
	_, err := m.session.Do(context.Background(), fsm.Caller{}, m.unhook)
	return err
}
