package folder

import (
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir, name string) *Folder {
	t.Helper()
	f, err := Open(dir, name, "fallback")
	must(t, err)
	t.Cleanup(func() { must(t, f.Close()) })
	return f
}

func wantRefusal(t *testing.T, dir, name, want string) {
	t.Helper()
	f, err := Open(dir, name, "fallback")
	if err == nil {
		must(t, f.Close())
	}
	if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), dir) {
		t.Fatalf("Open gave %v, not an error with the path and %q", err, want)
	}
}

func TestASecondOpenIsRefused(t *testing.T) {
	t.Parallel()
	first := open(t, t.TempDir(), "n1")
	wantRefusal(t, first.Dir(), "n1", "in use by another process")
	must(t, first.Close())
	open(t, first.Dir(), "n1")
}

func TestANewerFormatIsRefused(t *testing.T) {
	f := open(t, t.TempDir(), "n1")
	must(t, f.db.Set(recordKey, []byte(`{"Format": 2, "ID": {"changed": "shape"}}`)))
	must(t, f.Close())
	wantRefusal(t, f.Dir(), "n1", "it has format 2 and this version reads 1")
}

func TestAFolderKeepsItsName(t *testing.T) {
	f := open(t, t.TempDir(), "n1")
	must(t, f.Close())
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

func TestADamagedFolderIsRefusedWithTheRemedy(t *testing.T) {
	for name, damage := range map[string]func(db string) error{
		"missing":     os.Remove,
		"empty":       func(db string) error { return os.Truncate(db, 0) },
		"overwritten": func(db string) error { return os.WriteFile(db, []byte(strings.Repeat("junk", 10_000)), 0o600) },
	} {
		t.Run(name, func(t *testing.T) {
			f := open(t, t.TempDir(), "n1")
			must(t, os.Mkdir(f.MessagesDir(), 0o700))
			must(t, f.Close())
			must(t, damage(filepath.Join(f.Dir(), "node.db")))
			for range 2 { // The first attempt must leave nothing that lets the second in.
				wantRefusal(t, f.Dir(), "n1", Remedy)
			}
		})
	}
}

func TestTheRecordSurvivesReopening(t *testing.T) {
	f := open(t, t.TempDir(), "n1")
	want := Record{format, f.Record().ID, 7, "cluster", []fsm.NodeID{"a/1"}, true, map[fsm.NodeID]Addresses{"a/1": {"link", "gossip"}}}
	must(t, f.Update(func(r *Record) { *r = want }))
	must(t, f.Close())
	if err := f.Update(func(r *Record) { r.Cluster = "not stored" }); err == nil || !reflect.DeepEqual(f.Record(), want) {
		t.Errorf("a failed update gave %v, and left %+v", err, f.Record())
	}
	if got := open(t, f.Dir(), "n1").Record(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestTheRecordCanBeReadDuringAnUpdate(t *testing.T) {
	f := open(t, t.TempDir(), "n1")
	must(t, f.Update(func(r *Record) {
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
			if must(t, err); epoch <= last {
				t.Fatalf("epoch %d came after %d", epoch, last)
			}
			last = epoch
		}
		must(t, f.Close())
	}
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no permission bits")
	}
	parent := filepath.Join(t.TempDir(), "new")
	f := open(t, filepath.Join(parent, "data"), "n1")
	for _, path := range []string{parent, f.Dir(), filepath.Join(f.Dir(), "node.db")} {
		info, err := os.Stat(path)
		if must(t, err); info.Mode().Perm()&0o077 != 0 {
			t.Errorf("%s has mode %v", path, info.Mode())
		}
	}
}
