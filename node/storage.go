package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/node/logstore"
)

// storage is the log and its one snapshot. An older snapshot would be useless, since its bodies are gone.
type storage struct {
	log       *logstore.Store
	snapshots *raft.FileSnapshotStore
}

func openStorage(config Config, fail func(error)) (*storage, error) {
	dir := config.Folder.Dir()
	s := &storage{}
	// Raft would make this folder readable by all, and snapshots hold the password hashes.
	err := disk.OS{}.MakeFolder(filepath.Join(dir, "snapshots"))
	if err != nil {
		return nil, err
	}
	if s.snapshots, err = raft.NewFileSnapshotStoreWithLogger(dir, 1, raftLogger(config.Logger)); err != nil {
		return nil, fmt.Errorf("data folder %s: %w", dir, err)
	}
	if err := errors.Join(removeUnfinishedSnapshots(dir), (disk.OS{}).SyncFolder(dir)); err != nil {
		return nil, err
	}
	snapshot, err := s.latestSnapshot()
	if err != nil {
		return nil, err
	}
	s.log, err = logstore.Open(config.Folder.MessagesDir(), logstore.Options{
		SegmentBytes: config.SegmentBytes, Snapshot: snapshot, OnFailure: fail,
	})
	if err != nil {
		return nil, err
	}
	if err := s.checkLogIsKept(config.Folder); err != nil {
		return nil, errors.Join(err, s.log.Close())
	}
	return s, nil
}

// checkLogIsKept notes that the node has a log, and fails if it once had one and now has none.
// Voting with a forgotten log could elect a leader that lacks confirmed messages.
func (s *storage) checkLogIsKept(f *folder.Folder) error {
	switch has, had := s.log.Has(logstore.Position{Index: 1, Term: 1}), f.Record().HasLog; {
	case had && !has:
		return fmt.Errorf("data folder %s has lost its messages; %s", f.Dir(), folder.Remedy)
	case has && !had:
		return f.Update(func(r *folder.Record) { r.HasLog = true })
	}
	return nil
}

func removeUnfinishedSnapshots(dir string) error {
	entries, err := os.ReadDir(filepath.Join(dir, "snapshots"))
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) == ".tmp" {
			err = errors.Join(err, os.RemoveAll(filepath.Join(dir, "snapshots", entry.Name())))
		}
	}
	return err
}

// latestSnapshot returns where the durable snapshot stands, or zero if there is none.
func (s *storage) latestSnapshot() (logstore.Position, error) {
	list, err := s.snapshots.List()
	if err != nil || len(list) == 0 {
		return logstore.Position{}, err
	}
	return logstore.Position{Index: list[0].Index, Term: list[0].Term}, nil
}

func liveBytes(snapshot *fsm.Snapshot) *logstore.Live {
	var live logstore.Live
	snapshot.VisitRefs(live.Add)
	return &live
}

// Log returns the node's log.
func (n *Node) Log() *logstore.Store { return n.storage.log }
