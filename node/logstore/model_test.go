package logstore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/disk/disktest"
)

const (
	testFolder       = "/messages"
	testSegmentBytes = 4 << 10
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func seeded(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0)) }

// A model is what a store has promised to hold.
type model struct {
	entries  []*raft.Log // Every entry from 1 on, collected or not.
	live     []message.Ref
	snapshot Position
	pinned   []message.Ref // What the snapshot refers to.
}

func (m model) clone() model {
	return model{slices.Clone(m.entries), slices.Clone(m.live), m.snapshot, m.pinned}
}

func (m model) last() uint64 { return uint64(len(m.entries)) }

func (m model) position(index uint64) Position { return Position{index, m.entries[index-1].Term} }

func (m model) body(ref message.Ref) []byte { return m.entries[ref.Index-1].Data[ref.Offset:end(ref)] }

// grow adds entries of random bytes, each with a few messages, and returns them.
func (m *model) grow(random *rand.Rand, count int, term uint64) []*raft.Log {
	for range count {
		size := []int{0, 40, 300, 300, 900, 900, 1500, 6000}[random.IntN(8)]
		entry := &raft.Log{Index: m.last() + 1, Term: term, Type: raft.LogType(random.IntN(6)), Data: make([]byte, size)}
		_, _ = rand.NewChaCha8([32]byte{byte(random.Uint32()), byte(random.Uint32()), byte(entry.Index)}).Read(entry.Data)
		for offset := random.IntN(20); offset+5 < size; {
			length := min(5+random.IntN(300), size-offset)
			le.PutUint32(entry.Data[offset:], checksum(entry.Data[offset+4:offset+length])) // As a message has.
			m.live = append(m.live, message.Ref{Index: entry.Index, Offset: uint32(offset), Size: uint32(length)})
			offset += length + random.IntN(20)
		}
		m.entries = append(m.entries, entry)
	}
	return m.entries[len(m.entries)-count:]
}

func (m *model) truncate(from uint64) {
	m.entries = m.entries[:from-1]
	m.live = slices.DeleteFunc(m.live, func(ref message.Ref) bool { return ref.Index >= from })
}

// takeSnapshot lets a share of the messages up to index die, and pins the rest.
func (m *model) takeSnapshot(random *rand.Rand, index uint64, dying float64) {
	m.snapshot, m.pinned = m.position(index), nil
	m.live = slices.DeleteFunc(m.live, func(ref message.Ref) bool { return ref.Index <= index && random.Float64() < dying })
	for _, ref := range m.live {
		if ref.Index <= index {
			m.pinned = append(m.pinned, ref)
		}
	}
}

func liveSet(refs ...message.Ref) *Live {
	live := new(Live)
	for _, ref := range refs {
		live.Add(ref)
	}
	return live
}

// check returns an error unless s holds just what m does.
func (m model) check(s *Store) error {
	first, _ := s.FirstIndex()
	last, _ := s.LastIndex()
	empty := first == 0 && last == 0 && m.last() == m.snapshot.Index
	if !empty && (first == 0 || first > m.snapshot.Index+1 || last != m.last()) {
		return fmt.Errorf("the log runs from %d to %d, want from %d or before to %d", first, last, m.snapshot.Index+1, m.last())
	}
	for index := uint64(1); index <= m.last()+1; index++ {
		var got raft.Log
		var want *raft.Log
		if first <= index && index <= last {
			want = m.entries[index-1]
		} else if index == m.snapshot.Index && index > 1 {
			want = &raft.Log{Index: index, Term: m.snapshot.Term, Type: raft.LogNoop}
		}
		err := s.GetLog(index, &got)
		if want == nil && err != raft.ErrLogNotFound { //nolint:errorlint // Raft compares it so.
			return fmt.Errorf("entry %d is outside the log, but gave: %w", index, err)
		}
		if want != nil && (err != nil || got.Index != index || got.Term != want.Term || got.Type != want.Type || !bytes.Equal(got.Data, want.Data)) {
			return errors.Join(fmt.Errorf("entry %d differs", index), err)
		}
	}
	for _, ref := range m.live {
		if got, err := s.Read(ref); err != nil || !bytes.Equal(got, m.body(ref)) {
			return errors.Join(fmt.Errorf("message %v differs", ref), err)
		}
	}
	if s.Verify(liveSet(m.pinned...)); s.Damage() != nil {
		return s.Damage()[0].Err
	}
	return nil
}

