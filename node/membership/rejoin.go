package membership

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

const (
	firstRejoinGap = 100 * time.Millisecond
	maxRejoinGap   = 2 * time.Second
)

// Rejoin keeps the addresses of the cluster's nodes on disk, and keeps calling those that are missing,
// which gossip would give up on. It returns when ctx ends or the disk fails.
func (g *Gossip) Rejoin(ctx context.Context) error {
	if g.list == nil {
		return nil
	}
	reported := map[string]bool{}
	for gap := firstRejoinGap; ; gap = min(gap*3/2, maxRejoinGap) {
		if err := g.rememberPeers(); err != nil {
			return err
		}
		for address, err := range g.callMissing() {
			if err == nil {
				delete(reported, address)
			} else if gap == maxRejoinGap && !reported[address] {
				reported[address] = true
				g.config.Logger.Warn("cannot reach a node; check that it runs, and has the same cluster secret",
					"address", address, "cause", err)
			}
		}
		if pause(ctx, gap) != nil {
			return nil
		}
	}
}

// callMissing tries each missing address once, and returns how it went.
func (g *Gossip) callMissing() map[string]error {
	results := map[string]error{}
	if g.list == nil {
		return results
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for _, address := range g.missing() {
		calls.Go(func() {
			_, err := g.list.Join([]string{address})
			mu.Lock()
			defer mu.Unlock()
			results[address] = err
		})
	}
	calls.Wait()
	return results
}

// missing returns the seeds and remembered addresses at which no live member is known.
func (g *Gossip) missing() []string {
	members := g.Members()
	addresses := slices.Clone(g.config.Seeds)
	for _, peer := range g.folder.Record().Peers {
		addresses = append(addresses, peer.Gossip)
	}
	slices.Sort(addresses)
	return slices.DeleteFunc(slices.Compact(addresses), func(address string) bool {
		return slices.ContainsFunc(members, func(m Member) bool { return m.addresses.Gossip == address })
	})
}

func (g *Gossip) rememberPeers() error {
	record := g.folder.Record()
	peers := map[fsm.NodeID]folder.Addresses{}
	names := map[string]bool{}
	for _, m := range g.Members() {
		if m.ID != record.ID && m.Cluster != "" && m.Cluster == record.Cluster {
			peers[m.ID], names[folder.Name(m.ID)] = m.addresses, true
		}
	}
	// A node whose name a live one has taken is forgotten, or its address would be called for ever.
	for id, addresses := range record.Peers {
		if !names[folder.Name(id)] {
			peers[id] = addresses
		}
	}
	if maps.Equal(peers, record.Peers) {
		return nil
	}
	return g.folder.Update(func(r *folder.Record) { r.Peers = peers })
}
