package main

import (
	"math"
	"runtime"
	"testing"
	"time"
)

func TestTheLimitIsTheLeastOfCoresDiskAndRoundTrips(t *testing.T) {
	const tiny, nano = 1e-18, 1e-9
	cores := float64(runtime.NumCPU())
	for _, c := range []struct {
		machine machine
		fanOut  bool
		want    limit
	}{
		{machine{loopbackCPU: nano, encryptedCPU: 3 * nano, syncedCPU: nano, syncedTime: tiny, sync: tiny}, false, limit{cores / 11e-6, "cores"}},
		{machine{loopbackCPU: 2 * nano, syncedTime: tiny, sync: tiny}, true, limit{cores / 2.1e-6, "cores"}},
		{machine{syncedTime: 100 * nano, sync: tiny}, true, limit{100_000, "disk"}},
		{machine{syncedTime: tiny, sync: 0.006, hop: 0.001}, false, limit{3_000, "round trips"}},
	} {
		s := shape(1000, 3, 10, 10, 500, queueEach)
		s.FanOut = c.fanOut
		if got := c.machine.limit(s, 3, time.Microsecond); got.setBy != c.want.setBy || math.Abs(got.rate/c.want.rate-1) > 1e-6 {
			t.Errorf("%#v gives %v, want %v", c.machine, got, c.want)
		}
	}
}

func TestALoneNodeWaitsForNoFollower(t *testing.T) {
	m := machine{syncedTime: 1e-18, sync: 0.008, hop: 0.001}
	if got := m.limit(shape(1000, 3, 10, 10, 500), 1, time.Microsecond); math.Abs(got.rate-3000) > 1e-3 {
		t.Errorf("got %v, want 3000 a second", got)
	}
}
