package fsm

import (
	"bytes"
	"flag"
	"fmt"
	"reflect"
	"runtime/debug"
	"sync"
	"testing"
)

var seeds = flag.Uint64("seeds", 20, "how many random logs each property test tries")

func eachSeed(t *testing.T, test func(*testing.T, generator)) {
	defer debug.SetGCPercent(debug.SetGCPercent(1000)) // The checks make much garbage on a tiny heap.
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) { test(t, newGenerator(newCluster(t), seed)) })
	}
}

func TestEveryMessageIsAccountedFor(t *testing.T) {
	succeeded, refusals, discards, logs := map[kind]bool{}, map[Code]bool{}, map[int]bool{}, uint64(0)
	reached := map[milestone]int{}
	eachSeed(t, func(_ *testing.T, g generator) {
		l := newLedger(g.cluster, reached)
		for range 1500 {
			if g.oneIn(8) {
				g.disturb()
				l.step("leader", request{cmd: &Barrier{}})
			}
			if g.oneIn(25) {
				l.checkPeek(1 + g.IntN(4))
			}
			r, node := g.request()
			if result, answered := l.step(node, r); answered {
				succeeded[kindOf(r.cmd)] = succeeded[kindOf(r.cmd)] || result.Err == nil
				refusals[CodeOf(result.Err)] = true
				for _, refusal := range result.Refusals {
					refusals[CodeOf(refusal.Err)] = true
				}
			}
		}
		for _, v := range g.state.vhosts {
			for reason, count := range v.discarded {
				discards[reason] = discards[reason] || count > 0
			}
		}
		logs++
	})
	if t.Failed() || logs < *seeds {
		return
	}
	for i, info := range kinds {
		if !succeeded[kind(i)] {
			t.Errorf("no %T succeeded", info.make())
		}
	}
	for _, code := range []Code{Invalid, Unauthenticated, Forbidden, NotFound, Conflict, Locked, Unroutable, Unavailable, Full, InUse} {
		if !refusals[code] {
			t.Errorf("nothing was refused as %s", codeNames[code])
		}
	}
	for reason, name := range discardReasonNames {
		if !discards[reason] {
			t.Errorf("nothing was discarded as %s", name)
		}
	}
	for _, m := range milestones {
		if reached[m] == 0 {
			t.Errorf("it never happened that %s", m)
		} else if testing.Verbose() {
			t.Logf("%5d times, %s", reached[m], m)
		}
	}
}

// A twin gets a Barrier in place of each command that is refused.
func TestRefusalChangesNothing(t *testing.T) {
	eachSeed(t, func(t *testing.T, g generator) {
		twin := restored(t, g.state)
		for range 300 {
			if g.oneIn(8) {
				g.disturb()
			}
			r, node := g.request()
			answers := g.commit(g.batch(node, r)).Answers
			entry := g.log[len(g.log)-1]
			if len(answers) == 0 || answers[0].Err == nil {
				mustApply(t, twin, entry)
				continue
			}
			barrier := AppendCommand(StartBatch(nil, g.sender(node).id, g.sender(node).batches), Caller{}, &Barrier{})
			entry.Data = AppendBatch(EntryHeader(g.stamp), barrier)
			if mustApply(t, twin, entry); !bytes.Equal(twin.Snapshot().Encode(), g.state.Snapshot().Encode()) {
				t.Fatalf("%T was refused (%v) and changed the state", r.cmd, answers[0].Err)
			}
		}
	})
}

func TestEveryRouteReachesTheSameState(t *testing.T) {
	eachSeed(t, func(t *testing.T, g generator) {
		again, throughSnapshots := New(), New()
		mustApply(t, again, g.log[0])
		mustApply(t, throughSnapshots, g.log[0])
		for range 200 {
			if g.oneIn(2) {
				g.disturb()
			}
			if g.oneIn(5) {
				throughSnapshots = restored(t, throughSnapshots)
			}
			want := normalized(g.commit(g.crowd()...))
			entry := g.log[len(g.log)-1]
			for _, replica := range []*State{again, throughSnapshots} {
				if got := normalized(mustApply(t, replica, entry)); !reflect.DeepEqual(got, want) {
					t.Fatalf("entry %d (snapshots=%v) has effects\n%+v, want\n%+v", entry.Index, replica != again, got, want)
				}
			}
			if checkInvariants(t, throughSnapshots); !bytes.Equal(throughSnapshots.Snapshot().Encode(), g.state.Snapshot().Encode()) {
				t.Fatalf("after entry %d, a replay through snapshots is in another state", entry.Index)
			}
		}
		if !bytes.Equal(again.Snapshot().Encode(), g.state.Snapshot().Encode()) {
			t.Error("a replay ends in another state")
		}
	})
}

// normalized makes the lists that keep their buffers equal whether or not they have one.
func normalized(e *Effects) Effects {
	copied := *e
	copied.Answers, copied.Deliveries = append([]Answer{}, e.Answers...), append([]Delivery{}, e.Deliveries...)
	return copied
}

// Each snapshot is encoded at once, while the log goes on (for the race detector), and at the end.
func TestSnapshotIsUnchangedByWhatFollows(t *testing.T) {
	eachSeed(t, func(t *testing.T, g generator) {
		taken := map[*Snapshot][]byte{}
		var encoders sync.WaitGroup
		for range 20 {
			snap := g.state.Snapshot()
			taken[snap] = snap.Encode()
			encoders.Go(func() { snap.Encode() })
			for range 8 {
				g.disturb()
				g.commit(g.crowd()...)
			}
		}
		encoders.Wait()
		for snap, want := range taken {
			if !bytes.Equal(snap.Encode(), want) {
				t.Fatal("a snapshot has changed since it was taken")
			}
		}
	})
}