func openStore(files disk.FS, snapshot Position) (*Store, error) {
	return Open(testFolder, Options{FS: files, SegmentBytes: testSegmentBytes, Snapshot: snapshot})
}

// A workload does to a store what a node does, and to a model alike.
type workload struct {
	t      testing.TB
	random *rand.Rand
	files  *disktest.FS
	store  *Store
	term   uint64
	model              // As it will be when the call under way returns.
	fewest uint64      // A crash during that call must leave at least this many entries,
	most   []*raft.Log // and the start of these.
}

func newWorkload(t testing.TB, seed uint64) *workload {
	w := &workload{t: t, random: seeded(seed), files: disktest.New(), term: 1}
	w.open()
	return w
}

func (w *workload) open() {
	w.t.Helper()
	var err error
	w.store, err = openStore(w.files, w.snapshot)
	must(w.t, err)
	must(w.t, w.store.FinishInstall(w.snapshot))
}

func (w *workload) settle() { w.fewest, w.most = w.last(), slices.Clone(w.entries) }

func (w *workload) step() {
	switch n := w.random.IntN(20); {
	case n < 12:
		w.append(1 + w.random.IntN(4))
	case n < 14:
		w.deleteSuffix()
	case n < 17 && w.last() > 0:
		w.collect(max(1, w.snapshot.Index, w.last()-min(w.last(), w.random.Uint64N(6))), w.random.Float64())
	case n < 18:
		w.install()
	default:
		must(w.t, w.store.Close())
		w.open()
	}
}

func (w *workload) append(count int) {
	entries := w.grow(w.random, count, w.term)
	w.most = slices.Clone(w.entries)
	must(w.t, w.store.StoreLogs(entries))
	if w.settle(); w.last()%3 == 0 {
		must(w.t, w.store.SyncMark())
	}
}

func (w *workload) deleteSuffix() {
	if last := w.last(); last > w.snapshot.Index {
		from := last - w.random.Uint64N(min(12, last-w.snapshot.Index))
		w.fewest, w.term = from-1, w.term+1
		must(w.t, w.store.DeleteRange(from, last))
		w.truncate(from)
		w.settle()
	}
}

func (w *workload) collect(index uint64, dying float64) {
	w.takeSnapshot(w.random, index, dying)
	must(w.t, w.store.Collect(w.snapshot, liveSet(w.pinned...), index))
}

// leader returns a store that shares w's log up to the snapshot, has gone another way since, and has a later snapshot.
func (w *workload) leader() *workload {
	w.term++
	leader := newWorkload(w.t, w.random.Uint64())
	leader.model, leader.term = w.clone(), w.term
	leader.truncate(w.snapshot.Index + 1)
	for batch := range slices.Chunk(leader.entries, 8) {
		must(w.t, leader.store.StoreLogs(batch))
	}
	for range 2 + w.random.IntN(4) {
		leader.append(2)
	}
	leader.collect(leader.last(), 0.7)
	return leader
}

// stage copies up to the given number of chunks from the leader.
func (w *workload) stage(leader *workload, chunks int) {
	w.t.Helper()
	export, err := leader.store.Export(leader.snapshot, liveSet(leader.pinned...))
	must(w.t, err)
	defer export.Close()
	after, err := w.store.BeginInstall(leader.snapshot)
	must(w.t, err)
	for range chunks {
		chunk, last, err := export.Next(after)
		if errors.Is(err, io.EOF) {
			return
		}
		must(w.t, err)
		must(w.t, w.store.Stage(after, chunk))
		after = last
	}
}

