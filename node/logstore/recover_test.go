package logstore

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/disk/disktest"
)

func overwrite(t *testing.T, files disk.FS, path string, offset int64, data []byte) {
	t.Helper()
	file, err := files.Open(path)
	must(t, err)
	_, err = file.WriteAt(data, offset)
	must(t, errors.Join(err, file.Close()))
}

func flip(t *testing.T, files disk.FS, path string, offset int64) {
	t.Helper()
	overwrite(t, files, path, offset, []byte{^readFile(t, files, path)[offset]})
}

func readFile(t testing.TB, files disk.FS, path string) []byte {
	t.Helper()
	file, err := files.Open(path)
	must(t, err)
	data := make([]byte, 1<<16)
	n, _ := file.ReadAt(data, 0)
	must(t, file.Close())
	return data[:n]
}

func wantDamage(t *testing.T, err error, naming string) {
	t.Helper()
	if !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), naming) {
		t.Fatalf("got %v, want damage that names %q", err, naming)
	}
}

func sized(index uint64, size int) *raft.Log {
	return &raft.Log{Index: index, Term: 1, Data: bytes.Repeat([]byte{byte(index)}, size)}
}

// filled returns a workload whose log has several segments.
func filled(t testing.TB) *workload {
	w := newWorkload(t, 1)
	for range 40 {
		w.append(1)
	}
	return w
}

func TestOnlyAWriteThatWasNeverSyncedCanBeTorn(t *testing.T) {
	const size, recordBytes = 8, recordHeaderBytes + 8
	w := newWorkload(t, 1)
	must(t, w.store.StoreLogs([]*raft.Log{sized(1, size), sized(2, size)}))
	var killed *disktest.FS
	w.files.SetHook(func(op disktest.Op, _ string) error {
		if op == disktest.Sync {
			killed = w.files.Clone()
		}
		return nil
	})
	must(t, w.store.StoreLogs([]*raft.Log{sized(3, size), sized(4, size)}))
	tail := w.paths(tailFile)[0]

	for offset := int64(fileHeaderBytes); offset < fileHeaderBytes+4*recordBytes; offset++ {
		files := killed.Clone()
		flip(t, files, tail, offset)
		before := readFile(t, files, tail)
		s, err := openStore(files, Position{})
		if offset < fileHeaderBytes+2*recordBytes {
			wantDamage(t, err, tail)
			if !bytes.Equal(before, readFile(t, files, tail)) {
				t.Fatalf("byte %d: a damaged file was changed", offset)
			}
		} else {
			must(t, err)
			if last, _ := s.LastIndex(); last != uint64((offset-fileHeaderBytes)/recordBytes) {
				t.Fatalf("byte %d is torn, and the log ends at %d", offset, last)
			}
		}

		// Once the append has returned, neither a change nor a cut passes for a torn write.
		files = w.files.Clone()
		flip(t, files, tail, offset)
		_, err = openStore(files, Position{})
		wantDamage(t, err, tail)
		must(t, disk.WriteFile(files, tail, readFile(t, w.files, tail)[:offset]))
		_, err = openStore(files, Position{})
		wantDamage(t, err, tail)
	}
}

func TestLosingTheLastBlockIsDamage(t *testing.T) {
	for name, then := range map[string]func(*Store) error{"running": func(*Store) error { return nil }, "stopped": (*Store).Close} {
		t.Run(name, func(t *testing.T) {
			w := newWorkload(t, 1)
			must(t, errors.Join(w.store.StoreLog(sized(1, 600)), w.store.StoreLog(sized(2, 8)), then(w.store)))
			sound, tail := w.files.Clone(), w.paths(tailFile)[0]
			overwrite(t, w.files, tail, 512, make([]byte, 512))
			_, err := openStore(w.files, Position{})
			wantDamage(t, err, tail)
			s, err := openStore(sound, Position{})
			must(t, err)
			must(t, model{entries: []*raft.Log{sized(1, 600), sized(2, 8)}}.check(s))
		})
	}
}

func TestAnOutsizeEntrySharesNoBlockWithTheMark(t *testing.T) {
	const segmentBytes, lastBlock = 16 * disk.BlockBytes, 17 * disk.BlockBytes
	for _, intoBlock := range []int{1, recordHeaderBytes - 1, recordHeaderBytes, disk.BlockBytes} {
		w := &workload{t: t, files: disktest.New()}
		options := Options{FS: w.files, SegmentBytes: segmentBytes}
		var err error
		w.store, err = Open(testFolder, options)
		must(t, err)
		must(t, w.store.StoreLog(sized(1, lastBlock+intoBlock-fileHeaderBytes-recordHeaderBytes)))
		tail := w.paths(tailFile)[0]
		overwrite(t, w.files, tail, lastBlock, make([]byte, disk.BlockBytes))
		_, err = Open(testFolder, options)
		wantDamage(t, err, tail)
	}
}

