package peer

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"net"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/logstore"
)

const (
	// never is a timeout that no test outlasts, so whatever happens was not caused by it.
	never = time.Hour
	// testWait bounds each wait for a condition.
	testWait         = 10 * time.Second
	testCluster      = "the-cluster"
	testSegmentBytes = 16 << 10
)

var testKeys = sync.OnceValue(func() *Keys {
	keys, err := DeriveKeys("the secret of the cluster")
	if err != nil {
		panic(err)
	}
	return keys
})

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testWait); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// timing is all zeros for a cluster in which nothing happens because time passes.
type timing struct {
	heartbeat time.Duration // Raft's heartbeat timeout and the leader's lease.
	commit    time.Duration // How often Raft sends an empty append.
	patience  time.Duration // The silence after which the link suspects a leader.
}

func orNever(d time.Duration) time.Duration {
	if d == 0 {
		return never
	}
	return d
}

// A cluster is real Raft instances, logs and links, with a cable from each member to each other.
type cluster struct {
	t       *testing.T
	timing  timing
	members []*member
	cables  map[[2]fsm.NodeID]*cable
}

// newCluster returns once the first member leads and all have its first entry.
func newCluster(t *testing.T, size int, timing timing) *cluster {
	c := &cluster{t: t, timing: timing, cables: map[[2]fsm.NodeID]*cable{}}
	var voters raft.Configuration
	for i := range size {
		m := &member{cluster: c, id: fsm.NodeID(fmt.Sprint("n", i)), dir: t.TempDir(), stable: raft.NewInmemStore()}
		c.members = append(c.members, m)
		voters.Servers = append(voters.Servers, raft.Server{ID: raft.ServerID(m.id), Address: raft.ServerAddress(m.id)})
	}
	for _, from := range c.members {
		for _, to := range c.members {
			c.cables[[2]fsm.NodeID{from.id, to.id}] = newCable(t, &to.address)
		}
	}
	for _, m := range c.members {
		m.open()
		must.Succeed(t, raft.BootstrapCluster(m.raftConfig(), m.log, m.stable, m.snapshots, m.link, voters))
		must.Succeed(t, m.run())
	}
	t.Cleanup(func() {
		for _, m := range c.members {
			m.stop()
		}
	})
	c.elect(c.members[0])
	c.members[0].commit("first")
	c.agree(c.members...)
	return c
}

func (c *cluster) cable(from, to *member) *cable { return c.cables[[2]fsm.NodeID{from.id, to.id}] }

// around does something to all of a member's cables.
func (c *cluster) around(m *member, do func(*cable)) {
	for _, other := range c.members {
		do(c.cable(m, other))
		do(c.cable(other, m))
	}
}

func (c *cluster) elect(m *member) {
	c.t.Helper()
	m.link.Campaign()
	eventually(c.t, string(m.id)+" leads", m.leads)
}

// agree waits until the members have applied what the first has, and can read the same bodies.
func (c *cluster) agree(members ...*member) {
	c.t.Helper()
	for _, m := range members[1:] {
		eventually(c.t, string(m.id)+" has caught up", func() bool { return slices.Equal(m.applied(), members[0].applied()) })
		if !slices.Equal(m.bodies(), members[0].bodies()) {
			c.t.Fatalf("%s and %s hold different bodies", m.id, members[0].id)
		}
	}
}

// A member is a Host, a Directory, and a state machine that keeps a reference to every entry.
type member struct {
	padding int // Spaces at the front of its snapshots.

	cluster *cluster
	id      fsm.NodeID
	dir     string
	stable  raft.StableStore
	disk    slowDisk
	address atomic.Pointer[string] // Nil while it is stopped.

	link      *Link
	log       *logstore.Store
	snapshots raft.SnapshotStore
	raft      atomic.Pointer[raft.Raft]
	installs  atomic.Int64 // How many snapshots Raft has been handed.

	maintenance sync.Mutex

	mu       sync.Mutex
	refs     []message.Ref
	proposed []string
}