func (w *workload) install() {
	leader := w.leader()
	if w.random.IntN(2) == 0 { // The leader moves on while it sends.
		w.stage(leader, 1)
		leader.append(3)
		leader.collect(leader.last(), 0.3)
	}
	w.stage(leader, 1000)
	must(w.t, w.store.SealInstall(leader.snapshot))
	w.term++
	if w.random.IntN(3) == 0 { // Raft turns it down.
		w.append(1)
		return
	}
	w.adopt(leader)
}

func (w *workload) adopt(leader *workload) {
	w.model = leader.clone()
	w.settle()
	must(w.t, w.store.FinishInstall(w.snapshot))
}

// list returns the sizes of the log's files of one kind, by path.
func (w *workload) list(kind fileKind) map[string]int64 {
	entries, err := w.files.List(w.store.logFolder())
	must(w.t, err)
	sizes := map[string]int64{}
	for _, entry := range entries {
		if name, _ := parseFileName(entry.Name); name.kind == kind {
			sizes[w.store.logFolder()+"/"+entry.Name] = entry.Size
		}
	}
	return sizes
}

func (w *workload) paths(kind fileKind) []string { return slices.Sorted(maps.Keys(w.list(kind))) }

func TestStoreMatchesModel(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorkload(t, seed)
			for range 120 {
				w.step()
				must(t, w.check(w.store))
			}
			must(t, w.store.Close())
			if n := w.files.OpenFiles(); n != 0 {
				t.Errorf("%d files are left open", n)
			}
		})
	}
}

// recovered opens files, checks that all that was acknowledged is there, and returns what else is.
func (w *workload) recovered(files *disktest.FS) (model, error) {
	s, err := openStore(files, w.snapshot)
	if err != nil {
		return model{}, err
	}
	last, _ := s.LastIndex()
	last = max(last, w.snapshot.Index)
	if last < w.fewest || last > uint64(len(w.most)) {
		return model{}, fmt.Errorf("the log ends at %d, want %d to %d", last, w.fewest, len(w.most))
	}
	m := w.clone()
	m.entries = w.most
	m.truncate(last + 1)
	return m, m.check(s)
}

func TestCrashAtEveryStepLosesNothing(t *testing.T) {
	seen := map[disktest.Op]int{}
	for seed := range uint64(4) {
		w := &workload{t: t, random: seeded(seed), files: disktest.New(), term: 1}
		luck := seeded(seed + 100)
		w.files.SetHook(func(op disktest.Op, path string) error {
			if op == disktest.Read || op == disktest.Open {
				return nil
			}
			seen[op]++
			if _, err := w.recovered(w.files.Crash(luck)); err != nil {
				t.Fatalf("seed %d, power lost before %s %s: %v", seed, op, path, err)
			}
			if luck.IntN(4) == 0 {
				if err := w.killThenCrash(luck); err != nil {
					t.Fatalf("seed %d, killed before %s %s: %v", seed, op, path, err)
				}
			}
			return nil
		})
		w.open()
		for range 45 {
			w.step()
		}
	}
	if len(seen) != 8 {
		t.Errorf("the workload did not make every kind of change: %v", seen)
	}
}

// killThenCrash restarts after a kill, and loses power both during that recovery and after it.
func (w *workload) killThenCrash(luck *rand.Rand) error {
	files := w.files.Clone()
	var during []*disktest.FS
	files.SetHook(func(op disktest.Op, _ string) error {
		if op != disktest.Read && op != disktest.Open && luck.IntN(8) == 0 {
			during = append(during, files.Crash(luck))
		}
		return nil
	})
	m, err := w.recovered(files)
	if err != nil {
		return err
	}
	for _, crashed := range during {
		if _, err := w.recovered(crashed); err != nil {
			return fmt.Errorf("power lost during recovery: %w", err)
		}
	}
	s, err := openStore(files.Crash(luck), m.snapshot)
	if err != nil {
		return err
	}
	return m.check(s) // What recovery found, Raft may have acknowledged.
}
