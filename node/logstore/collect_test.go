package logstore

import (
	"bytes"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/disk/disktest"
)

func TestLiveIgnoresOrderAndRepeats(t *testing.T) {
	var refs, want []message.Ref
	for index := uint64(1); index <= 3000; index++ {
		refs = append(refs,
			message.Ref{Index: index, Offset: 5, Size: 95},
			message.Ref{Index: index, Offset: 100 + maxGap, Size: 10},
			message.Ref{Index: index, Offset: 111 + 2*maxGap, Size: 10})
		want = append(want, message.Ref{Index: index, Offset: 5, Size: 105 + maxGap}, refs[len(refs)-1])
	}
	shuffled := slices.Repeat(refs, 8)
	seeded(1).Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	for _, live := range []*Live{liveSet(refs...), liveSet(shuffled...)} {
		if len(live.spans) > 2*len(refs) {
			t.Errorf("%d spans are held for %d messages", len(live.spans), len(refs))
		}
		if !slices.Equal(live.sorted(), want) {
			t.Errorf("got spans %v...", live.sorted()[:4])
		}
	}
}

func TestCollectFreesWhatIsDead(t *testing.T) {
	w := filled(t)
	dead := w.live[0]
	w.takeSnapshot(w.random, 40, 1)
	must(t, w.store.Collect(w.snapshot, new(Live), 20))
	if first, _ := w.store.FirstIndex(); first == 1 || first >= 20 {
		t.Errorf("keeping from 20, the log starts at %d", first)
	}
	w.collect(40, 1)
	if sealed, kept := w.paths(sealedFile), w.paths(keptFile); len(sealed) != 1 || len(kept) != 0 {
		t.Errorf("want one segment for lagging followers, got %v and %v", sealed, kept)
	}
	if _, err := w.store.Read(dead); !errors.Is(err, ErrGone) {
		t.Errorf("reading a collected message gave: %v", err)
	}

	if spares := w.paths(spareFile); len(spares) != maxSpares {
		t.Fatalf("spares: %v", spares)
	}
	for range 10 {
		crashed := &workload{t: t, files: w.files.Crash(w.random), store: w.store}
		if sealed := crashed.paths(sealedFile); len(sealed) != 1 {
			t.Fatalf("a crash brought back a segment that may be written over: %v", sealed)
		}
	}
	w.files.SetHook(func(op disktest.Op, path string) error {
		if op == disktest.Create {
			t.Fatalf("%s was created while there was a spare", path)
		}
		return nil
	})
	for len(w.paths(spareFile)) > 0 {
		w.append(1)
	}
}

func TestCollectSettlesAndKeepsTheLogSmall(t *testing.T) {
	w := newWorkload(t, 1)
	for range 40 {
		for range 8 {
			w.append(2)
		}
		// One message of each round lives on, and an old one dies now and then.
		survivors := len(w.pinned) + 1
		w.live = w.live[:survivors]
		w.collect(w.last(), 0.02)

		w.files.SetHook(func(op disktest.Op, path string) error {
			t.Fatalf("collecting the same set again made a call: %s %s", op, path)
			return nil
		})
		w.collect(w.last(), 0)
		w.files.SetHook(nil)
	}
	must(t, w.check(w.store))
	var size int64
	kept := w.list(keptFile)
	for _, fileSize := range kept {
		size += fileSize
	}
	if live := keptSize(w.pinned); size > 2*live+int64(len(kept))*2*fileHeaderBytes || len(w.paths(sealedFile)) > 1 {
		t.Errorf("%d live bytes take %d in kept files, and %v", live, size, w.paths(sealedFile))
	}
}

func TestSmallKeptFilesMerge(t *testing.T) {
	w := newWorkload(t, 1)
	for index := uint64(1); index <= 40; index++ {
		w.entries = append(w.entries, sized(index, testSegmentBytes-100))
		w.live = append(w.live, message.Ref{Index: index, Offset: 9, Size: 1})
		must(t, w.store.StoreLog(w.entries[index-1]))
		w.collect(index, 0)
	}
	must(t, w.check(w.store))
	if kept := w.paths(keptFile); len(kept) > 8 { // Five fragments make a file that is no longer small.
		t.Errorf("40 messages are in %d kept files", len(kept))
	}
}

func TestCollectStallsNeitherAppendsNorReads(t *testing.T) {
	w := filled(t)
	inside, calls := false, 0
	w.files.SetHook(func(op disktest.Op, _ string) error {
		if !inside && op != disktest.Read && op != disktest.Open {
			inside, calls = true, calls+1
			w.append(1) // This would never return if Collect held a lock that it needs.
			must(t, w.check(w.store))
			inside = false
		}
		return nil
	})
	w.collect(40, 0.8)
	if calls == 0 {
		t.Error("nothing was collected")
	}
}

func TestReadsBesideCollection(t *testing.T) {
	w := filled(t)
	var (
		current atomic.Pointer[model]
		stop    atomic.Bool
		readers sync.WaitGroup
	)
	publish := func() { current.Store(new(w.clone())) }
	publish()
	for seed := range uint64(3) {
		readers.Go(func() {
			for random := seeded(seed); !stop.Load(); {
				m := current.Load()
				ref := m.live[random.IntN(len(m.live))]
				data, err := w.store.Read(ref)
				if errors.Is(err, ErrGone) && !slices.Contains(current.Load().live, ref) {
					continue
				}
				if err != nil || !bytes.Equal(data, m.body(ref)) {
					t.Errorf("message %v is wrong: %v", ref, err)
					return
				}
			}
		})
	}
	defer readers.Wait()
	defer stop.Store(true)
	for range 60 {
		for range 6 {
			w.append(2)
		}
		publish()
		w.takeSnapshot(w.random, w.last()-5, 0.6)
		publish()
		must(t, w.store.Collect(w.snapshot, liveSet(w.pinned...), w.last()))
	}
}
