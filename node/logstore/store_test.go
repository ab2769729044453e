package logstore

import (
	"context"
	"errors"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/disk/disktest"
)

func TestOnTheRealDisk(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "messages")
	s, err := Open(dir, Options{SegmentBytes: testSegmentBytes})
	must(t, err)
	w := &workload{t: t, random: seeded(1), store: s, term: 1}
	for range 3 {
		for range 10 {
			w.append(2)
		}
		w.deleteSuffix()
		w.collect(w.last(), 0.8)
	}
	must(t, w.check(s))
	leader := w.leader()
	w.stage(leader, 1000)
	must(t, s.SealInstall(leader.snapshot))
	w.adopt(leader)
	w.entries = append(w.entries, sized(w.last()+1, 3<<20))
	must(t, s.StoreLog(w.entries[w.last()-1]))
	must(t, s.Close())

	s, err = Open(dir, Options{Snapshot: w.snapshot})
	must(t, err)
	must(t, w.check(s))
	must(t, s.Close())
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		must(t, err)
		info, err := entry.Info()
		if err == nil && runtime.GOOS != "windows" && info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
		return err
	}))
}

func TestAppendIsOneWriteOneSyncAndAnEndMark(t *testing.T) {
	w := newWorkload(t, 1)
	var ops []string
	w.files.SetHook(func(op disktest.Op, _ string) error {
		ops = append(ops, string(op))
		return nil
	})
	must(t, w.store.StoreLogs([]*raft.Log{sized(1, 100), sized(2, 100), sized(3, 100)}))
	allocations := testing.AllocsPerRun(10, func() {
		if data, err := w.store.Read(message.Ref{Index: 2, Offset: 10, Size: 20}); err != nil || cap(data) != 20 {
			t.Errorf("got %d bytes and %v", cap(data), err)
		}
	})
	if got := strings.Join(ops, " "); got != "write sync write" || allocations != 0 {
		t.Errorf("an append and a read of it took %q, and the read made %v allocations", got, allocations)
	}
	if got := w.store.Written(); got != 3*(100+recordHeaderBytes) || len(w.store.Stored()) != 1 {
		t.Errorf("%d bytes written, %d signals", got, len(w.store.Stored()))
	}
}

// cachingDisk notes how each tail is opened.
type cachingDisk struct {
	disk.FS
	asked []disk.Caching
}

func (d *cachingDisk) Append(path string, offset int64, caching disk.Caching) (disk.Appender, error) {
	d.asked = append(d.asked, caching)
	return d.FS.Append(path, offset, caching)
}

func TestASegmentIsCachedOnlyAfterAReadFromDisk(t *testing.T) {
	files := &cachingDisk{FS: disktest.New()}
	s, err := Open("/messages", Options{FS: files, SegmentBytes: testSegmentBytes})
	must(t, err)
	for last, read := range []uint64{1, 2, 1, 4, 5} { // Each entry fills a segment, and memory holds only the newest.
		must(t, s.StoreLog(sized(uint64(last)+1, testSegmentBytes)))
		_, err := s.Read(message.Ref{Index: read, Size: 1})
		must(t, err)
	}
	if want := []disk.Caching{disk.Uncached, disk.Uncached, disk.Uncached, disk.Cached, disk.Uncached}; !slices.Equal(files.asked, want) {
		t.Errorf("got %v, want %v", files.asked, want)
	}
}

func TestRefusalsChangeNothing(t *testing.T) {
	w := filled(t)
	w.collect(20, 0)
	for name, err := range map[string]error{
		"a gap":                    w.store.StoreLog(sized(42, 1)),
		"a repeat":                 w.store.StoreLog(sized(40, 1)),
		"a gap in a batch":         w.store.StoreLogs([]*raft.Log{sized(41, 1), sized(43, 1)}),
		"deleting from the middle": w.store.DeleteRange(25, 30),
		"deleting the snapshot":    w.store.DeleteRange(20, 40),
		"a snapshot of other data": w.store.Collect(Position{30, 2}, new(Live), 30),
	} {
		if err == nil {
			t.Errorf("%s was accepted", name)
		}
	}
	w.append(1)
	must(t, w.check(w.store))
}

func TestHas(t *testing.T) {
	w := filled(t)
	w.collect(20, 1)
	for p, want := range map[Position]bool{{1, 9}: true, {20, 1}: true, {21, 1}: true, {21, 2}: false, {40, 1}: true, {41, 1}: false} {
		if w.store.Has(p) != want {
			t.Errorf("Has(%v) is not %v", p, want)
		}
	}
}

// watch reopens w's store, and returns the failures that it reports.
func (w *workload) watch() <-chan error {
	must(w.t, w.store.Close())
	failures := make(chan error, 2)
	var err error
	w.store, err = Open(testFolder, Options{FS: w.files, SegmentBytes: testSegmentBytes, Snapshot: w.snapshot, OnFailure: func(err error) { failures <- err }})
	must(w.t, err)
	return failures
}

