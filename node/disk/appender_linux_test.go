package disk

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"
)

// Only a loss of power would show that O_DSYNC is missing.
func TestAnAppendersWritesWaitForTheDisk(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	for _, caching := range []Caching{Cached, Uncached} {
		opened, _, err := openDurable(path, caching)
		if err != nil {
			t.Fatal(err)
		}
		flags, err := unix.FcntlInt(opened.Fd(), unix.F_GETFL, 0)
		if err = errors.Join(err, opened.Close()); err != nil {
			t.Fatal(err)
		}
		if direct := caching == Uncached && takesDirectWrites(path); flags&unix.O_DSYNC == 0 || (flags&unix.O_DIRECT != 0) != direct {
			t.Errorf("with caching %v, the file's flags are %#x", caching, flags)
		}
	}
}
