package folder

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/disk/disktest"
)

func open(t *testing.T, dir, name string) *Folder {
	t.Helper()
	f, err := Open(disk.OS{}, dir, name, "fallback")
	must.Succeed(t, err)
	t.Cleanup(func() { must.Succeed(t, f.Close()) })
	return f
}

func wantRefusal(t *testing.T, dir, name, want string) {
	t.Helper()
	f, err := Open(disk.OS{}, dir, name, "fallback")
	if err == nil {
		must.Succeed(t, f.Close())
	}
	if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), dir) {
		t.Fatalf("Open gave %v, not an error with the path and %q", err, want)
	}
}

func TestASecondOpenIsRefused(t *testing.T) {
	t.Parallel()
	first := open(t, t.TempDir(), "n1")
	wantRefusal(t, first.Dir(), "n1", "in use by another process")
	must.Succeed(t, first.Close())
	open(t, first.Dir(), "n1")
}

func TestAPathThatIsOneLevelOutIsRefused(t *testing.T) {
	above := t.TempDir()
	used := open(t, filepath.Join(above, "data"), "n1").Dir()
	wantRefusal(t, above, "n1", "but "+used+" has")
	wantRefusal(t, filepath.Join(used, "data"), "n1", "but "+used+" has")
	open(t, filepath.Join(above, "beside"), "n2")
}

func TestANewerFormatIsRefused(t *testing.T) {
	f := open(t, t.TempDir(), "n1")
	text := []byte(`{"Format": 2, "ID": {"changed": "shape"}}`)
	must.Succeed(t, f.writeCopies(append(checksumLine(text), text...), recordFiles[:]...))
	must.Succeed(t, f.Close())
	wantRefusal(t, f.Dir(), "n1", "it has format 2 and this version reads 1")
}

func TestAFolderKeepsItsName(t *testing.T) {
	f := open(t, t.TempDir(), "n1")
	must.Succeed(t, f.Close())
	wantRefusal(t, f.Dir(), "n2", "use --name n1")
	if got := open(t, f.Dir(), "").Record().ID; got != f.Record().ID || Name(got) != "n1" {
		t.Errorf("%s was reopened as %s", f.Record().ID, got)
	}
	if got := open(t, t.TempDir(), "").Record().ID; Name(got) != "fallback" {
		t.Errorf("a new folder without a name became %s", got)
	}
	if got := open(t, t.TempDir(), "n1").Record().ID; got == f.Record().ID {
		t.Errorf("two folders are both %s", got)
	}
}

func TestOneDamagedCopyIsMadeGoodAndTwoAreRefused(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"missing": os.Remove,
		"empty":   func(path string) error { return os.Truncate(path, 0) },
		"changed": func(path string) error {
			stored, _ := os.ReadFile(path)
			return os.WriteFile(path, []byte(strings.Replace(string(stored), `"Term":0`, `"Term":1`, 1)), 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t, t.TempDir(), "n1")
			must.Succeed(t, os.Mkdir(f.MessagesDir(), 0o700))
			must.Succeed(t, f.Close())
			for _, file := range recordFiles {
				must.Succeed(t, damage(filepath.Join(f.Dir(), file)))
				again := open(t, f.Dir(), "n1")
				if must.Succeed(t, again.Close()); !reflect.DeepEqual(again.Record(), f.Record()) {
					t.Fatalf("without %s, got %+v, want %+v", file, again.Record(), f.Record())
				}
			}
			for _, file := range recordFiles {
				must.Succeed(t, damage(filepath.Join(f.Dir(), file)))
			}
			for range 2 { // The first attempt must leave nothing that lets the second in.
				wantRefusal(t, f.Dir(), "n1", Remedy)
			}
		})
	}
}

