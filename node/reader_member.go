package node

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
)

const (
	// windowBytes is how far a member reads ahead of its commits. Each partition has an equal share,
	// so one that is stuck holds back no other.
	windowBytes = 4 << 20
	// largeBytes bounds how far large messages overshoot the shares. Each partition can count on an equal part of it,
	// and those that take more than their parts have as much again between them.
	largeBytes = 64 << 20
)

// A GroupMember reads the partitions that its group gives it. Commit may be called beside Next.
type GroupMember struct {
	ID fsm.MemberID

	reader  *Reader
	version uint64 // Of the assignment that the reader follows.

	mu       sync.Mutex
	windows  map[uint32]*window          // By partition.
	starved  bool                        // Whether a commit could let the reader go on.
	unstored map[uint32]fsm.OffsetCommit // The latest for each partition.

	committed wake.Signal
	leave     context.CancelFunc
	left      func() error
}

// A window is the runs of one claim that are sent and not committed.
type window struct {
	epoch   uint64
	leaving bool
	next    uint64 // Past the last run.
	runs    []sentRun
	bytes   int
}

type sentRun struct {
	next  uint64
	bytes int
}

// Join starts a member on the caller's connection.
func (s *Session) Join(caller fsm.Caller, cmd *fsm.JoinGroup) (*GroupMember, error) {
	r, err := s.newReader(caller, cmd.Stream, cmd.Selector)
	if err != nil {
		return nil, err
	}
	m := &GroupMember{reader: r, unstored: map[uint32]fsm.OffsetCommit{}, committed: wake.New()}
	if err := s.acquire(caller, cmd, func(result fsm.Result) { m.ID, r.id = result.Member, result.Stream }); err != nil {
		return nil, err
	}
	s.handles.addReader(r)
	leaving, leave := context.WithCancel(context.Background())
	stored := make(chan error, 1)
	go func() { stored <- m.storeCommits(leaving) }()
	m.leave, m.left = leave, func() error { return <-stored }
	return m, nil
}

// Next waits for a new assignment, or for runs, or both. The runs are valid until the next call.
// The first call returns an assignment.
func (m *GroupMember) Next(ctx context.Context) (changed *fsm.Assignment, runs []Run, err error) {
	for {
		runs, err = m.reader.poll(ctx, func(state *fsm.State) error {
			assignment, err := state.Assignment(m.ID, m.version)
			m.mu.Lock()
			defer m.mu.Unlock()
			if assignment != nil && m.follow(assignment) {
				changed = assignment
			}
			m.shareRoom()
			return err
		})
		if err != nil || changed != nil || len(runs) > 0 {
			m.noteSent(runs)
			return changed, runs, err
		}
		if err := m.reader.await(ctx); err != nil {
			return nil, nil, err
		}
	}
}

// follow keeps the windows of the claims that go on, and reports whether the assignment changes anything.
func (m *GroupMember) follow(assignment *fsm.Assignment) (changed bool) {
	changed = m.version == 0 || len(assignment.Claims) != len(m.windows)
	before := m.windows
	m.version, m.windows, m.reader.cursors = assignment.Version, make(map[uint32]*window, len(assignment.Claims)), nil
	for _, claim := range assignment.Claims {
		w := before[claim.Partition]
		if w == nil || w.epoch != claim.Epoch {
			w, changed = &window{epoch: claim.Epoch, next: claim.Offset}, true
		}
		changed = changed || w.leaving != claim.Leaving
		w.leaving, m.windows[claim.Partition] = claim.Leaving, w
		if !claim.Leaving {
			m.reader.cursors = append(m.reader.cursors, cursor{Position: fsm.Position{Partition: claim.Partition, Offset: w.next}})
		}
	}
	return changed
}

func (m *GroupMember) shareRoom() {
	cursors := m.reader.cursors
	part, oversize := largeBytes/max(len(cursors), 1), 0
	for _, c := range cursors {
		if used := m.windows[c.Partition].bytes; used > part {
			oversize += used
		}
	}
	m.starved = oversize >= largeBytes
	for i := range cursors {
		c := &cursors[i]
		c.room, c.largest = windowBytes/len(cursors)-m.windows[c.Partition].bytes, 0
		if oversize >= largeBytes {
			c.largest = part
		}
		m.starved = m.starved || c.room <= 0
	}
}

func (m *GroupMember) noteSent(runs []Run) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, run := range runs {
		bytes := minCost
		for i := range run.Records {
			bytes += cost(run.Records[i].Ref)
		}
		w := m.windows[run.Partition]
		w.next, w.bytes, w.runs = run.Next, w.bytes+bytes, append(w.runs, sentRun{run.Next, bytes})
	}
}

// Commit makes room for more runs at once, and stores the offsets soon. It ignores the commits of claims that have ended.
func (m *GroupMember) Commit(commits []fsm.OffsetCommit) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, commit := range commits {
		w := m.windows[commit.Partition]
		if w == nil || w.epoch != commit.Epoch {
			continue
		}
		if commit.Offset > w.next {
			return fsm.Refuse(fsm.Invalid, "the commit has offset %d, and the member has read partition %d only up to %d; commit no more than a run's next",
				commit.Offset, commit.Partition, w.next)
		}
		for ; len(w.runs) > 0 && w.runs[0].next <= commit.Offset; w.runs = w.runs[1:] {
			if w.bytes -= w.runs[0].bytes; m.starved {
				m.reader.wake.Raise()
			}
		}
		if earlier := m.unstored[commit.Partition]; earlier.Epoch == commit.Epoch {
			commit.Offset, commit.Release = max(commit.Offset, earlier.Offset), commit.Release || earlier.Release
		}
		m.unstored[commit.Partition] = commit
		m.committed.Raise()
	}
	return nil
}

// storeCommits has one command on its way at a time, so those that come meanwhile merge. It stops at the first refusal,
// which means that the member has ended.
func (m *GroupMember) storeCommits(leaving context.Context) error {
	for last := false; !last; {
		select {
		case <-m.committed:
		case <-leaving.Done():
			last = true
		}
		m.mu.Lock()
		commits := slices.Collect(maps.Values(m.unstored))
		clear(m.unstored)
		m.mu.Unlock()
		if len(commits) > 0 {
			if _, err := m.reader.session.Do(context.Background(), m.reader.caller, &fsm.CommitOffsets{Member: m.ID, Commits: commits}); err != nil {
				return err
			}
		}
	}
	return nil
}

// Close stores the last commits, and then ends the member. It waits until that is applied.
func (m *GroupMember) Close() error {
	m.reader.Close()
	m.leave()
	unstored := m.left()
	_, err := m.reader.session.Do(context.Background(), fsm.Caller{}, &fsm.LeaveGroup{Member: m.ID})
	return cmp.Or(unstored, err)
}
