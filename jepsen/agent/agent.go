// Package agent runs inside a node that was built with the tag "faults", and makes its clock, network and disk misbehave.
package agent

import (
	"encoding/json"
	"io"
	"os"
	"sync/atomic"
	"time"
)

// Orders are all that is wrong with a node. The zero value is health.
type Orders struct {
	Clock Clock
	// Links are by the address that the node dials, or at which it listens.
	Links map[string]Link
	Disk  DiskOrders
}

// A Clock is how wrong a wall clock is.
type Clock struct {
	Fault Fault
	Jump  time.Duration
	Drift float64 // Seconds gained for each second after Since.
	Since time.Time
}

// An Agent carries out orders.
type Agent struct {
	Network *Network
	Disk    *Disk
	witness *witness
	clock   atomic.Pointer[Clock]
}

// Start obeys a stream of Orders in JSON, and returns after the first. The process exits when the stream ends.
// A pipe suits a paused node, which finds its orders when it wakes.
func Start(orders io.Reader) *Agent {
	w := &witness{log: os.Stderr}
	a := &Agent{Network: newNetwork(w), Disk: newDisk(w, die), witness: w}
	decoder := json.NewDecoder(orders)
	obey := func() {
		var o Orders
		if err := decoder.Decode(&o); err != nil {
			w.say("this build takes orders from jepsen on standard input: %v", err)
			os.Exit(1)
		}
		a.clock.Store(&o.Clock)
		a.Network.obey(o.Links)
		a.Disk.obey(o.Disk)
	}
	obey()
	go func() {
		for {
			obey()
		}
	}()
	return a
}

// Wall returns what the wall clock shows at a moment.
func (a *Agent) Wall(moment time.Time) time.Time {
	c := a.clock.Load()
	if c.Fault != 0 {
		a.witness.biteOnce(c.Fault, "the wrong time is read")
	}
	if c.Drift != 0 {
		return moment.Add(c.Jump + time.Duration(c.Drift*float64(moment.Sub(c.Since))))
	}
	return moment.Add(c.Jump)
}

// die ends the process as SIGKILL does.
func die() {
	self, _ := os.FindProcess(os.Getpid()) // A process can find itself.
	_ = self.Kill()
	select {}
}
