package disk_test

import (
	"errors"
	"maps"
	"testing"

	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/disk/disktest"
)

func TestLargeFilesAreWrittenAndRemovedInSteps(t *testing.T) {
	files := disktest.New()
	file, err := files.Create("large")
	if err != nil {
		t.Fatal(err)
	}
	calls := map[disktest.Op]int{}
	files.SetHook(func(op disktest.Op, _ string) error {
		calls[op]++
		return nil
	})
	gentle, piece := disk.Gently(file), make([]byte, 1<<20)
	for i := range int64(17) {
		if _, err := gentle.WriteAt(piece, i<<20); err != nil {
			t.Fatal(err)
		}
	}
	if calls[disktest.Sync] != 8 {
		t.Errorf("writing 17 MiB took %d syncs, want 8", calls[disktest.Sync])
	}
	clear(calls)
	if err := errors.Join(gentle.Close(), disk.RemoveGently(files, "large")); err != nil {
		t.Fatal(err)
	}
	if want := (map[disktest.Op]int{disktest.Open: 1, disktest.Read: 1, disktest.Resize: 2, disktest.Sync: 2, disktest.Remove: 1}); !maps.Equal(calls, want) {
		t.Errorf("removing it took %v, want %v", calls, want)
	}
	if err := disk.RemoveGently(files, "large"); err != nil || files.OpenFiles() != 0 {
		t.Errorf("removing a missing file gives %v, with %d files open", err, files.OpenFiles())
	}
}