// wantStopped checks, in a synctest bubble, that one failure was reported and that writes fail with it.
func (w *workload) wantStopped(failures <-chan error) error {
	w.t.Helper()
	refusal := w.store.StoreLog(sized(w.last()+1, 1))
	synctest.Wait()
	if len(failures) != 1 {
		w.t.Fatalf("%d failures were reported, want 1", len(failures))
	}
	failure := <-failures
	if !errors.Is(refusal, failure) {
		w.t.Fatalf("after %q, a write gave: %v", failure, refusal)
	}
	return failure
}

func TestAFailedCallStopsWritesForGood(t *testing.T) {
	broken := errors.New("input/output error")
	synctest.Test(t, func(t *testing.T) {
		for failing := 1; ; failing++ {
			w := newWorkload(t, 1)
			for range 6 {
				w.append(2)
			}
			failures, calls := w.watch(), 0
			w.files.SetHook(func(op disktest.Op, _ string) error {
				if op == disktest.Read || op == disktest.Open {
					return nil
				}
				if calls++; calls == failing {
					return broken
				}
				return nil
			})
			w.takeSnapshot(w.random, w.last(), 0.8)
			err := w.store.Collect(w.snapshot, liveSet(w.pinned...), w.last())
			for i := 0; i < 5 && err == nil; i++ {
				w.fewest = w.last()
				err = w.store.StoreLogs(w.grow(w.random, 2, 1))
				w.most = w.entries
			}
			if calls < failing {
				must(t, err)
				return
			}
			if !errors.Is(err, broken) || !errors.Is(w.wantStopped(failures), broken) {
				t.Fatalf("call %d failed, and the store said: %v", failing, err)
			}
			_, err = w.recovered(w.files.Crash(w.random))
			must(t, err)
		}
	})
}

func TestAHungSyncIsAFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		w := filled(t)
		failures := w.watch()
		w.files.SetHook(func(op disktest.Op, _ string) error {
			if op == disktest.Sync {
				time.Sleep(maxWriteTime + time.Second)
				if len(failures) == 0 {
					t.Error("the hang is not reported while it lasts")
				}
				must(t, w.check(w.store)) // Reads go on.
			}
			return nil
		})
		if w.store.StoreLog(sized(41, 1)) == nil {
			t.Error("the write succeeded")
		}
		if err := w.wantStopped(failures); !strings.Contains(err.Error(), "over 10s") {
			t.Errorf("reported: %v", err)
		}
	})
}

func TestAnEntryStoredAheadIsReadableAtOnceAndDurableOnlyAfterItsSync(t *testing.T) {
	for _, outcome := range []error{nil, errors.New("the disk has failed")} {
		synctest.Test(t, func(t *testing.T) {
			w, synced := filled(t), make(chan error)
			w.files.SetHook(func(op disktest.Op, _ string) error {
				if op == disktest.Sync {
					return <-synced
				}
				return nil
			})
			must(t, w.store.StoreAhead(sized(41, 1)))
			var entry raft.Log
			must(t, errors.Join(w.store.GetLog(41, &entry), w.store.AwaitDurable(t.Context(), 40)))
			brief, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			if err := w.store.AwaitDurable(brief, 41); !errors.Is(err, context.DeadlineExceeded) || len(entry.Data) != 1 {
				t.Errorf("before the sync, the entry has %d bytes and waiting gives %v", len(entry.Data), err)
			}
			if outcome != nil {
				synced <- outcome
			}
			close(synced)
			for range 2 {
				if err := w.store.AwaitDurable(t.Context(), 41); !errors.Is(err, outcome) {
					t.Errorf("after a sync that gave %v, waiting gives %v", outcome, err)
				}
			}
		})
	}
}

func TestClosingNeitherHidesNorRepeatsAFailedSyncAhead(t *testing.T) {
	w, broken, syncs := filled(t), errors.New("the disk has failed"), 0
	failures := w.watch()
	w.files.SetHook(func(op disktest.Op, _ string) error {
		if op != disktest.Sync {
			return nil
		}
		if syncs++; syncs > 1 {
			return nil // As Linux does, though the bytes are lost.
		}
		time.Sleep(20 * time.Millisecond) // Close begins meanwhile.
		return broken
	})
	must(t, w.store.StoreAhead(sized(41, 1)))
	if must(t, w.store.Close()); syncs != 1 {
		t.Fatalf("there were %d syncs, want only the one that failed", syncs)
	}
	if err := <-failures; !errors.Is(err, broken) {
		t.Errorf("reported: %v", err)
	}
}

func TestOpenFilesAreBounded(t *testing.T) {
	w := newWorkload(t, 1)
	for range 2 * maxOpenFiles {
		w.entries = append(w.entries, sized(w.last()+1, testSegmentBytes))
		must(t, w.store.StoreLog(w.entries[w.last()-1]))
	}
	must(t, errors.Join(w.check(w.store), w.check(w.store)))
	if n := w.files.OpenFiles(); n > maxOpenFiles+2 { // The tail is open for its entries, and for its end mark.
		t.Errorf("%d files are open", n)
	}
	must(t, w.store.Close())
	if _, err := w.store.Read(message.Ref{Index: 1, Size: 1}); !errors.Is(err, ErrClosed) {
		t.Errorf("a read after Close gave: %v", err)
	}
}
