package backup

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/disk/disktest"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/node/logstore"
)

// sample returns a backup with several chunks.
func sample(t testing.TB) []byte {
	log, err := logstore.Open("/messages", logstore.Options{FS: disktest.New(), SegmentBytes: 200})
	must.Succeed(t, err)
	var live logstore.Live
	for index := uint64(1); index <= 3; index++ {
		must.Succeed(t, log.StoreLog(&raft.Log{Index: index, Term: 1, Data: []byte("a message")}))
		live.Add(message.Ref{Index: index, Size: 9})
	}
	header := Header{Snapshot: logstore.Position{Index: 3, Term: 1}}
	messages, err := log.Export(header.Snapshot, &live)
	must.Succeed(t, err)
	var out bytes.Buffer
	snapshot := fsm.New().Snapshot()
	must.Succeed(t, Write(&out, header, snapshot, int64(len(snapshot.Encode())), messages))
	return out.Bytes()
}

func check(data []byte) error {
	b, err := Open(bytes.NewReader(data))
	if err != nil {
		return err
	}
	return b.Check()
}

func TestEveryChangeAndCutIsRefused(t *testing.T) {
	sound := sample(t)
	must.Succeed(t, check(sound))
	for i := range sound {
		changed := bytes.Clone(sound)
		if changed[i] ^= 1; check(changed) == nil || check(sound[:i]) == nil {
			t.Fatalf("a change or a cut at byte %d passed", i)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	newer := bytes.NewBufferString(magic)
	out := bufio.NewWriter(newer)
	must.Succeed(t, errors.Join(writeFrame(out, []byte{formatVersion + 1}), out.Flush()))
	if err := check(newer.Bytes()); err == nil || !strings.Contains(err.Error(), "use the newer Ferry") {
		t.Fatalf("got %v", err)
	}
}

func TestNoNodeStartsOnAnInterruptedRestore(t *testing.T) {
	sound, dir := sample(t), t.TempDir()
	b, err := Open(io.MultiReader(bytes.NewReader(sound[:len(sound)-20]), iotest.ErrReader(io.ErrClosedPipe)))
	must.Succeed(t, err)
	f, err := folder.Open(disk.OS{}, dir, "n1", "")
	must.Succeed(t, err)
	if err := errors.Join(b.Restore(f), f.Close()); !errors.Is(err, io.ErrClosedPipe) {
		t.Fatalf("the restore gave %v", err)
	}
	if _, err := folder.Open(disk.OS{}, dir, "n1", ""); err == nil || !strings.Contains(err.Error(), "restore was interrupted") {
		t.Fatalf("opening the folder gave %v", err)
	}
}

func FuzzBackup(f *testing.F) {
	sound := sample(f)
	f.Add(sound)
	f.Fuzz(func(t *testing.T, data []byte) {
		if check(data) == nil && !bytes.Contains(data, sound[len(sound)-12:]) {
			t.Fatal("a backup without its last frame passed")
		}
	})
}