func (m *member) open() {
	t := m.cluster.t
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must.Succeed(t, err)
	m.snapshots, err = raft.NewFileSnapshotStore(m.dir, 1, io.Discard)
	must.Succeed(t, err)
	m.log, err = logstore.Open(filepath.Join(m.dir, "messages"), logstore.Options{
		FS: &m.disk, SegmentBytes: testSegmentBytes, Snapshot: m.latestSnapshot(),
	})
	must.Succeed(t, err)
	m.refs = nil
	m.raft.Store(nil)
	m.link = New(Config{ID: m.id, Keys: testKeys(), Listener: listener, Directory: m, Logger: slog.New(slog.DiscardHandler)})
	m.link.leader.patience = orNever(m.cluster.timing.patience)
	m.link.leader.pollWait = testWait // On a busy machine, a slow answer would count as none.
	m.link.Serve(m)
	m.address.Store(new(listener.Addr().String()))
}

func (m *member) raftConfig() *raft.Config {
	c, timing := raft.DefaultConfig(), m.cluster.timing
	c.LocalID, c.Logger, c.ShutdownOnRemove = raft.ServerID(m.id), hclog.NewNullLogger(), false
	c.HeartbeatTimeout, c.LeaderLeaseTimeout = orNever(timing.heartbeat), orNever(timing.heartbeat)
	c.ElectionTimeout, c.CommitTimeout = never, orNever(timing.commit)
	c.MaxAppendEntries, c.TrailingLogs, c.SnapshotThreshold = 4, math.MaxUint64, math.MaxUint64
	return c
}

func (m *member) run() error {
	r, err := raft.NewRaft(m.raftConfig(), m, raftLog{m.log, m}, m.stable, m.snapshots, m.link)
	if err == nil {
		m.raft.Store(r)
	}
	return err
}

// raftLog stores entries as a node does.
type raftLog struct {
	*logstore.Store
	member *member
}

func (l raftLog) StoreLogs(entries []*raft.Log) error {
	return node.StoreForRaft(l.member.Raft(), l.Store, entries)
}

func (m *member) restart() {
	m.open()
	must.Succeed(m.cluster.t, m.run())
}

func (m *member) stop() {
	if m.address.Swap(nil) == nil {
		return
	}
	m.link.Stop()
	m.link.Wait()
	must.Succeed(m.cluster.t, errors.Join(m.Raft().Shutdown().Error(), m.log.Close()))
}

func (m *member) leads() bool { return m.Raft().State() == raft.Leader }

func (m *member) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(m.id), Addr: []byte(m.id)}
}

func (m *member) commit(bodies ...string) {
	t := m.cluster.t
	t.Helper()
	for _, body := range bodies {
		future := m.Raft().Apply([]byte(body), 0)
		must.Succeed(t, await(t, inBackground(future.Error)))
	}
}

// strand stores entries that a leader cannot commit.
func (m *member) strand(count int) {
	want := m.Raft().LastIndex() + uint64(count)
	for range count {
		m.Raft().Apply([]byte("never committed"), 0)
	}
	eventually(m.cluster.t, "the entries are stored", func() bool { return m.Raft().LastIndex() == want })
}

func inBackground(do func() error) <-chan error {
	result := make(chan error, 1)
	go func() { result <- do() }()
	return result
}

func await(t *testing.T, result <-chan error) error {
	t.Helper()
	select {
	case err := <-result:
		return err
	case <-time.After(testWait):
		t.Fatal("gave up waiting for a call to return")
		return nil
	}
}

func (m *member) applied() []message.Ref {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Clone(m.refs)
}

func (m *member) bodies() (bodies []string) {
	for _, ref := range m.applied() {
		body, err := m.log.Read(ref)
		must.Succeed(m.cluster.t, err)
		bodies = append(bodies, string(body))
	}
	return bodies
}

func (m *member) latestSnapshot() logstore.Position {
	list, err := m.snapshots.List()
	if err != nil || len(list) == 0 {
		return logstore.Position{}
	}
	return logstore.Position{Index: list[0].Index, Term: list[0].Term}
}

