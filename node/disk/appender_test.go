package disk_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/ferrymq/ferry/node/disk"
)

func TestAppendsAreReadBackAndChangeNothingBeforeThemOrPastTheirBlock(t *testing.T) {
	const fileBytes, blockBytes = 16 << 20, disk.BlockBytes
	for _, caching := range []disk.Caching{disk.Cached, disk.Uncached} {
		random, path := rand.NewChaCha8([32]byte{}), filepath.Join(t.TempDir(), "file")
		want := bytes.Repeat([]byte("old "), fileBytes/4)
		if err := os.WriteFile(path, want, 0o600); err != nil {
			t.Fatal(err)
		}
		end := blockBytes + 24
		appender, err := disk.OS{}.Append(path, int64(end), caching)
		if err != nil {
			t.Fatal(err)
		}
		// These end inside a block and at its end, span many, and outgrow the buffer.
		for _, size := range []int{1, 100, blockBytes - 125, blockBytes, 5, 100_000, 7<<20 + 3, 9} {
			added := want[end : end+size]
			_, _ = random.Read(added) // It never fails.
			appended := appender.Append(added[:size/2], nil, added[size/2:])
			got, err := os.ReadFile(path)
			if err = errors.Join(appended, err); err != nil {
				t.Fatal(err)
			}
			end += size
			blockEnd := (end + blockBytes - 1) / blockBytes * blockBytes
			if padding := got[end:blockEnd]; len(bytes.Trim(padding, "\x00")) == 0 {
				copy(want[end:], padding)
			}
			if !bytes.Equal(got, want) {
				t.Fatalf("with caching %v, the file is wrong after an append of %d bytes", caching, size)
			}
		}
		if err := appender.Close(); err != nil {
			t.Fatal(err)
		}
	}
}