func TestLosingThePowerAndTheLastBlockIsDamageOnceTheMarkIsSynced(t *testing.T) {
	w := newWorkload(t, 1)
	must(t, errors.Join(w.store.StoreLog(sized(1, 600)), w.store.StoreLog(sized(2, 8)), w.store.SyncMark()))
	tail := w.paths(tailFile)[0]
	for range 20 {
		files := w.files.Crash(w.random)
		overwrite(t, files, tail, 512, make([]byte, 512))
		_, err := openStore(files, Position{})
		wantDamage(t, err, tail)
	}
}

func TestDroppedEntriesDoNotRevive(t *testing.T) {
	for name, drop := range map[string]func(*testing.T, *workload){
		"torn": func(t *testing.T, w *workload) {
			w.files = w.files.Clone()
			flip(t, w.files, w.paths(tailFile)[0], testSegmentBytes-1) // The end mark.
			flip(t, w.files, w.paths(tailFile)[0], fileHeaderBytes+recordHeaderBytes)
			w.open()
		},
		"deleted": func(t *testing.T, w *workload) { must(t, w.store.DeleteRange(1, 2)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorkload(t, 1)
			must(t, w.store.StoreLogs([]*raft.Log{sized(1, 100), sized(2, 100)}))
			drop(t, w)
			must(t, w.store.StoreLog(sized(1, 100))) // It would end just where entry 2 began.
			s, err := openStore(w.files.Clone(), Position{})
			must(t, err)
			if last, _ := s.LastIndex(); last != 1 {
				t.Errorf("the log ends at %d, want 1", last)
			}
		})
	}
}

func TestOpenRefusesAnIncompleteLog(t *testing.T) {
	w := filled(t)
	sealed := w.paths(sealedFile)
	for _, path := range append(w.paths(tailFile), sealed...) {
		files := w.files.Clone()
		must(t, files.Remove(path))
		_, err := openStore(files, Position{})
		wantDamage(t, err, "missing")
	}

	files := w.files.Clone()
	flip(t, files, sealed[1], fileHeaderBytes+recordHeaderBytes)
	_, err := openStore(files, Position{})
	wantDamage(t, err, sealed[1])

	_, err = openStore(w.files.Clone(), Position{41, 1})
	wantDamage(t, err, "before the snapshot")
	_, err = openStore(w.files.Clone(), Position{20, 2})
	if err == nil || !strings.Contains(err.Error(), "of term 1, not 2") {
		t.Errorf("a snapshot of another log gave: %v", err)
	}
	_, err = openStore(disktest.New(), Position{20, 1})
	wantDamage(t, err, "missing")
}

func TestOpenReadsNoBacklog(t *testing.T) {
	w := filled(t)
	w.takeSnapshot(w.random, 40, 0)
	oldest := w.paths(sealedFile)[0]
	must(t, w.store.Close())
	must(t, w.files.Remove(oldest))
	w.files.SetHook(func(op disktest.Op, path string) error {
		if op == disktest.Read && !strings.HasSuffix(path, string(tailFile)) {
			t.Errorf("start-up read %s", path)
		}
		return nil
	})
	w.open()
	w.store.Verify(liveSet(w.pinned...))
	wantDamage(t, w.store.Damage()[0].Err, "the file with entries 1 to")
}

func TestNewerFormatIsRefused(t *testing.T) {
	w := filled(t)
	header := le.AppendUint32([]byte(magic), formatVersion+1)
	overwrite(t, w.files, w.paths(tailFile)[0], 0, appendChecksum(le.AppendUint64(header, 0), 0))
	_, err := openStore(w.files.Clone(), Position{})
	if err == nil || errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), "format version 2") {
		t.Errorf("got %v, want a refusal that names the version", err)
	}
}

func TestFormatVersion1(t *testing.T) {
	const stored = "FERRYLOG\x01\x00\x00\x00saltsalt\x9b\x3a\xda\xa2" +
		"saltsalt\x18\x00\x00\x00\x00\x00\x00\x00" + // The salt, and where the write began.
		"\x01\x00\x00\x00\x00\x00\x00\x00\x07\x00\x00\x00\x00\x00\x00\x00" + // Index and term.
		"\x00\x00\x00\x00\x05\x00\x00\x00\x05" + // Offset, size and type.
		"\x4c\xbb\x71\x9a\x76\x82\x68\x92hello"
	files := disktest.New()
	must(t, files.MakeFolder(testFolder+"/log"))
	file, err := files.Create(testFolder + "/log/00000000000000000001.1.open")
	must(t, err)
	_, err = file.WriteAt([]byte(stored+strings.Repeat("\x00", 100)), 0)
	must(t, err)
	s, err := openStore(files, Position{})
	must(t, err)
	must(t, model{entries: []*raft.Log{{Index: 1, Term: 7, Type: raft.LogConfiguration, Data: []byte("hello")}}}.check(s))
}
