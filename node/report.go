package node

import (
	"context"
	"fmt"
	"io/fs"
	"path/filepath"
	"time"

	"github.com/ferrymq/ferry/fsm"
)

const (
	// statusTimeout is how long a frozen node can hold up a status.
	statusTimeout = 500 * time.Millisecond
	// decisionTimeout is longer, since a node that does not answer is then taken to be down.
	decisionTimeout = 2 * time.Second
	catchUpLogGap   = 2 * time.Second
)

// A Report is what a node says of itself. It travels between nodes as JSON, which /api/cluster shows too.
// To add a field, set it in Node.Report, and copy it into api.NodeReport and client.NodeReport.
type Report struct {
	State State `json:"state"`
	// Applied is the last entry of commands that it has applied.
	Applied uint64 `json:"applied"`
	// Snapshot is how much it has of the messages that it is copying from the leader.
	Snapshot Progress `json:"snapshot"`

	Release       string      `json:"release"`
	OldestVersion fsm.Version `json:"oldest_version"`
	NewestVersion fsm.Version `json:"newest_version"`

	DataBytes      int64 `json:"data_bytes"`
	DiskFreeBytes  int64 `json:"disk_free_bytes"`
	DiskTotalBytes int64 `json:"disk_total_bytes"`

	Repairs  uint64   `json:"repairs"`
	Warnings []string `json:"warnings"`
}

// Progress is how far a copy has come. It is zero if there is none.
type Progress struct {
	Bytes      int64 `json:"bytes"`
	TotalBytes int64 `json:"total_bytes"`
}

// A State is what a node is doing, in a word or two.
type State string

const (
	stateReady      State = "ready"
	stateWaiting    State = "waiting" // For a leader.
	stateCatchingUp State = "catching up"
	stateDraining   State = "draining"
	stateDrained    State = "drained"
	stateLeaving    State = "leaving"
	stateStopping   State = "stopping"
)

// Report describes this node. It needs no majority.
func (n *Node) Report() Report {
	data := n.config.Folder
	r := Report{
		State: n.state(), Applied: n.machine.applied.Load(),
		Release: Release(), OldestVersion: fsm.OldestVersion, NewestVersion: fsm.NewestVersion,
		DataBytes: folderBytes(data.Dir()), Warnings: append([]string{}, n.config.Gossip.Strangers()...),
	}
	damage := n.Damage()
	r.Repairs, r.Warnings = damage.Repaired, append(r.Warnings, damage.Unrepaired...)
	if r.State == stateCatchingUp {
		r.Snapshot = n.config.Link.Staged()
	}
	var err error
	if r.DiskFreeBytes, r.DiskTotalBytes, err = data.Files().Space(data.Dir()); err != nil {
		r.Warnings = append(r.Warnings, "cannot measure the disk: "+err.Error())
	}
	return r
}

func (n *Node) state() State {
	s, standing := n.session.Load(), n.standing(n.id)
	hasClients := s != nil && s.opened.Load() && !s.drained.Load() && s.ctx.Err() == nil
	switch leader := n.consensus.leader(); {
	case n.stopping.Load():
		return stateStopping
	case standing != fsm.Serving && (hasClients || leader == n.id):
		return stateDraining
	case leader == "":
		return stateWaiting
	case standing == fsm.Leaving:
		return stateLeaving
	case standing == fsm.Drained && s != nil && s.opened.Load():
		return stateDrained
	case n.Ready() != nil:
		return stateCatchingUp
	}
	return stateReady
}

func folderBytes(dir string) (total int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil // Files come and go meanwhile.
		}
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
		return nil
	})
	return total
}

// ask returns any member's report, or nil if none comes in time. Calls that overlap share one, however many users ask.
func (n *Node) ask(ctx context.Context, id fsm.NodeID, timeout time.Duration) *Report {
	select {
	case answer := <-n.asking.DoChan(fmt.Sprint(id, timeout), func() (any, error) {
		if id == n.id {
			return n.Report(), nil
		}
		return n.config.Link.Report(id, timeout)
	}):
		if answer.Err == nil {
			return new(answer.Val.(Report))
		}
	case <-time.After(timeout):
	case <-ctx.Done():
	}
	return nil
}

// logCatchUp shows that a node which cannot serve yet is getting there.
func (n *Node) logCatchUp(ctx context.Context) error {
	return every(ctx, catchUpLogGap, func() error {
		if n.state() != stateCatchingUp {
			return nil
		}
		applied := n.machine.applied.Load()
		if staged := n.config.Link.Staged(); staged.TotalBytes > 0 {
			n.logger.Info("catching up from the leader's snapshot", "bytes", staged.Bytes, "of", staged.TotalBytes, "percent", 100*staged.Bytes/staged.TotalBytes)
		} else if leader := n.ask(ctx, n.consensus.leader(), statusTimeout); leader != nil && leader.Applied > applied {
			n.logger.Info("catching up from the log", "entry", applied, "of", leader.Applied)
		}
		return nil
	})
}
