package node

import (
	"fmt"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

// A Resource is what a node can run low on.
type Resource string

// The resources.
const (
	LowDisk   Resource = "disk"
	LowMemory Resource = "memory"
)

// An Alarm holds all the cluster's publishers.
type Alarm struct {
	Node     string   `json:"node"`
	Resource Resource `json:"resource"`
}

var alarmRemedies = map[Resource]string{LowDisk: "free some space", LowMemory: "raise its limit"}

// String is the reason that the node gives the cluster.
func (a Alarm) String() string {
	return fmt.Sprintf("node %s is low on %s; drain queues or %s", a.Node, a.Resource, alarmRemedies[a.Resource])
}

// Alarms lists those that the nodes have raised, one at most for each.
func (n *Node) Alarms() (raised []Alarm) {
	n.machine.view(func(state *fsm.State) {
		for _, session := range state.ListSessions() {
			for resource := range alarmRemedies {
				if a := (Alarm{folder.Name(session.ID.Node), resource}); session.Alarm == a.String() {
					raised = append(raised, a)
				}
			}
		}
	})
	return raised
}
