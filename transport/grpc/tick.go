package grpc

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/node"
)

// Every connection gets a tick each second, since a consumer can tell a frozen node from an empty queue in no other way.
// So an idle one costs a write a second, and this file keeps it from costing much else.
const (
	connectTick = time.Second
	// Ticks fall due in slots, so that many share one wake-up of the process. A slot of 10,000 connections has 100.
	tickSlots = 100
	tickBurst = 64
)

var tickEpoch = time.Now()

// A tickSlot is how far into each second a connection's ticks fall.
type tickSlot time.Duration

func randomSlot() tickSlot {
	return tickSlot(connectTick / tickSlots * rand.N[time.Duration](tickSlots))
}

func (s tickSlot) untilNext() time.Duration {
	return connectTick - (time.Since(tickEpoch)+time.Duration(s))%connectTick
}

// ticks is what the ticks of all connections share.
type ticks struct {
	mu        sync.Mutex
	count     int
	addresses []string
	read      time.Time
}

// changed returns the cluster's addresses if they are not the known ones. After a stall, thousands of ticks are due at once, and each
// would have its connection borrow a buffer before any had written. So they pass in bursts, and the writers run between those.
func (t *ticks) changed(n *node.Node, known []string) []string {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.count++; t.count%tickBurst == 0 {
		runtime.Gosched()
	}
	if time.Since(t.read) > connectTick/10 {
		t.addresses, t.read = clientAddresses(n), time.Now()
	}
	if slices.Equal(t.addresses, known) {
		return nil
	}
	return t.addresses
}
