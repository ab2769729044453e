package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// Go lets garbage grow as large as all that is live. That doubles a node's memory, and buys nothing where garbage comes
// slowly, or where what is live has no pointers to follow, as with a backlog. So the room for garbage is the lesser of
// what the node makes in garbageIntervals and twice what a collection has to scan, but at least minGarbageBytes.
const (
	paceInterval     = 250 * time.Millisecond
	garbageIntervals = 12
	minGarbageBytes  = 48 << 20
	minGCPercent     = 10
	maxGCPercent     = 100
)

// paceCollector follows the node's load until ctx ends, unless the operator has set GOGC.
func paceCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/total:bytes"},
	}
	var before uint64
	for ticks, percent := time.Tick(paceInterval), maxGCPercent; ; {
		select {
		case <-ticks:
		case <-ctx.Done():
			return
		}
		metrics.Read(samples)
		allocated, live := samples[0].Value.Uint64(), samples[1].Value.Uint64()+samples[2].Value.Uint64()
		if next := gcPercent(allocated-before, live, samples[3].Value.Uint64()); next != percent {
			percent = next
			debug.SetGCPercent(percent)
		}
		before = allocated
	}
}

// gcPercent goes in steps of minGCPercent, since each change stops the world for a moment.
func gcPercent(allocatedInInterval, live, scanned uint64) int {
	percent := 100 * max(min(garbageIntervals*allocatedInInterval, 2*scanned), minGarbageBytes) / max(live, 1)
	return int(min(max(percent-percent%minGCPercent, minGCPercent), maxGCPercent))
}
