package logstore

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/disk/disktest"
)

func noPeers(refs []message.Ref) [][]byte { return make([][]byte, len(refs)) }

// fetch stands for a peer with all that is live.
func (m model) fetch(refs []message.Ref) (bodies [][]byte) {
	for _, ref := range refs {
		bodies = append(bodies, m.body(ref))
	}
	return bodies
}

// repairAll does what a node does about damage, and returns how many messages it fetched.
func (w *workload) repairAll(fetch Fetch) (fetched int, err error) {
	must(w.t, w.store.SealDamagedTail())
	for _, d := range w.store.Damage() {
		count, failure := w.store.Repair(d, w.snapshot, slices.Clone(between(w.pinned, d.First, d.Last)), fetch)
		fetched, err = fetched+count, errors.Join(err, failure)
	}
	return fetched, err
}

func (w *workload) scrub() []Damage {
	must(w.t, w.store.Scrub(w.t.Context(), func(int) {}))
	return w.store.Damage()
}

// harm changes, cuts short or removes the part of a file that counts.
func (w *workload) harm(seg segment) {
	data, err := disk.ReadFile(w.files, seg.path)
	must(w.t, err)
	table, err := seg.scanner(bytes.NewReader(data)).scan()
	must(w.t, err)
	at := w.random.Int64N(table.end())
	switch w.random.IntN(4) {
	case 0:
		must(w.t, w.files.Remove(seg.path))
	case 1:
		must(w.t, disk.WriteFile(w.files, seg.path, data[:at]))
	case 2:
		clear(data[at:min(at+512, table.end())])
		fallthrough
	default:
		data[at] ^= 0xa5
		must(w.t, disk.WriteFile(w.files, seg.path, data))
	}
}

func TestAnyDamageIsFoundAndRepaired(t *testing.T) {
	for seed := range uint64(300) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newWorkload(t, seed)
			for range 25 {
				w.step()
			}
			w.append(1)
			w.takeSnapshot(w.random, w.last(), 0.2)
			segments := slices.Clone(w.store.segments)
			w.random.Shuffle(len(segments), func(i, j int) { segments[i], segments[j] = segments[j], segments[i] })
			harmed := segments[:1+w.random.IntN(min(3, len(segments)))]
			for _, seg := range harmed {
				w.harm(seg)
			}
			if seed%2 == 0 {
				if found := w.scrub(); len(found) != len(harmed) {
					t.Fatalf("%d files were harmed, and the scrub found %v", len(harmed), found)
				}
			} else {
				w.files = w.files.Clone()
				if _, err := openStore(w.files.Clone(), w.snapshot); err != nil {
					wantDamage(t, err, testFolder)
					w.store, err = Open(testFolder, Options{FS: w.files, SegmentBytes: testSegmentBytes, Snapshot: w.snapshot, DropAboveSnapshot: true})
					must(t, err)
				} else {
					w.open()
				}
				w.store.Verify(liveSet(w.pinned...))
				w.scrub()
			}
			for _, ref := range w.pinned {
				if _, err := w.store.Read(ref); err != nil && !errors.Is(err, ErrDamaged) {
					t.Fatalf("live message %v gave: %v", ref, err)
				}
			}
			_, err := w.repairAll(w.fetch)
			must(t, errors.Join(err, w.check(w.store)))
			w.append(2)
			if found := w.scrub(); found != nil {
				t.Fatalf("damage is left: %v", found)
			}
			_, err = w.recovered(w.files.Crash(w.random))
			must(t, err)
		})
	}
}

// withFlippedMessage returns a reopened workload in which one live message of a cold file has a changed byte.
func withFlippedMessage(t *testing.T, which int) (*workload, message.Ref) {
	w := filled(t)
	w.takeSnapshot(w.random, 40, 0)
	ref, seg := w.pinned[which], w.store.segments[0]
	at, found := seg.table.find(ref)
	if !found {
		t.Fatalf("message %v is not in the first file", ref)
	}
	flip(t, w.files, seg.path, at.position+recordHeaderBytes+int64(ref.Offset))
	must(t, w.store.Close())
	w.open()
	wantDamage(t, w.store.Diagnose(ref), seg.path)
	return w, ref
}

