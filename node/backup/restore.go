package backup

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/node/logstore"
	"github.com/ferrymq/ferry/node/snapstore"
)

// A Backup is one whose header and snapshot have been read and checked. Check or Restore reads the rest.
type Backup struct {
	Header
	Messages int // One in several queues counts for each.

	reader   reader
	snapshot []byte
}

// Open starts to read a backup. It refuses one that this version could not run.
func Open(in io.Reader) (_ *Backup, err error) {
	b := &Backup{reader: reader{in: in}}
	if b.Header, err = b.reader.header(); err != nil {
		return nil, err
	}
	if b.snapshot, err = b.reader.frame(); err != nil {
		return nil, err
	}
	b.reader.buf = bytes.Buffer{} // The snapshot keeps that memory.
	state, err := fsm.Restore(b.snapshot)
	if err != nil {
		return nil, err
	}
	state.Snapshot().VisitRefs(func(message.Ref) { b.Messages++ })
	return b, nil
}

// Check reads the backup to its end.
func (b *Backup) Check() error { return b.chunks(func(uint64, []byte) error { return nil }) }

func (b *Backup) chunks(take func(after uint64, chunk []byte) error) error {
	for after := uint64(0); ; {
		chunk, err := b.reader.frame()
		if err != nil || len(chunk) == 0 && after == b.Snapshot.Index {
			return err
		}
		last, err := logstore.CheckChunk(b.Snapshot, after, chunk)
		if err != nil {
			return errDamaged
		}
		if err := take(after, chunk); err != nil {
			return err
		}
		after = last
	}
}

// Restore makes a new data folder the only member of a new cluster, which has all that the backup does.
// Until it has finished, no node starts on the folder.
func (b *Backup) Restore(f *folder.Folder) error {
	if err := f.Update(func(r *folder.Record) { r.Restoring = true }); err != nil {
		return err
	}
	log, err := logstore.Open(f.MessagesDir(), logstore.Options{FS: f.Files()})
	if err != nil {
		return err
	}
	if err := errors.Join(b.install(f, log), log.Close()); err != nil {
		return err
	}
	return f.Update(func(r *folder.Record) {
		r.Restoring, r.Restored, r.Cluster, r.Term, r.HasLog = false, true, rand.Text(), b.Snapshot.Term, true
	})
}

// install does what a follower does with a leader's snapshot, but with itself as the only member.
func (b *Backup) install(f *folder.Folder, log *logstore.Store) error {
	if _, err := log.BeginInstall(b.Snapshot); err != nil {
		return err
	}
	if err := b.chunks(log.Stage); err != nil {
		return err
	}
	if err := log.SealInstall(b.Snapshot); err != nil {
		return err
	}
	snapshots, err := snapstore.Open(f.Files(), f.SnapshotsDir())
	if err != nil {
		return err
	}
	id := f.Record().ID
	alone := raft.Configuration{Servers: []raft.Server{{ID: raft.ServerID(id), Address: raft.ServerAddress(id)}}}
	sink, err := snapshots.Create(raft.SnapshotVersionMax, b.Snapshot.Index, b.Snapshot.Term, alone, b.Snapshot.Index, nil)
	if err != nil {
		return err
	}
	if _, err := sink.Write(b.snapshot); err != nil {
		return fmt.Errorf("write the snapshot: %w", errors.Join(err, sink.Cancel()))
	}
	if err := sink.Close(); err != nil {
		return err
	}
	return log.FinishInstall(b.Snapshot)
}
