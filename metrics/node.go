package metrics

import (
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
)

// node adds the series in which each node speaks of itself.
func (out scrape) node(n *node.Node) {
	report, vitals := n.Report(), n.Vitals()
	out.gauge("node_info", "Always 1.", "name", "release")(1, vitals.Name, report.Release)
	out.gauge("node_ready", "1 if the node serves clients, as /readyz says.")(oneIf(n.Ready() == nil))
	connections := out.gauge("node_connections", "Clients' connections to this node.", "protocol")
	for protocol, count := range vitals.Connections {
		connections(float64(count), string(protocol))
	}
	alarm := out.gauge("node_alarm", "1 while the node is so low on a resource that all the cluster's publishers are held.", "resource")
	alarm(oneIf(vitals.LowDisk), string(fsm.LowDisk))
	alarm(oneIf(vitals.LowMemory), string(fsm.LowMemory))
	out.gauge("node_data_bytes", "The size of the data folder.")(float64(report.DataBytes))
	out.gauge("node_disk_free_bytes", "What is free on the data folder's disk.")(float64(report.DiskFreeBytes))
	out.gauge("node_disk_size_bytes", "The size of that disk.")(float64(report.DiskTotalBytes))
	out.counter("node_written_bytes_total", "What has been appended to the log.")(float64(vitals.Written))
	out.counter("node_repairs_total", "Damaged files that have been made good.")(float64(report.Repairs))
	out.gauge("node_damaged_files", "Damaged files that wait for a repair.")(float64(len(n.Damage().Unrepaired)))

	out.gauge("raft_leader", "1 if this node leads.")(oneIf(vitals.Leads))
	out.gauge("raft_has_leader", "1 if this node knows of a leader.")(oneIf(vitals.HasLeader))
	out.gauge("raft_term", "This node's term.")(float64(vitals.Term))
	out.gauge("raft_commit_index", "The last entry that this node knows to be committed.")(float64(vitals.Committed))
	out.gauge("raft_applied_index", "The last entry of commands that this node has applied.")(float64(report.Applied))
	out.counter("raft_elections_total", "The elections that this node has seen won.")(float64(vitals.Elections))
}
