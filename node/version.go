package node

import (
	"context"
	"runtime/debug"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/membership"
)

// Release returns what the Go toolchain stamped on this program from the repository's tags.
func Release() string {
	if info, ok := debug.ReadBuildInfo(); ok {
		return info.Main.Version
	}
	return "(devel)"
}

// version returns the cluster's version, as this node has applied it.
func (n *Node) version() fsm.Version {
	return max(fsm.Version(n.machine.version.Load()), fsm.OldestVersion)
}

// Finalize raises the cluster's version to the newest that its members support, if they all support the same, and returns it.
func (n *Node) Finalize(ctx context.Context, caller fsm.Caller) (fsm.Version, error) {
	s, err := n.sessionForAdministrator(ctx, caller)
	if err != nil {
		return 0, err
	}
	members := n.statusWithin(ctx, decisionTimeout).Nodes
	cmd := &fsm.Finalize{}
	for _, member := range members {
		if member.Report == nil {
			return 0, fsm.Refuse(fsm.Conflict, "node %s does not answer, so its version is not known; start it, or run `ferry cluster remove %[1]s`", member.Name)
		}
		cmd.Version = max(cmd.Version, member.Report.NewestVersion)
	}
	for _, member := range members {
		if newest := member.Report.NewestVersion; newest < cmd.Version {
			return 0, fsm.Refuse(fsm.Conflict, "node %s supports versions up to %d, and another up to %d; upgrade every node first", member.Name, newest, cmd.Version)
		}
	}
	return cmd.Version, s.doFor(ctx, caller, cmd, fsm.Changed("finalized the cluster", "version", cmd.Version))
}

// foundersVersion returns the newest version that gossip shows every member to support. A new cluster starts at it.
func (n *Node) foundersVersion() fsm.Version {
	seen, version := n.config.Gossip.Members(), fsm.NewestVersion
	for _, member := range n.Cluster().Nodes {
		i := slices.IndexFunc(seen, func(m membership.Member) bool { return m.ID == member.ID })
		if i < 0 {
			return fsm.OldestVersion
		}
		version = min(version, seen[i].NewestVersion)
	}
	return version
}
