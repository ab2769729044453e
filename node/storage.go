package node

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/node/logstore"
	"github.com/ferrymq/ferry/node/snapstore"
)

// storage is the log and its one snapshot.
type storage struct {
	log       *logstore.Store
	snapshots *snapstore.Store
}

func openStorage(config Config, fail func(error)) (*storage, error) {
	files := config.Folder.Files()
	snapshots, err := snapstore.Open(files, filepath.Join(config.Folder.Dir(), "snapshots"))
	if err != nil {
		return nil, err
	}
	s := &storage{snapshots: snapshots}
	snapshot, err := s.latestSnapshot()
	if err != nil {
		return nil, err
	}
	s.log, err = logstore.Open(config.Folder.MessagesDir(), logstore.Options{
		FS: files, SegmentBytes: config.SegmentBytes, Snapshot: snapshot, OnFailure: fail,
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
