package agent

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/ferrymq/ferry/node/disk"
)

// A rig is a Disk whose crash ends only the goroutine that meets it.
type rig struct {
	*Disk
	folder string
	died   chan struct{}
	log    bytes.Buffer
}

func newRig(t *testing.T) *rig {
	r := &rig{folder: filepath.Join(t.TempDir(), "data"), died: make(chan struct{})}
	r.Disk = newDisk(&witness{log: &r.log}, func() {
		close(r.died)
		runtime.Goexit()
	})
	r.Wrap(disk.OS{}, r.folder)
	return r
}

func (r *rig) path(name string) string { return filepath.Join(r.folder, name) }

func (r *rig) write(name, text string, sync bool) disk.File {
	f := must(r.Create(r.path(name)))
	if must(f.WriteAt([]byte(text), 0)); sync {
		check(f.Sync())
	}
	return f
}

// losePower returns the files that are left.
func (r *rig) losePower(survival float64, seed uint64) map[string]string {
	r.obey(DiskOrders{Crash: &Crash{PowerLoss: true, Survival: survival, Seed: seed}})
	<-r.died
	files := map[string]string{}
	check(fs.WalkDir(os.DirFS(r.folder), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			files[name] = string(must(os.ReadFile(r.path(name))))
		}
		return err
	}))
	return files
}

func TestPowerLossKeepsWhatIsSynced(t *testing.T) {
	for survival, want := range map[float64]map[string]string{
		0: {"kept": "synced", "renamed": "r", "removed": "gone", "replaced": "old", "folder/inner": "i", "empty": "", "cut": "whole"},
		1: {"kept": "sUNSYNCED", "to": "r", "replaced": "new", "empty": "unsynced", "unnamed": "u", "cut": "wh", "new/inner": "n"},
	} {
		r := newRig(t)
		check(r.MakeFolder(r.path("folder")))
		kept, cut := r.write("kept", "synced", true), r.write("cut", "whole", true)
		for name, text := range map[string]string{"renamed": "r", "removed": "gone", "replaced": "old", "folder/inner": "i", "purged": "p"} {
			r.write(name, text, true)
		}
		r.write("empty", "unsynced", false)
		check(errors.Join(r.Remove(r.path("purged")), r.SyncFolder(r.path("folder")), r.SyncFolder(r.folder), r.MakeFolder(r.path("new"))))

		must(kept.WriteAt([]byte("UNSYNCED"), 1))
		r.write("unnamed", "u", true)
		r.write("replacement", "new", true)
		r.write("new/inner", "n", true)
		check(errors.Join(cut.Truncate(2), r.SyncFolder(r.path("new")), r.Remove(r.path("removed")), r.Remove(r.path("folder")),
			r.Rename(r.path("renamed"), r.path("to")), r.Rename(r.path("replacement"), r.path("replaced"))))
		if got := r.losePower(survival, 0); !maps.Equal(got, want) {
			t.Errorf("with a survival of %v, the files are\n%q, want\n%q", survival, got, want)
		}
	}
}

func TestPowerLossTearsAndReordersWrites(t *testing.T) {
	r := newRig(t)
	old, fresh := strings.Repeat("o", sectorBytes), strings.Repeat("n", sectorBytes)
	f := r.write("file", strings.Repeat(old, 64), true)
	check(r.SyncFolder(r.folder))
	must(f.WriteAt(bytes.Repeat([]byte(fresh), 64), 0))
	sectors := strings.NewReplacer(old, "-", fresh, "+").Replace(r.losePower(0.5, 1)["file"])
	if len(sectors) != 64 || !strings.Contains(sectors, "-+") || !strings.Contains(sectors, "+-") {
		t.Errorf("the sectors are %s", sectors)
	}
	if bites := Bites(r.log.Bytes()); len(bites) != 1 || bites[0].Sectors != strings.Count(sectors, "-") {
		t.Errorf("the sectors are %s, and the log has %v", sectors, bites)
	}
}

func TestATrapSpringsAtItsCall(t *testing.T) {
	r := newRig(t)
	r.obey(DiskOrders{Crash: &Crash{After: `^create a\.log$`, At: `\.kept$`, Skip: 1}})
	go func() {
		for _, name := range []string{"0.kept", "1.kept", "a.log", "b.kept", "c.kept"} {
			must(r.Create(r.path(name)))
		}
	}()
	if <-r.died; !exists(r.path("b.kept")) || exists(r.path("c.kept")) {
		t.Error("the crash did not come just before the second such file after the first pattern")
	}
}

func TestAFullOrFailingDisk(t *testing.T) {
	r := newRig(t)
	f := r.write("file", "synced", true)
	r.obey(DiskOrders{Fault: 1, Full: true})
	must(f.WriteAt([]byte("s"), 0))
	if r.log.Len() > 0 {
		t.Errorf("before any call has failed, the log has %s", &r.log)
	}
	_, create := r.Create(r.path("another"))
	_, grow := f.WriteAt([]byte("more"), 6)
	_, overwrite := f.WriteAt([]byte("lost"), 0)
	if free, _, _ := r.Space(r.folder); free != 0 || !errors.Is(create, syscall.ENOSPC) || !errors.Is(grow, syscall.ENOSPC) || overwrite != nil {
		t.Errorf("a full disk has %d bytes free, and gives %v, %v and %v", free, create, grow, overwrite)
	}
	r.obey(DiskOrders{Fault: 2, FailSync: true})
	if err, left := f.Sync(), must(os.ReadFile(r.path("file"))); !errors.Is(err, syscall.EIO) || string(left) != "synced" {
		t.Errorf("a failing sync gives %v, and leaves %q", err, left)
	}
	want := []Bite{{1, 0, "a call is refused"}, {2, 2, "a sync drops its writes"}, {2, 0, "a call is refused"}}
	if bites := Bites(r.log.Bytes()); !slices.Equal(bites, want) {
		t.Errorf("the log has %v, want %v", bites, want)
	}
}
