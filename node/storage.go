package node

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/node/logstore"
	"github.com/ferrymq/ferry/node/snapstore"
)

const endMarkInterval = 100 * time.Millisecond

// storage is the log and its one snapshot.
type storage struct {
	log       *logstore.Store
	snapshots *snapstore.Store
}

// open fails with the stores' ErrDamaged if Raft could not start. With dropDamaged, it deletes what is in the way.
func (s *storage) open(config Config, fail func(error), dropDamaged bool) (err error) {
	files := config.Folder.Files()
	s.snapshots, err = snapstore.Open(files, config.Folder.SnapshotsDir())
	if dropDamaged && errors.Is(err, snapstore.ErrDamaged) {
		err = s.snapshots.Discard()
	}
	if err != nil {
		return err
	}
	snapshot, err := s.latestSnapshot()
	if err != nil {
		return err
	}
	if s.log, err = logstore.Open(config.Folder.MessagesDir(), logstore.Options{
		FS: files, SegmentBytes: config.SegmentBytes, Snapshot: snapshot, DropAboveSnapshot: dropDamaged, OnFailure: fail, OnAppend: config.Timings.Sync,
		MaxCacheBytes: newMemory(config.MemoryLimit).limit / 32,
	}); err != nil {
		return err
	}
	if err = s.checkLogIsKept(config.Folder); err != nil {
		err, s.log = errors.Join(err, s.log.Close()), nil
	}
	return err
}

func (s *storage) close() (err error) {
	if s.log != nil {
		err = s.log.Close()
	}
	return err
}

// syncEndMark is a duty of its own, so that no long collection holds it up.
func (n *Node) syncEndMark(ctx context.Context) error {
	return every(ctx, endMarkInterval, n.storage.log.SyncMark)
}

// checkLogIsKept notes that the node has a log, and fails if it once had one and now has none.
// Voting with a forgotten log could elect a leader that lacks confirmed messages.
func (s *storage) checkLogIsKept(f *folder.Folder) error {
	switch has, had := s.log.Has(logstore.Position{Index: 1, Term: 1}), f.Record().HasLog; {
	case had && !has:
		return fmt.Errorf("%w: %s has lost its files", logstore.ErrDamaged, f.MessagesDir())
	case has && !had:
		return f.Update(func(r *folder.Record) { r.HasLog = true })
	}
	return nil
}

// latestSnapshot returns where the durable snapshot stands, or zero if there is none.
func (s *storage) latestSnapshot() (logstore.Position, error) {
	list, err := s.snapshots.List()
	if err != nil || len(list) == 0 {
		return logstore.Position{}, err
	}
	return logstore.Position{Index: list[0].Index, Term: list[0].Term}, nil
}

// end returns the last entry that the node has, in its log or its snapshot.
func (s *storage) end() (logstore.Position, error) {
	last, _ := s.log.LastIndex()
	if last == 0 {
		return s.latestSnapshot()
	}
	var entry raft.Log
	err := s.log.GetLog(last, &entry)
	return logstore.Position{Index: entry.Index, Term: entry.Term}, err
}

func liveBytes(refs fsm.Refs) *logstore.Live {
	var live logstore.Live
	refs(live.Add)
	return &live
}

// Log returns the node's log.
func (n *Node) Log() *logstore.Store { return n.storage.log }
