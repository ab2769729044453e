package main

import (
	"fmt"
	"runtime"
	"time"

	"github.com/ferrymq/ferry/internal/load"
)

// A limit is the rate that no broker which replicates, encrypts and syncs as Ferry does could pass on this machine.
type limit struct {
	rate  float64
	setBy string
}

// quickest is the least time from a client's word to a delivery: to the leader, to a follower, a sync, back, and to the consumer.
func (m machine) quickest(nodes int) float64 {
	if nodes == 1 {
		return m.sync + 2*m.hop
	}
	return m.sync + 4*m.hop
}

// limit counts only the moving of bodies, and what the client was seen to cost for each delivery.
func (m machine) limit(s load.Shape, nodes int, client time.Duration) limit {
	copies, followers := 1.0, float64(nodes-1)
	if s.FanOut {
		copies = float64(s.Queues)
	}
	stored := float64(s.Size) / copies // For each delivery.
	// The client's ends of its sockets are in its own cost. All but the leader's publishers' messages are forwarded.
	cpu := client.Seconds() + (stored+float64(s.Size))*m.loopbackCPU/2 + stored*((followers+followers/float64(nodes))*m.encryptedCPU+m.syncedCPU)
	underWay := min(float64(s.Publishers*s.Unconfirmed)*copies, float64(s.Consumers*s.Prefetch))

	least := limit{float64(runtime.NumCPU()) / cpu, "cores"}
	for _, other := range []limit{{1 / (stored * m.syncedTime), "disk"}, {underWay / m.quickest(nodes), "round trips"}} {
		if other.rate < least.rate {
			least = other
		}
	}
	return least
}

func (m machine) describe(nodes int) string {
	const gb, microsecond = 1e9, 1e-6
	return fmt.Sprintf("One core moves %.1f GB/s over loopback, and %.1f GB/s with TLS. All nodes at once can each sync %.2f GB/s, with %.1f of a core.\n"+
		"When idle, a sync takes %.0f µs and a hop %.0f µs, so a delivery takes at least %.0f µs.",
		1/m.loopbackCPU/gb, 1/m.encryptedCPU/gb, 1/m.syncedTime/gb, m.syncedCPU/m.syncedTime,
		m.sync/microsecond, m.hop/microsecond, m.quickest(nodes)/microsecond)
}
