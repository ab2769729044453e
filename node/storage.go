package node

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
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
	var err error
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
	if last, _ := s.log.LastIndex(); last == 0 && snapshot.Index == 0 && config.Folder.Record().HasLog {
		// Voting with a forgotten log could elect a leader that lacks confirmed messages.
		return nil, errors.Join(fmt.Errorf("data folder %s has lost its messages; %s", dir, folder.Remedy), s.log.Close())
	}
	return s, nil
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

// Read returns a stored message, which shares memory with the log and must not be changed.
// It fails with Unavailable if the message has been settled and collected since it was referred to.
func (n *Node) Read(ref message.Ref) (message.Message, error) {
	_, m, err := n.read(ref)
	return m, err
}

func (n *Node) read(ref message.Ref) (message.Encoded, message.Message, error) {
	encoded, err := n.storage.log.Read(ref)
	if errors.Is(err, logstore.ErrGone) {
		return nil, message.Message{}, fsm.Refuse(fsm.Unavailable, "message %v is no longer on this node; try again", ref)
	}
	var m message.Message
	if err == nil {
		m, err = message.Encoded(encoded).Decode()
	}
	if err != nil {
		// Damage is never delivered and never skipped. Stopping gives the message to a node with a good copy.
		n.Fail(fmt.Errorf("read message %v in %s: %w; %s", ref, n.config.Folder.MessagesDir(), err, folder.Remedy))
		return nil, m, fsm.ErrSessionEnded
	}
	return encoded, m, nil
}
