package membership

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/folder"
)

const (
	firstRejoinGap = 100 * time.Millisecond
	maxRejoinGap   = time.Second
)

// Rejoin keeps the addresses of the cluster's nodes on disk, and keeps calling those that are missing,
// which gossip would give up on. It returns when ctx ends or the disk fails.
func (g *Gossip) Rejoin(ctx context.Context) error {
	if g.list == nil {
		return nil
	}
	type outcome struct {
		address string
		err     error
	}
	outcomes, calling, reported := make(chan outcome), map[string]bool{}, map[string]bool{}
	began, gap := time.Now(), firstRejoinGap
	for next := time.After(0); ; {
		select {
		case <-ctx.Done():
			return nil
		case <-next:
			next, gap = time.After(gap), min(gap*3/2, maxRejoinGap)
			if err := g.rememberPeers(); err != nil {
				return err
			}
			for _, address := range g.addresses() {
				if calling[address] {
					continue
				}
				calling[address] = true
				go func() { // An address that never answers must not delay the next call to any other.
					select {
					case outcomes <- outcome{address, g.callMissing(ctx, address)}:
					case <-ctx.Done():
					}
				}()
			}
		case o := <-outcomes:
			if delete(calling, o.address); o.err == nil {
				delete(reported, o.address)
			} else if time.Since(began) > settlePatient && !reported[o.address] {
				reported[o.address] = true
				g.config.Logger.Warn("cannot reach a node; check that it runs, and has the same cluster secret", "address", o.address, "cause", o.err)
			}
		}
	}
}

// Missed says that a node did not answer on its link. It is then called before gossip gives it up, in case it was wiped.
func (g *Gossip) Missed(id fsm.NodeID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.missed[id] = time.Now()
}

// addresses returns the seeds, where peers were last seen, and where removed nodes still run.
func (g *Gossip) addresses() []string {
	record := g.folder.Record()
	var addresses []string
	for _, peer := range record.Peers {
		addresses = append(addresses, peer.Gossip)
	}
	for _, m := range g.Members() {
		if slices.Contains(record.History.Removed, m.ID) {
			addresses = append(addresses, m.addresses.Gossip)
		}
	}
	return union(addresses, g.config.Seeds)
}

// callAll tries every missing node once.
func (g *Gossip) callAll(ctx context.Context) {
	var calls sync.WaitGroup
	for _, address := range g.addresses() {
		calls.Go(func() { _ = g.callMissing(ctx, address) }) // Rejoin reports failures.
	}
	calls.Wait()
}

// callMissing calls whoever is missing at the addresses that a name has now. It fails only if there is nobody at any.
func (g *Gossip) callMissing(ctx context.Context, address string) error {
	host, port, err := net.SplitHostPort(address)
	if err != nil || g.list == nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	ips, err := g.config.Resolver.LookupHost(ctx, host)
	if err != nil {
		return err
	}
	failures := make([]error, len(ips))
	var calls sync.WaitGroup
	for i, ip := range ips {
		if at := net.JoinHostPort(ip, port); g.isMissing(at) {
			calls.Go(func() {
				_, err := g.list.Join([]string{at})
				failures[i] = cmp.Or(errors.Unwrap(err), err) // It comes as a list of one.
			})
		}
	}
	if calls.Wait(); slices.Contains(failures, nil) {
		return nil
	}
	return errors.Join(failures...)
}

// isMissing reports whether no member in good standing is known to be at an address.
func (g *Gossip) isMissing(address string) bool {
	members, removed := g.Members(), g.folder.Record().History.Removed
	g.mu.Lock()
	defer g.mu.Unlock()
	maps.DeleteFunc(g.missed, func(_ fsm.NodeID, when time.Time) bool { return time.Since(when) > foundingGrace })
	return !slices.ContainsFunc(members, func(m Member) bool {
		return m.addresses.Gossip == address && g.missed[m.ID].IsZero() && !slices.Contains(removed, m.ID)
	})
}

func (g *Gossip) rememberPeers() error {
	record := g.folder.Record()
	peers := map[fsm.NodeID]folder.Addresses{}
	names := map[string]bool{}
	for _, m := range g.Members() {
		if m.ID != record.ID && m.Cluster != "" && m.Cluster == record.Cluster && !slices.Contains(record.History.Removed, m.ID) {
			peers[m.ID], names[folder.Name(m.ID)] = m.addresses, true
		}
	}
	// A node whose name a live one has taken is forgotten, or its address would be called for ever.
	for id, addresses := range record.Peers {
		if !names[folder.Name(id)] && !slices.Contains(record.History.Removed, id) {
			peers[id] = addresses
		}
	}
	if maps.Equal(peers, record.Peers) {
		return nil
	}
	return g.folder.Update(func(r *folder.Record) { r.Peers = peers })
}
