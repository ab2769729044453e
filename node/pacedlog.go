package node

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/node/logstore"
)

// maxUnappliedBytes is how much of the log may wait in memory for the state machine, in a node with ample memory.
const maxUnappliedBytes = 32 << 20

// A pacedLog keeps one Raft instance from reading far ahead of the state machine. Raft would queue 128 groups of entries,
// whatever their size, when a node starts, catches up or applies slowly.
type pacedLog struct {
	*logstore.Store
	applied *atomic.Uint64
	stopped <-chan struct{}
	borrow  func(r *raft.Raft, index uint64, entry *raft.Log)
	limit   int64
	group   int                       // How many entries Raft hands over at once.
	raft    atomic.Pointer[raft.Raft] // Nil while Raft scans the log at its start.

	mu    sync.Mutex
	read  []readEntry // The committed commands that have been read and not applied, in order.
	bytes int64
}

type readEntry struct {
	index uint64
	bytes int64
}

// StoreLogs implements raft.LogStore.
func (l *pacedLog) StoreLogs(entries []*raft.Log) error {
	return StoreForRaft(l.raft.Load(), l.Store, entries)
}

// GetLog implements raft.LogStore.
func (l *pacedLog) GetLog(index uint64, entry *raft.Log) error {
	r := l.raft.Load()
	if r == nil || index <= l.applied.Load() || index > r.CommitIndex() {
		return l.Store.GetLog(index, entry)
	}
	for l.isFarAhead(index) && r.State() != raft.Shutdown {
		select {
		case <-l.stopped:
			return l.getCommitted(r, index, entry)
		case <-time.After(time.Millisecond):
		}
	}
	err := l.getCommitted(r, index, entry)
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil && entry.Type == raft.LogCommand && l.isNew(index) {
		l.read, l.bytes = append(l.read, readEntry{index, int64(len(entry.Data))}), l.bytes+int64(len(entry.Data))
	}
	return err
}

// getCommitted does not fail for an entry that Raft has yet to apply.
func (l *pacedLog) getCommitted(r *raft.Raft, index uint64, entry *raft.Log) error {
	err := l.Store.GetLog(index, entry)
	if err == nil || index <= max(r.AppliedIndex(), l.applied.Load()) {
		return err
	}
	l.borrow(r, index, entry)
	return nil
}

func (l *pacedLog) isNew(index uint64) bool {
	return len(l.read) == 0 || index > l.read[len(l.read)-1].index
}

// isFarAhead lets Raft fill a group, since it hands over none of one before that.
func (l *pacedLog) isFarAhead(index uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.read) > 0 && l.read[0].index <= l.applied.Load() {
		l.read, l.bytes = l.read[1:], l.bytes-l.read[0].bytes
	}
	return l.isNew(index) && l.bytes > l.limit && len(l.read) >= l.group
}
