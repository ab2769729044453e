package logstore

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func wantRefusal(t *testing.T, what string, err error) {
	t.Helper()
	if err == nil || errors.Is(err, ErrDamaged) {
		t.Errorf("%s gave %v, want a refusal", what, err)
	}
}

func TestExportHoldsOffCollection(t *testing.T) {
	w := filled(t)
	w.collect(30, 0)
	exported := w.clone()
	export, err := w.store.Export(w.snapshot, liveSet(w.pinned...))
	must(t, err)
	w.collect(40, 1)
	must(t, exported.check(w.store))
	export.Close()
	export.Close()

	w.collect(40, 1)
	if _, err := w.store.Read(exported.pinned[0]); !errors.Is(err, ErrGone) {
		t.Errorf("after the export, reading a dead message gave: %v", err)
	}
	_, err = w.store.Export(exported.snapshot, liveSet(exported.pinned...))
	wantRefusal(t, "exporting a snapshot that was collected past", err)
}

func TestExportNeverLeavesAMessageOut(t *testing.T) {
	w := filled(t)
	lost := w.live[0]
	w.collect(40, 1)
	export, err := w.store.Export(w.snapshot, liveSet(lost))
	must(t, err)
	_, _, err = export.Next(0)
	if !errors.Is(err, ErrGone) || !strings.Contains(err.Error(), lost.String()) || w.store.failed() == nil {
		t.Fatalf("got %v, want a failure that names the message", err)
	}
}

func TestAnInstallEndsAnExport(t *testing.T) {
	w := filled(t)
	export, err := w.store.Export(w.position(40), liveSet(w.live...))
	must(t, err)
	w.collect(40, 1)
	leader := w.leader()
	w.stage(leader, 1000)
	must(t, w.store.SealInstall(leader.snapshot))
	w.adopt(leader)
	_, _, err = export.Next(0)
	wantRefusal(t, "exporting from a replaced log", err)
	w.append(1)
}

func TestStagingTakesOnlyTheNextChunk(t *testing.T) {
	leader, w := filled(t), newWorkload(t, 2)
	leader.collect(40, 0.5)
	export, err := leader.store.Export(leader.snapshot, liveSet(leader.pinned...))
	must(t, err)
	first, last, err := export.Next(0)
	must(t, err)
	second, _, err := export.Next(last)
	must(t, err)
	begin := func(snapshot Position, want uint64) {
		t.Helper()
		if after, err := w.store.BeginInstall(snapshot); err != nil || after != want {
			t.Fatalf("beginning %v gave %d and %v, want %d", snapshot, after, err, want)
		}
	}

	wantRefusal(t, "a chunk before the beginning", w.store.Stage(0, first))
	begin(leader.snapshot, 0)
	wantRefusal(t, "a skipped chunk", w.store.Stage(last, second))
	wantRefusal(t, "a mislabelled chunk", w.store.Stage(0, second))
	wantRefusal(t, "a cut chunk", w.store.Stage(0, first[:len(first)-1]))
	changed := slices.Clone(first)
	changed[len(changed)/2]++
	wantRefusal(t, "a changed chunk", w.store.Stage(0, changed))
	must(t, w.store.Stage(0, first))
	wantRefusal(t, "a repeated chunk", w.store.Stage(0, first))
	wantRefusal(t, "sealing early", w.store.SealInstall(leader.snapshot))

	begin(leader.snapshot, last)
	begin(Position{50, 1}, last)
	wantRefusal(t, "a chunk of another snapshot", w.store.Stage(last, second))
	begin(leader.snapshot, 0) // An earlier snapshot needs more than was staged.
	w.stage(leader, 1000)
	must(t, w.store.SealInstall(leader.snapshot))

	begin(leader.snapshot, 40)
	must(t, w.store.SealInstall(leader.snapshot))
	begin(Position{50, 1}, 0) // Raft may be storing the sealed one, which must stay.
	w.adopt(leader)
	must(t, w.check(w.store))
	_, err = w.store.BeginInstall(leader.snapshot)
	wantRefusal(t, "installing it again", err)
}

// sealedThenAppended returns a workload that has sealed the install of a snapshot at entry 40, and then appended.
func sealedThenAppended(t *testing.T) *workload {
	leader, w := filled(t), newWorkload(t, 2)
	leader.collect(40, 1)
	w.stage(leader, 1000)
	must(t, w.store.SealInstall(leader.snapshot))
	w.append(1)
	return w
}

func TestItsOwnSnapshotIsNeverTakenForAnInstall(t *testing.T) {
	w := sealedThenAppended(t)
	w.append(44)
	w.takeSnapshot(w.random, 40, 0)
	for range 10 {
		_, err := w.recovered(w.files.Crash(w.random))
		must(t, err)
	}
}

func TestADiscardedInstallCannotBeFinished(t *testing.T) {
	wantDamage(t, sealedThenAppended(t).store.FinishInstall(Position{40, 1}), "not installed")
}

func FuzzChunk(f *testing.F) {
	leader := filled(f)
	export, err := leader.store.Export(leader.position(40), liveSet(leader.live[0], leader.live[9]))
	must(f, err)
	chunk, _, err := export.Next(0)
	must(f, err)
	f.Add(chunk[:len(chunk)-4])

	// Whatever is accepted can be installed and read back.
	f.Fuzz(func(t *testing.T, body []byte) {
		chunk := appendChecksum(slices.Clone(body), 0)
		header, fragments, err := parseChunk(chunk)
		if err != nil || header.after != 0 || header.last != header.snapshot.Index {
			return
		}
		s := newWorkload(t, 1).store
		_, err = s.BeginInstall(header.snapshot)
		must(t, errors.Join(err, s.Stage(0, chunk), s.SealInstall(header.snapshot), s.FinishInstall(header.snapshot)))
		for _, want := range fragments {
			if got, err := s.Read(want.span); err != nil || !slices.Equal(got, want.data) {
				t.Fatalf("fragment %v is wrong: %v", want.span, err)
			}
		}
	})
}
