package node

import (
	"fmt"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

// An Alarm is an fsm.Alarm as operators see it.
type Alarm struct {
	Node     string       `json:"node"`
	Resource fsm.Resource `json:"resource"`
}

func showAlarm(a fsm.Alarm) Alarm { return Alarm{folder.Name(a.Node), a.Low} }

var alarmRemedies = map[fsm.Resource]string{fsm.LowDisk: "free some space", fsm.LowMemory: "raise its limit"}

// String is the reason that publishers are given.
func (a Alarm) String() string {
	return fmt.Sprintf("node %s is low on %s; drain queues or %s", a.Node, a.Resource, alarmRemedies[a.Resource])
}

// Alarms lists those that the nodes have raised, one at most for each.
func (n *Node) Alarms() (raised []Alarm) {
	n.machine.view(func(state *fsm.State) {
		for _, a := range state.Alarms() {
			raised = append(raised, showAlarm(a))
		}
	})
	return raised
}
