package node

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/node/backup"
	"github.com/ferrymq/ferry/node/logstore"
)

// backupPatience is how long a backup's reader may stall. The node frees no disk space while a backup runs.
const backupPatience = time.Minute

// Backup writes the cluster's state at one entry of the log, with all that was confirmed before the call.
func (n *Node) Backup(ctx context.Context, caller fsm.Caller, w io.Writer) error {
	if _, err := n.sessionForAdministrator(ctx, caller); err != nil {
		return err
	}
	taken := fsm.Floor(outside.Now())
	snapshot, messages, err := n.exportNow()
	if err != nil {
		return fsm.Refuse(fsm.Unavailable, "this node could not take a snapshot: %v; try again", err)
	}
	defer messages.Close()
	n.Audit(caller, fsm.Changed("writing a backup", "index", snapshot.position.Index))
	stalled := time.AfterFunc(backupPatience, messages.Close)
	defer stalled.Stop()
	err = backup.Write(watchedWriter{w, stalled}, backup.Header{Snapshot: snapshot.position, Taken: taken}, snapshot.snapshot, snapshot.bytes, messages)
	switch {
	case err == nil || ctx.Err() != nil:
		return err
	case errors.Is(err, logstore.ErrDamaged):
		return fsm.Refuse(fsm.Unavailable, "this node has found a damaged file; try again once it has repaired it, or through another node")
	case !stalled.Stop():
		return fsm.Refuse(fsm.Unavailable, "nothing of the backup was read for %v; take it again", backupPatience)
	}
	return fsm.Refuse(fsm.Unavailable, "the backup was interrupted: %v; take it again", err)
}

// exportNow takes a snapshot, and holds on to its messages before a later one can free them.
func (n *Node) exportNow() (*persistedSnapshot, *logstore.Export, error) {
	n.consensus.maintenance.Lock()
	defer n.consensus.maintenance.Unlock()
	taken, err := n.takeSnapshot()
	if err != nil {
		return nil, nil, err
	}
	messages, err := n.storage.log.Export(taken.position, liveBytes(taken.snapshot.VisitRefs))
	return taken, messages, err
}

// A watchedWriter puts a timer back after each write, unless it has fired.
type watchedWriter struct {
	io.Writer
	stalled *time.Timer
}

func (w watchedWriter) Write(data []byte) (int, error) {
	n, err := w.Writer.Write(data)
	if w.stalled.Stop() {
		w.stalled.Reset(backupPatience)
	}
	return n, err
}
