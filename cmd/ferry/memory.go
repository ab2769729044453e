package main

import (
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"github.com/ferrymq/ferry/node"
)

// obeyMemoryLimit returns the least of a given limit, GOMEMLIMIT, the container's and the machine's memory,
// and has the garbage collector keep to it. Zero gives none.
func obeyMemoryLimit(given int64) int64 {
	limit := uint64(debug.SetMemoryLimit(-1))
	for _, source := range []memlimit.Provider{memlimit.Limit(uint64(given)), memlimit.FromCgroup, memlimit.FromSystem} {
		if bytes, err := source(); err == nil && bytes > 0 {
			limit = min(limit, bytes)
		}
	}
	if limit == math.MaxInt64 {
		return 0
	}
	debug.SetMemoryLimit(node.HeapLimit(int64(limit)))
	return int64(limit)
}
