package fsm

import (
	"fmt"
	"maps"
	"reflect"
	"testing"
)

// checkStored compares the counts of bytes with the census.
func (a *audit) checkStored() {
	byVHost, byQueue := map[vhostID]int64{}, map[uint64]int64{}
	for id, seen := range a.found {
		if byVHost[seen.vhost] += int64(id.ref.Size); seen.standing == isWaiting || seen.standing == isHeld || seen.standing == isKept {
			byQueue[id.queue] += int64(id.ref.Size)
		}
	}
	for _, v := range a.vhosts {
		if v.stored != byVHost[v.id] {
			a.Fatalf("virtual host %q counts %d bytes, and stores %d", v.name, v.stored, byVHost[v.id])
		}
		for _, q := range v.queues {
			if q.stored != byQueue[q.id] {
				a.Fatalf("queue %q counts %d bytes, and stores %d", q.name, q.stored, byQueue[q.id])
			}
		}
	}
}

func TestEffectsKeepANodesQuotasCurrent(t *testing.T) {
	changes := 0
	eachSeed(t, func(t *testing.T, g generator) {
		followed := map[string]Usage{}
		g.commit(g.batch("n1", request{guest, &SetQuota{DefaultVHost, 1}}))
		for _, usage := range g.state.Quotas() {
			followed[usage.VHost] = usage
		}
		for range 200 {
			for _, usage := range g.commit(g.crowd()...).Usage {
				followed[usage.VHost] = usage
				changes++
			}
			maps.DeleteFunc(followed, func(_ string, usage Usage) bool { return usage.Quota == 0 })
			want := map[string]Usage{}
			for _, usage := range g.state.Quotas() {
				want[usage.VHost] = usage
			}
			if !maps.Equal(followed, want) {
				t.Fatalf("the effects lead to %v, want %v", followed, want)
			}
		}
	})
	if changes < int(*seeds) {
		t.Errorf("usage changed only %d times", changes)
	}
}

func TestLargestQueuesAreRankedOverallAndInEachVirtualHost(t *testing.T) {
	s := New()
	for vhost, sizes := range map[string][]int64{"a": {5, 0, 9, 1, 7, 2}, "b": {8, 0}, "c": {0}} {
		(&call{State: s}).createVHost(newVHost(vhost))
		for _, size := range sizes {
			s.addQueue(s.vhosts[vhost], &queue{id: s.newID(), name: fmt.Sprint("q", size), stored: size})
		}
	}
	want := Largest{
		Overall: []QueueSize{{"a", "q9", 9}, {"b", "q8", 8}, {"a", "q7", 7}},
		ByVHost: map[string][]QueueSize{"a": {{"a", "q9", 9}, {"a", "q7", 7}, {"a", "q5", 5}}, "b": {{"b", "q8", 8}}},
	}
	if got := s.Largest(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
