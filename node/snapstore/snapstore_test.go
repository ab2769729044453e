package snapstore

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/disk/disktest"
)

const dir = "/snapshots"

var members = raft.Configuration{Servers: []raft.Server{{ID: "a", Address: "a"}, {Suffrage: raft.Nonvoter, ID: "b", Address: "b"}}}

func stateAt(index uint64) string { return strings.Repeat(fmt.Sprint(index), 300*int(index)) }

func store(t *testing.T, s *Store, index uint64) {
	sink, err := s.Create(raft.SnapshotVersionMax, index, 7, members, 3, nil)
	must.Succeed(t, err)
	_, err = sink.Write([]byte(stateAt(index)))
	must.Succeed(t, errors.Join(err, sink.Close()))
}

func TestACrashAtAnyStepLeavesTheOldSnapshotOrTheNew(t *testing.T) {
	files, luck := disktest.New(), rand.New(rand.NewPCG(1, 0))
	s, err := Open(files, dir)
	must.Succeed(t, err)
	store(t, s, 1)
	for index := uint64(2); index < 10; index++ {
		files.SetHook(func(op disktest.Op, _ string) error {
			found, err := Open(files.Crash(luck), dir)
			must.Succeed(t, err)
			if meta, state, err := found.Read(); err != nil || meta.Index < index-1 || string(state) != stateAt(meta.Index) {
				t.Fatalf("power lost before %s of snapshot %d left %+v, %v", op, index, meta, err)
			}
			store(t, found, 20) // What the crash left is not in the way.
			return nil
		})
		store(t, s, index)
	}
	files.SetHook(nil)
	reopened, err := Open(files.Crash(luck), dir)
	must.Succeed(t, err)
	if !reflect.DeepEqual(reopened.latest, s.latest) {
		t.Errorf("stored %+v, and found %+v", s.latest, reopened.latest)
	}
	if entries, _ := files.List(dir); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestEveryChangedByteIsDamage(t *testing.T) {
	files := disktest.New()
	s, err := Open(files, dir)
	must.Succeed(t, err)
	store(t, s, 1)
	sound, err := disk.ReadFile(files, s.latest.ID)
	must.Succeed(t, err)
	must.Succeed(t, s.Check())
	for i := range sound {
		changed := []byte(string(sound))
		changed[i] ^= 1
		for _, data := range [][]byte{changed, sound[:i]} {
			must.Succeed(t, disk.WriteFile(files, s.latest.ID, data))
			if _, err := Open(files, dir); !errors.Is(err, ErrDamaged) || !errors.Is(s.Check(), ErrDamaged) {
				t.Fatalf("at byte %d, got %v", i, err)
			}
		}
	}
	if _, _, err := s.Read(); !errors.Is(err, ErrDamaged) || s.Damage() == nil {
		t.Fatalf("a running store said %v", err)
	}
	if store(t, s, 2); s.Damage() != nil {
		t.Error("a new snapshot is taken to be damaged")
	}
}
