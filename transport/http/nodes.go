package http

import (
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/node"
)

// A member is running if it has just answered this node. No partition divides the cluster, so none is ever listed.
type member struct {
	Name         string   `json:"name"`
	Type         string   `json:"type"`
	Running      bool     `json:"running"`
	BeingDrained bool     `json:"being_drained"`
	MemoryAlarm  bool     `json:"mem_alarm"`
	DiskAlarm    bool     `json:"disk_free_alarm"`
	DiskFree     *int64   `json:"disk_free,omitempty"`
	Partitions   []string `json:"partitions"`
}

func (c *call) members() []member {
	alarms := c.node.Alarms()
	return lists.Map(c.node.Status(c.ctx).Nodes, func(m node.Member) member {
		described := member{
			Name: m.Name, Type: "disc", Running: m.Report != nil, BeingDrained: m.Drained, Partitions: []string{},
			MemoryAlarm: slices.Contains(alarms, node.Alarm{Node: m.Name, Resource: fsm.LowMemory}),
			DiskAlarm:   slices.Contains(alarms, node.Alarm{Node: m.Name, Resource: fsm.LowDisk}),
		}
		if m.Report != nil {
			described.DiskFree = &m.Report.DiskFreeBytes
		}
		return described
	})
}

func (c *call) listNodes() error {
	return sendAll(c, c.members(), func(m member) string { return m.Name })
}

func (c *call) getNode() error {
	for _, m := range c.members() {
		if m.Name == c.names["node"] {
			return c.send(m)
		}
	}
	return fsm.Refuse(fsm.NotFound, "the cluster has no node %.300q; list them at /api/nodes", c.names["node"])
}