func live(refs []message.Ref) *logstore.Live {
	var live logstore.Live
	for _, ref := range refs {
		live.Add(ref)
	}
	return &live
}

func (m *member) Missed(fsm.NodeID)   {}
func (m *member) Report() node.Report { return node.Report{} }

func (m *member) Census(node.CensusRequest) (node.Census, error) { return node.Census{}, nil }
func (m *member) ClusterID() string                              { return testCluster }

func (m *member) LinkAddress(id fsm.NodeID) string {
	if c := m.cluster.cables[[2]fsm.NodeID{m.id, id}]; c != nil {
		return c.listener.Addr().String()
	}
	return ""
}

func (m *member) Raft() *raft.Raft     { return m.raft.Load() }
func (m *member) Log() *logstore.Store { return m.log }

func (m *member) Salvage(refs []message.Ref) [][]byte { return m.log.Salvage(refs) }

func (m *member) Propose(batch []byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.proposed = append(m.proposed, string(batch))
}

func (m *member) Export(position logstore.Position) (*logstore.Export, error) {
	refs := slices.DeleteFunc(m.applied(), func(ref message.Ref) bool { return ref.Index > position.Index })
	return m.log.Export(position, live(refs))
}

func (m *member) Install(handOver func() bool) error {
	m.maintenance.Lock()
	defer m.maintenance.Unlock()
	if m.installs.Add(1); !handOver() {
		return nil
	}
	return errors.Join(m.Raft().Shutdown().Error(), m.run())
}

// Apply takes what comes before an entry's first NUL for its message. The rest is dead weight, for collection to drop.
func (m *member) Apply(entry *raft.Log) any {
	body, _, _ := bytes.Cut(entry.Data, []byte{0})
	m.mu.Lock()
	m.refs = append(m.refs, message.Ref{Index: entry.Index, Size: uint32(len(body))})
	m.mu.Unlock()
	m.link.AnnounceCommit()
	return nil
}

func (m *member) StoreConfiguration(uint64, raft.Configuration) {}

func (m *member) Snapshot() (raft.FSMSnapshot, error) {
	return refsSnapshot{m.applied(), m.padding}, nil
}

func (m *member) Restore(source io.ReadCloser) error {
	var refs []message.Ref
	if err := errors.Join(json.NewDecoder(source).Decode(&refs), m.log.FinishInstall(m.latestSnapshot())); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refs = refs
	return nil
}

type refsSnapshot struct {
	refs    []message.Ref
	padding int
}

func (s refsSnapshot) Persist(sink raft.SnapshotSink) error {
	_, err := sink.Write(bytes.Repeat([]byte(" "), s.padding))
	return errors.Join(err, json.NewEncoder(sink).Encode(s.refs))
}

func (refsSnapshot) Release() {}

// A slowDisk is the real one, with syncs that a test can hold up.
type slowDisk struct {
	disk.OS
	gate    sync.RWMutex
	syncing atomic.Int64
}

func (d *slowDisk) stall(t *testing.T) (release func()) {
	d.gate.Lock()
	release = sync.OnceFunc(d.gate.Unlock)
	t.Cleanup(release)
	return release
}

func (d *slowDisk) Create(path string) (disk.File, error) {
	file, err := d.OS.Create(path)
	return slowFile{file, d}, err
}

func (d *slowDisk) Open(path string) (disk.File, error) {
	file, err := d.OS.Open(path)
	return slowFile{file, d}, err
}

func (d *slowDisk) Append(path string, offset int64, _ disk.Caching) (disk.Appender, error) {
	return disk.AppendTo(d, path, offset)
}

type slowFile struct {
	disk.File
	disk *slowDisk
}

func (f slowFile) Sync() error {
	f.disk.syncing.Add(1)
	defer f.disk.syncing.Add(-1)
	f.disk.gate.RLock()
	defer f.disk.gate.RUnlock()
	return f.File.Sync()
}
