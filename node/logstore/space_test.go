package logstore

import (
	"errors"
	"testing"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/disk"
)

func TestATightDiskGetsBackAThirdThatIsDead(t *testing.T) {
	w := newWorkload(t, 1)
	for index := uint64(1); index <= 30; index++ {
		w.entries = append(w.entries, sized(index, 3900))
		w.live = append(w.live, message.Ref{Index: index, Size: 2600})
		must(t, w.store.StoreLog(w.entries[index-1]))
	}
	before := w.store.Size()
	if w.collect(30, 0); w.store.Size() != before || w.store.Deferred() {
		t.Fatal("a disk with room was squeezed")
	}
	w.store.SetTight(true)
	for w.collect(30, 0); w.store.Deferred(); {
		w.collect(30, 0)
	}
	if must(t, w.check(w.store)); w.store.Size() > before*3/4 {
		t.Fatalf("%d bytes are left of %d", w.store.Size(), before)
	}
}

func TestACollectionThatIsHeldBackSaysSo(t *testing.T) {
	w := filled(t)
	w.takeSnapshot(w.random, 40, 1)
	export, err := w.store.Export(w.snapshot, new(Live))
	must(t, err)
	deferred := func(keepFrom uint64) bool {
		must(t, w.store.Collect(w.snapshot, new(Live), keepFrom))
		return w.store.Deferred()
	}
	byExport := deferred(40)
	if export.Close(); !byExport || !deferred(10) || deferred(40) {
		t.Fatal("it is wrong about an export, a follower, or neither")
	}
}

// A fullDisk never has room.
type fullDisk struct{ disk.FS }

func (fullDisk) Space(string) (free, total int64, err error) { return 0, 1, nil }

func TestAnInstallOnAFullDiskTakesTheRoomOfOldFiles(t *testing.T) {
	for _, finishes := range []bool{true, false} {
		w := filled(t)
		w.collect(40, 0)
		before, leader := len(w.paths(sealedFile)), w.leader()
		w.store.fs = fullDisk{w.files}
		if w.stage(leader, 1000); before < 3 || len(w.paths(sealedFile)) > 0 {
			t.Fatalf("of %d old files, these are left: %v", before, w.paths(sealedFile))
		}
		if finishes {
			must(t, w.store.SealInstall(leader.snapshot))
			w.adopt(leader)
		} else {
			w.append(1)
			_, err := w.store.Read(w.pinned[0])
			wantDamage(t, err, "missing")
		}
		_, err := w.repairAll(w.fetch)
		must(t, errors.Join(err, w.check(w.store)))
	}
}
