package node

import (
	"time"

	"github.com/ferrymq/ferry/node/folder"
)

// Timings hear how long things took, on the path of messages, so they must be quick. Either may be nil.
type Timings struct {
	Confirm func(time.Duration) // For each command with messages, from when it is let in until it is applied.
	Sync    func(time.Duration) // For each append to the log.
}

// Vitals are what a node's metrics have beyond its Report.
type Vitals struct {
	Name               string
	Connections        map[Protocol]int
	LowDisk, LowMemory bool
	Written            int64 // To the log, since the node started.

	Leads, HasLeader bool
	Term, Committed  uint64
	Elections        uint64 // Those that it has seen won, since it started.
}

// Vitals needs no majority.
func (n *Node) Vitals() Vitals {
	leader := n.consensus.leader()
	v := Vitals{
		Name: folder.Name(n.id), Connections: map[Protocol]int{GRPC: 0, AMQP: 0, RocketMQ: 0},
		Leads: leader == n.id, HasLeader: leader != "", Elections: n.consensus.elections.Load(),
	}
	n.alarm.mu.Lock()
	v.LowDisk, v.LowMemory = n.alarm.lowDisk.Load(), n.alarm.lowMemory
	n.alarm.mu.Unlock()
	if r := n.Raft(); r != nil { // Until then the log may be under repair.
		v.Term, v.Committed, v.Written = r.CurrentTerm(), r.CommitIndex(), n.storage.log.Written()
	}
	if s, err := n.ownSession(); err == nil {
		s.handles.mu.Lock()
		defer s.handles.mu.Unlock()
		for _, conn := range s.handles.connections {
			v.Connections[conn.client.Protocol]++
		}
	}
	return v
}

// uptime reads only the monotonic clock, which is quicker than time.Now.
func (n *Node) uptime() time.Duration { return time.Since(n.machine.reckoning.began) }
