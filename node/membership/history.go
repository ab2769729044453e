package membership

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

// This file is what nodes learn from meeting: that one was removed, is too old, or belongs to another cluster.

// meetingMemory spans several of the calls that a node makes to whoever it misses.
const meetingMemory = 15 * time.Second

// An introduction is what a node says of itself whenever it calls another or is called.
type introduction struct {
	ID      fsm.NodeID
	Address string
	Cluster string
	Peers   map[fsm.NodeID]folder.Addresses
	History folder.History

	heard time.Time
}

func (d delegate) LocalState(bool) []byte {
	r := d.folder.Record()
	state, _ := json.Marshal(introduction{ID: r.ID, Address: d.Address(), Cluster: r.Cluster, Peers: r.Peers, History: r.History}) // It always encodes.
	return state
}

func (d delegate) MergeRemoteState(state []byte, _ bool) {
	other := introduction{heard: time.Now()}
	if json.Unmarshal(state, &other) != nil || other.Cluster == "" {
		return
	}
	known := slices.ContainsFunc(d.meetings(), func(i introduction) bool { return i.ID == other.ID && i.Cluster == other.Cluster })
	if !known && d.isForeign(other.Cluster) {
		d.config.Logger.Warn(other.turnedAway())
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.met[other.ID] = other
}

func (i introduction) turnedAway() string {
	return fmt.Sprintf("node %s at %s belongs to another cluster, so each has turned the other away; to move a node, start it with an empty data folder",
		folder.Name(i.ID), i.Address)
}

func (g *Gossip) isForeign(cluster string) bool {
	own := g.ClusterID()
	return own != "" && cluster != "" && cluster != own
}

// meetings lists the nodes with a cluster that this one has met lately.
func (g *Gossip) meetings() []introduction {
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.met, func(_ fsm.NodeID, i introduction) bool { return time.Since(i.heard) > meetingMemory })
	return slices.SortedFunc(maps.Values(g.met), func(a, b introduction) int { return cmp.Compare(a.ID, b.ID) })
}

// Strangers describes the nodes of other clusters that this one has met lately.
func (g *Gossip) Strangers() (warnings []string) {
	for _, other := range g.meetings() {
		if g.isForeign(other.Cluster) {
			warnings = append(warnings, other.turnedAway())
		}
	}
	return warnings
}

// Learn stores what this node's log has shown of the cluster's history, along with what other members have told it.
func (g *Gossip) Learn(shown folder.History) error {
	record := g.folder.Record()
	all := merged(record.History, shown)
	for _, other := range g.meetings() {
		if other.Cluster == record.Cluster {
			all = merged(all, other.History)
		}
	}
	if had := record.History; all.Version == had.Version && len(all.Removed) == len(had.Removed) && len(all.Former) == len(had.Former) {
		return nil
	}
	if err := g.folder.Update(func(r *folder.Record) { r.History = merged(r.History, all) }); err != nil {
		return err
	}
	return g.rememberPeers()
}

func merged(a, b folder.History) folder.History {
	return folder.History{Version: max(a.Version, b.Version), Removed: union(a.Removed, b.Removed), Former: union(a.Former, b.Former)}
}

func union[T cmp.Ordered](a, b []T) []T {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// checkHistory returns why a node with this record may never run.
func checkHistory(record folder.Record) error {
	if slices.Contains(record.History.Removed, record.ID) {
		return fmt.Errorf("node %s has been removed from its cluster, or replaced; to add it again, start it with an empty data folder", record.ID)
	}
	return record.History.Version.Supported()
}

// Dismissal returns why this node has to stop, or nil. A stranger's word does not stop a cluster of several that has a leader.
func (g *Gossip) Dismissal(leaderless bool) error {
	record := g.folder.Record()
	for _, other := range g.meetings() {
		if leaderless && slices.Contains(other.History.Former, record.Cluster) {
			return fmt.Errorf("this node is turned away, since its cluster has been recovered without it, as node %s at %s says; to join that one, start this node with an empty data folder",
				folder.Name(other.ID), other.Address)
		}
		if g.isAloneBeside(other) && other.remembers(folder.Name(record.ID), g.Address()) {
			return fmt.Errorf("%w; that cluster has a member with this node's name and address, which must have lost its data while the others were away", errAlone(other))
		}
	}
	return checkHistory(record)
}

// isAloneBeside reports whether this node is a cluster of one that no backup was restored to, and the other's is neither that nor the one that it was recovered from.
func (g *Gossip) isAloneBeside(other introduction) bool {
	record := g.folder.Record()
	return g.isForeign(other.Cluster) && len(record.Peers) == 0 && record.HasLog && !record.Restored && !slices.Contains(record.History.Former, other.Cluster)
}

func errAlone(other introduction) error {
	return fmt.Errorf("this node is turned away, since it is a cluster of its own and node %s at %s belongs to another cluster; "+
		"to join that one, start this node with --join and a new data folder; without the secret, it serves what this folder holds",
		folder.Name(other.ID), other.Address)
}

func (i introduction) remembers(name, address string) bool {
	for id, at := range i.Peers {
		if folder.Name(id) == name && at.Gossip == address {
			return true
		}
	}
	return false
}
