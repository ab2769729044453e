package node

import (
	"fmt"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/node/logstore"
)

// machine is the state machine as Raft sees it.
type machine struct {
	storage   *storage
	act       func(*fsm.Effects)
	onRestore func()
	fail      func(error)

	mu     sync.RWMutex
	state  *fsm.State
	broken bool // An entry could not be applied, so no later one may be.

	queues       atomic.Int64
	applied      atomic.Uint64
	version      atomic.Uint32
	reckoning    reckoning
	nextTimeout  atomic.Int64 // When the leader next has to act for time's sake: an fsm.Time.
	timeoutMove  wake.Signal
	holds        holds
	moved        wake.Signal // An entry has been applied.
	deadLettered wake.Signal
	persisted    atomic.Pointer[persistedSnapshot]
	stored       atomic.Pointer[storedSnapshot]
}

// A storedSnapshot is what the one on disk refers to. It shares most of its memory with the state.
type storedSnapshot struct {
	refs     fsm.Refs
	position logstore.Position
}

type persistedSnapshot struct {
	snapshot *fsm.Snapshot
	bytes    int64
	position logstore.Position
}

func newMachine(storage *storage, act func(*fsm.Effects), onRestore func(), fail func(error)) *machine {
	return &machine{
		reckoning: reckoning{began: time.Now()},
		storage:   storage, act: act, onRestore: onRestore, fail: fail, state: fsm.New(), timeoutMove: wake.New(), deadLettered: wake.New(),
		moved: wake.New(), holds: holds{gates: map[string]*gate{}},
	}
}

// view lends the state as this node has it now. Applying waits meanwhile, so be brief.
func (m *machine) view(look func(*fsm.State)) {
	m.mu.RLock()
	defer m.mu.RUnlock()
	look(m.state)
}

// Apply implements raft.FSM. Results reach their sessions as effects, on every node, so it returns none.
func (m *machine) Apply(entry *raft.Log) any {
	if m.broken {
		return nil
	}
	m.mu.Lock()
	effects, err := m.state.Apply(fsm.Entry{Index: entry.Index, Term: entry.Term, Data: entry.Data})
	m.wakeDuties()
	m.mu.Unlock()
	if err != nil {
		m.broken = true
		m.fail(err)
		return nil
	}
	m.applied.Store(entry.Index)
	m.holds.follow(m.state.Alarm(), effects.Usage)
	m.act(effects)
	return nil
}

// wakeDuties tells the node's duties what the state now needs of them.
func (m *machine) wakeDuties() {
	m.version.Store(uint32(m.state.Version()))
	m.reckoning.note(m.state.Now(), time.Now())
	m.moved.Raise()
	m.queues.Store(int64(m.state.QueueCount()))
	if m.state.HasDeadLetters() {
		m.deadLettered.Raise()
	}
	next := m.state.NextDeadline()
	if before := fsm.Time(m.nextTimeout.Swap(int64(next))); next != 0 && (before == 0 || next < before) {
		m.timeoutMove.Raise()
	}
}

// StoreConfiguration implements raft.ConfigurationStore, without which Raft takes no snapshot after a change of members.
func (m *machine) StoreConfiguration(uint64, raft.Configuration) {}

// prepareStep is how many queues are made ready for a snapshot while the log waits: about a millisecond's work.
const prepareStep = 512

// prepareSnapshot does the work for the queues that have changed, a little at a time. It gives up if it is not gaining.
func (m *machine) prepareSnapshot() {
	step := func() int {
		m.mu.Lock()
		defer m.mu.Unlock()
		return m.state.PrepareSnapshot(prepareStep)
	}
	work, left := newStint(), step()
	for steps := 4 * left / prepareStep; steps > 0 && left > prepareStep; steps-- {
		work.restIfDue()
		left = step()
	}
}

// Snapshot implements raft.FSM.
func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	if m.broken {
		return nil, errStopped
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return snapshotWriter{m, m.state.Snapshot()}, nil
}

type snapshotWriter struct {
	machine  *machine
	snapshot *fsm.Snapshot
}

func (w snapshotWriter) Persist(sink raft.SnapshotSink) error {
	n, err := w.snapshot.WriteTo(restingWriter{sink, newStint()})
	w.machine.persisted.Store(&persistedSnapshot{snapshot: w.snapshot, bytes: n})
	return err
}

func (snapshotWriter) Release() {}

type restingWriter struct {
	to   io.Writer
	work *stint
}

func (w restingWriter) Write(data []byte) (int, error) {
	w.work.restIfDue()
	return w.to.Write(data)
}

// Restore implements raft.FSM. Raft calls it at start-up, and during an install once the new snapshot is durable
// and while its main loop waits: the one moment at which the log can be replaced.
func (m *machine) Restore(source io.ReadCloser) error {
	m.onRestore()
	_ = source.Close() // The store's own reading needs no second copy.
	state, position, err := m.load()
	if err != nil {
		m.broken = true
		m.fail(fmt.Errorf("restore the snapshot: %w", err))
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.state = state
	m.applied.Store(position.Index)
	m.holds.restart(state)
	m.wakeDuties()
	return nil
}

func (m *machine) load() (*fsm.State, logstore.Position, error) {
	position, err := m.storage.latestSnapshot()
	if err != nil {
		return nil, position, err
	}
	_, encoded, err := m.storage.snapshots.Read()
	if err != nil {
		return nil, position, err
	}
	state, err := fsm.Restore(encoded)
	if err != nil {
		return nil, position, fmt.Errorf("%w; %s", err, folder.Remedy)
	}
	if err := m.storage.log.FinishInstall(position); err != nil {
		return nil, position, err
	}
	snapshot := state.Snapshot()
	m.stored.Store(&storedSnapshot{snapshot.Refs(), position})
	m.storage.log.Verify(liveBytes(snapshot.VisitRefs))
	return state, position, nil
}
