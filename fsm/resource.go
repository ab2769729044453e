package fsm

import "github.com/ferrymq/ferry/wire"

// A Resource is what a node can run low on.
type Resource string

// The resources. These words are stored.
const (
	LowDisk   Resource = "disk"
	LowMemory Resource = "memory"
)

// An Alarm is a node's lack of a resource. Every node stores every message, so it holds all the cluster's publishers.
type Alarm struct {
	Node NodeID
	Low  Resource
}

// SetAlarm says what the node is low on, for as long as its session lasts. An empty resource lifts the alarm.
type SetAlarm struct {
	alwaysValid
	Low Resource
}

func (cmd *SetAlarm) code(c *wire.Coder) { wire.String(c, &cmd.Low) }

func (cmd *SetAlarm) apply(c *call) error {
	c.session.low = cmd.Low
	return nil
}

// Alarms lists those that are raised, one at most for each node.
func (s *State) Alarms() (raised []Alarm) {
	for _, latest := range inOrder(s.sessions) {
		if latest.low != "" {
			raised = append(raised, Alarm{latest.id.Node, latest.low})
		}
	}
	return raised
}

// Alarm returns the last of Alarms, or the zero value. It allocates nothing.
func (s *State) Alarm() (last Alarm) {
	for node, latest := range s.sessions {
		if latest.low != "" && node >= last.Node {
			last = Alarm{node, latest.low}
		}
	}
	return last
}
