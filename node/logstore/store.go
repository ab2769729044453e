// Package logstore keeps the Raft log in segment files, and serves message bodies from it.
//
// docs/storage.md describes the files, and how they are recovered, collected and installed.
package logstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/node/disk"
)

// DefaultSegmentBytes is the size of a segment unless told otherwise.
const DefaultSegmentBytes = 64 << 20

const (
	maxEntryBytes = 1 << 30          // Far above any real entry. It keeps offsets within 32 bits.
	maxWriteTime  = 10 * time.Second // A leader with a hung disk would otherwise keep its lease for ever.
	maxOpenFiles  = 64
	maxSpares     = 4
	chunkBytes    = 1 << 20
)

var (
	// ErrGone reports that the log does not hold the bytes at a reference, since they were collected.
	ErrGone = errors.New("the message is no longer stored")
	// ErrClosed reports a call after Close.
	ErrClosed = errors.New("the message log is closed")
)

// A Position names an entry of the log.
type Position struct{ Index, Term uint64 }

// Options configure a Store.
type Options struct {
	// FS is the file system. Nil means the real one.
	FS disk.FS
	// SegmentBytes is the size of a segment, DefaultSegmentBytes if zero. Half as much is cached in memory.
	SegmentBytes int64
	// MaxCacheBytes, unless it is zero, bounds that cache.
	MaxCacheBytes int64
	// Snapshot is the newest durable snapshot, or zero.
	Snapshot Position
	// DropAboveSnapshot deletes the entries after the snapshot, for a log that Open has found damaged there.
	// Raft may have acknowledged them.
	DropAboveSnapshot bool
	// OnFailure is called once, on a goroutine of its own, when a write or sync fails or hangs. Writes then fail for good.
	OnFailure func(error)
	// OnAppend, unless it is nil, hears how long each append took to write and sync.
	OnAppend func(time.Duration)
}

// A Store is a Raft log that also serves parts of its entries. It is safe for concurrent use.
type Store struct {
	fs           disk.FS
	root         string
	segmentBytes int64
	onAppend     func(time.Duration)
	onFailure    func(error)
	stored       wake.Signal
	damageFound  wake.Signal
	written      atomic.Int64
	fileNumber   atomic.Uint64 // The highest that a file has been given.
	failure      atomic.Pointer[error]
	early        atomic.Pointer[earlyEntry] // The one after last, from StoreAhead until it is durable.
	readFromDisk atomic.Bool                // Something has been, since the tail was started.
	openFiles    openFiles

	// The locks are taken in the order that they stand in.

	collectMu sync.Mutex // Held throughout a collection.
	collected uint64     // What only earlier snapshots refer to may be gone.
	exports   atomic.Int64
	deferred  atomic.Bool
	tight     atomic.Bool

	writeMu  sync.Mutex // Held throughout an append, a truncation or a step of an install.
	tail     tail
	staging  *staging
	installs []Position // Sealed, but not finished.

	markMu sync.Mutex // Keeps the tail open while its end mark is synced.

	mu          sync.RWMutex // Never held while waiting for the disk, except to replace the whole log.
	segments    []segment    // In order of index. The last is the tail.
	first, last uint64       // The final run of whole entries. It is empty if last is below first.
	snapshot    Position
	cache       cache
	spares      []string
	closed      bool
}

var (
	_ raft.LogStore          = (*Store)(nil)
	_ raft.MonotonicLogStore = (*Store)(nil)
)

// Open opens or creates the log in dir, a folder that nothing else may use.
// It fails with ErrDamaged unless every entry after the snapshot is sound, and reads no older file.
func Open(dir string, opts Options) (*Store, error) {
	s := &Store{
		fs:           cmp.Or[disk.FS](opts.FS, disk.OS{}),
		root:         filepath.Clean(dir),
		segmentBytes: cmp.Or(opts.SegmentBytes, DefaultSegmentBytes),
		stored:       wake.New(),
		onAppend:     opts.OnAppend,
		damageFound:  wake.New(),
		collected:    opts.Snapshot.Index,
		snapshot:     opts.Snapshot,
	}
	s.cache = newCache(min(s.segmentBytes/2, cmp.Or(opts.MaxCacheBytes, s.segmentBytes)))
	if err := s.recover(opts.DropAboveSnapshot); err != nil {
		_ = s.closeTail()
		return nil, fmt.Errorf("open the message log: %w", err)
	}
	s.onFailure = opts.OnFailure
	return s, nil
}

// Close waits for writes that are under way, and releases the files.
func (s *Store) Close() error {
	// If the write of an entry stored ahead fails, no later sync may hide that. The failure is reported as any other.
	_ = s.AwaitDurable(context.Background(), math.MaxUint64)
	healthy := s.failure.CompareAndSwap(nil, &ErrClosed)
	s.collectMu.Lock()
	defer s.collectMu.Unlock()
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.mu.Lock()
	s.closed = true
	s.dropSegments()
	s.mu.Unlock()

	s.abandonStaging()
	var err error
	if healthy {
		err = s.tail.file.Sync() // For the end mark.
	}
	return errors.Join(err, s.closeTail())
}

// Snapshot returns the newest durable snapshot that the store knows of.
func (s *Store) Snapshot() Position {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.snapshot
}

// Written returns how many bytes have been appended since Open.
func (s *Store) Written() int64 { return s.written.Load() }

// Stored returns a channel that is signalled after entries are stored. Signals that nobody has taken merge into one.
func (s *Store) Stored() <-chan struct{} { return s.stored }

// IsMonotonic tells Raft that the log has no gaps.
func (s *Store) IsMonotonic() bool { return true }

func (s *Store) logFolder() string { return filepath.Join(s.root, "log") }

// fail stops all further writes if err is not nil, and returns it.
// After a failed sync, nothing tells what the disk holds, so trying again is never safe.
func (s *Store) fail(err error) error {
	if err == nil {
		return nil
	}
	first := err
	if s.failure.CompareAndSwap(nil, &first) && s.onFailure != nil {
		go s.onFailure(first)
	}
	return err
}

// failed returns the reason that writes have stopped, if they have.
func (s *Store) failed() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}