func TestOnlyTheDamagedMessageIsFetchedAndFromAPeerThatIsDamagedToo(t *testing.T) {
	w, ref := withFlippedMessage(t, 0)
	peer, other := withFlippedMessage(t, 1)
	if ref.Index != other.Index {
		t.Fatal("the messages are in different entries, so the test shows too little")
	}
	if fetched, err := w.repairAll(peer.store.Salvage); fetched != 1 || err != nil {
		t.Fatalf("fetched %d, %v", fetched, err)
	}
	must(t, errors.Join(w.check(w.store), w.store.Diagnose(ref)))
}

func TestWithoutASoundCopyNothingChangesUntilTheMessageDies(t *testing.T) {
	w, ref := withFlippedMessage(t, 1)
	for _, fetch := range []Fetch{noPeers, func([]message.Ref) [][]byte { return [][]byte{make([]byte, ref.Size)} }} {
		if _, err := w.repairAll(fetch); !errors.Is(err, ErrNoCopy) || len(w.store.Damage()) != 1 || len(w.list(temporaryFile)) != 0 {
			t.Fatalf("got %v, with %v damaged", err, w.store.Damage())
		}
	}
	w.live = slices.Delete(w.live, 1, 2)
	w.takeSnapshot(w.random, 40, 0)
	_, err := w.repairAll(noPeers)
	must(t, errors.Join(err, w.check(w.store)))
	if err := w.store.Diagnose(ref); !errors.Is(err, ErrGone) || w.store.Damage() != nil {
		t.Fatalf("the dead message gave %v", err)
	}
}

func TestACrashDuringARepairLeavesItDoneOrUndone(t *testing.T) {
	w, _ := withFlippedMessage(t, 0)
	w.files.SetHook(func(op disktest.Op, path string) error {
		if op != disktest.Read && op != disktest.Open {
			after := &workload{t: t, files: w.files.Crash(w.random), model: w.model}
			after.open()
			after.scrub()
			_, err := after.repairAll(w.fetch)
			if err = errors.Join(err, after.check(after.store)); err != nil {
				t.Fatalf("power lost before %s %s: %v", op, path, err)
			}
		}
		return nil
	})
	_, err := w.repairAll(w.fetch)
	must(t, err)
}

func TestDamageFoundByAReadIsNotedAndTheLogGoesOn(t *testing.T) {
	for name, offset := range map[string]int64{"header": fileHeaderBytes + 20, "data": fileHeaderBytes + recordHeaderBytes} {
		for reading, read := range map[string]func(*testing.T, *workload){
			"GetLog": func(t *testing.T, w *workload) {
				if err := w.store.GetLog(1, new(raft.Log)); !errors.Is(err, raft.ErrLogNotFound) {
					t.Fatalf("got %v", err)
				}
			},
			"Collect": func(t *testing.T, w *workload) {
				must(t, w.store.Collect(w.snapshot, liveSet(message.Ref{Index: 1, Size: 1}), w.last()))
			},
			"Export": func(t *testing.T, w *workload) {
				export, err := w.store.Export(w.snapshot, liveSet(w.pinned...))
				must(t, err)
				defer export.Close()
				_, _, err = export.Next(0)
				wantDamage(t, err, testFolder)
			},
		} {
			t.Run(name+" in "+reading, func(t *testing.T) {
				w := filled(t)
				w.takeSnapshot(w.random, 40, 0)
				path := w.paths(sealedFile)[0]
				flip(t, w.files, path, offset)
				must(t, w.store.Close())
				w.open()
				read(t, w)
				if found := w.store.Damage(); len(found) != 1 || len(w.store.DamageFound()) != 1 {
					t.Fatalf("noted %v", found)
				}
				wantDamage(t, w.store.Damage()[0].Err, path)
				w.append(1)
			})
		}
	}
}

func TestAScrubBesideAppendsAndCollectionsFindsNothing(t *testing.T) {
	w := filled(t)
	for range 10 {
		must(t, w.store.Scrub(t.Context(), func(int) {
			w.append(1)
			if w.deleteSuffix(); w.random.IntN(2) == 0 {
				w.append(3)
				w.collect(w.last(), 0.9)
			}
		}))
	}
	if found := w.store.Damage(); found != nil {
		t.Fatalf("found %v", found)
	}
}