func TestACrashAtAnyStepLeavesTheOldRecordOrTheNew(t *testing.T) {
	files, luck := disktest.New(), rand.New(rand.NewPCG(1, 0))
	must.Succeed(t, errors.Join(files.MakeFolder("/data"), files.SyncFolder("/")))
	record := func(term uint64) []byte {
		return encodeRecord(Record{Term: term, Cluster: strings.Repeat(fmt.Sprint(term), 1000*int(term))})
	}
	f := &Folder{files: files, dir: "/data"}
	must.Succeed(t, errors.Join(f.writeCopies(record(0), recordFiles[:]...), files.SyncFolder("/data")))
	var term uint64
	var crashAtEachStep func(files *disktest.FS, again bool)
	crashAtEachStep = func(files *disktest.FS, again bool) {
		files.SetHook(func(disktest.Op, string) error {
			for _, found := range []*disktest.FS{files.Crash(luck), files.Clone()} {
				if again {
					crashAtEachStep(found, false)
				}
				if r, err := (&Folder{files: found, dir: "/data"}).readRecord(); err != nil || r.Term != term && r.Term != term-1 {
					t.Fatalf("while term %d was stored, a crash left term %d, %v", term, r.Term, err)
				}
			}
			return nil
		})
	}
	crashAtEachStep(files, true)
	for term = 1; term < 7; term++ {
		must.Succeed(t, f.writeCopies(record(term), recordFiles[:]...))
	}
}

func TestTheRecordSurvivesReopening(t *testing.T) {
	f := open(t, t.TempDir(), "n1")
	want := Record{
		Format: Format, ID: f.Record().ID, Epoch: 7, Cluster: "cluster", Founders: []fsm.NodeID{"a/1"}, HasLog: true,
		Peers: map[fsm.NodeID]Addresses{"a/1": {"link", "gossip"}}, Term: 9, Vote: Vote{8, "a/1"}, Abstains: true,
	}
	must.Succeed(t, f.Update(func(r *Record) { *r = want }))
	must.Succeed(t, f.Close())
	if err := f.Update(func(r *Record) { r.Cluster = "not stored" }); err == nil || !reflect.DeepEqual(f.Record(), want) {
		t.Errorf("a failed update gave %v, and left %+v", err, f.Record())
	}
	if got := open(t, f.Dir(), "n1").Record(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheRecordCanBeReadDuringAnUpdate(t *testing.T) {
	f := open(t, t.TempDir(), "n1")
	must.Succeed(t, f.Update(func(r *Record) {
		if r.Cluster = "new"; f.Record().Cluster != "" {
			t.Error("the change was seen before it was durable")
		}
	}))
}

func TestEpochsRiseAcrossReopening(t *testing.T) {
	dir := t.TempDir()
	var last uint64
	for range 3 {
		f := open(t, dir, "n1")
		for range 2 {
			epoch, err := f.NextEpoch()
			if must.Succeed(t, err); epoch <= last {
				t.Fatalf("epoch %d came after %d", epoch, last)
			}
			last = epoch
		}
		must.Succeed(t, f.Close())
	}
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	parent := filepath.Join(t.TempDir(), "new")
	f := open(t, filepath.Join(parent, "data"), "n1")
	for _, path := range []string{parent, f.Dir(), filepath.Join(f.Dir(), recordFiles[0])} {
		info, err := os.Stat(path)
		if must.Succeed(t, err); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}

func TestARecordOfFormat1IsRead(t *testing.T) {
	t.Parallel()
	dir, text := t.TempDir(), []byte(`{"Format":1,"ID":"a-1","Epoch":2,"Cluster":"c","Founders":["a-1"],"HasLog":true,
		"Peers":{"b-1":{"Link":"b:1","Gossip":"b:2"}},"History":{"Version":1,"Removed":["d-1"],"Former":["e"]},
		"Term":3,"Vote":{"Term":4,"Candidate":"b-1"},"Abstains":true,"Restoring":true,"Restored":true}`)
	must.Succeed(t, os.WriteFile(filepath.Join(dir, "node.1"), append(checksumLine(text), text...), 0o600))
	want := Record{
		Format: 1, ID: "a-1", Epoch: 2, Cluster: "c", Founders: []fsm.NodeID{"a-1"}, HasLog: true,
		Peers:   map[fsm.NodeID]Addresses{"b-1": {Link: "b:1", Gossip: "b:2"}},
		History: History{Version: 1, Removed: []fsm.NodeID{"d-1"}, Former: []string{"e"}},
		Term:    3, Vote: Vote{Term: 4, Candidate: "b-1"}, Abstains: true, Restoring: true, Restored: true,
	}
	if got, err := (&Folder{files: disk.OS{}, dir: dir}).readRecord(); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v (%v), want %+v", got, err, want)
	}
}
