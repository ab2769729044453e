package logstore

import (
	"context"

	"github.com/hashicorp/raft"
)

// An earlyEntry can be read by GetLog while it is being written.
type earlyEntry struct {
	*raft.Log
	done chan struct{}
	err  error // Set before done is closed.
}

// StoreAhead is StoreLog for a leader. It returns as soon as GetLog can read the entry, so that the followers' disks work
// while this one does. Nothing may count on this node's copy until AwaitDurable has returned.
func (s *Store) StoreAhead(entry *raft.Log) error {
	entries := []*raft.Log{entry}
	s.writeMu.Lock()
	if err := s.checkNext(entries); err != nil {
		s.writeMu.Unlock()
		return err
	}
	early := &earlyEntry{Log: entry, done: make(chan struct{})}
	s.early.Store(early)
	go func() {
		defer s.writeMu.Unlock()
		if early.err = s.store(entries); early.err == nil {
			s.early.Store(nil)
		}
		close(early.done)
	}()
	return nil
}

// AwaitDurable returns once the entries that the log has, up to index, are durable.
func (s *Store) AwaitDurable(ctx context.Context, index uint64) error {
	early := s.early.Load()
	if early == nil || early.Index > index {
		return nil
	}
	select {
	case <-early.done:
		return early.err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
