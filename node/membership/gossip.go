// Package membership finds a cluster's nodes and their addresses. Raft alone decides which of them vote.
package membership

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/node/folder"
)

// Config says how a node takes part in gossip.
type Config struct {
	Key             []byte // Encrypts gossip. Without one, the node stays alone and opens no port.
	Bind, Advertise string // IP addresses. Advertise may be empty.
	Port, LinkPort  int
	Seeds           []string // host:port of other nodes' gossip.
	Expect          int      // How many fresh nodes found a cluster. Zero only joins one.
	Logger          *slog.Logger
	// Resolver looks up the seeds, again for each call. Nil means the system's.
	Resolver interface {
		LookupHost(ctx context.Context, host string) ([]string, error)
	}
}

// callTimeout bounds a look-up, and a call to one address.
const callTimeout = 2 * time.Second

// A Member is a node that gossip takes to be alive.
type Member struct {
	ID            fsm.NodeID
	Epoch         uint64 // Tells a restarted node from its last run, which gossip may still remember.
	Cluster       string
	Expect        int
	LinkPort      int
	NewestVersion fsm.Version

	addresses folder.Addresses
}

// Gossip is one node's view of the others.
type Gossip struct {
	config Config
	folder *folder.Folder
	epoch  uint64
	list   *memberlist.Memberlist // Nil for a node that stays alone.

	mu     sync.Mutex
	alive  map[string]Member // By gossip name.
	met    map[fsm.NodeID]introduction
	missed map[fsm.NodeID]time.Time
}

// Start begins to gossip.
func Start(config Config, f *folder.Folder) (*Gossip, error) {
	if err := checkHistory(f.Record()); err != nil {
		return nil, fmt.Errorf("data folder %s: %w", f.Dir(), err)
	}
	if config.Resolver == nil {
		config.Resolver = net.DefaultResolver
	}
	epoch, err := f.NextEpoch()
	if err != nil {
		return nil, err
	}
	g := &Gossip{
		config: config, folder: f, epoch: epoch,
		alive: map[string]Member{}, met: map[fsm.NodeID]introduction{}, missed: map[fsm.NodeID]time.Time{},
	}
	if config.Key == nil {
		return g, nil
	}
	c := memberlist.DefaultLANConfig()
	// A name for each run, because gossip refuses a known name that comes back on another address.
	c.Name = fmt.Sprintf("%s/%d", f.Record().ID, epoch)
	c.BindAddr, c.BindPort = config.Bind, config.Port
	c.AdvertiseAddr, c.AdvertisePort = config.Advertise, config.Port
	c.SecretKey = config.Key
	c.TCPTimeout = callTimeout
	c.PushPullInterval = 10 * time.Second
	c.Delegate, c.Events, c.Alive = delegate{g}, delegate{g}, delegate{g}
	c.Logger = slog.NewLogLogger(config.Logger.With("from", "gossip").Handler(), slog.LevelDebug)
	if err = outside.Gossip(c); err == nil {
		g.list, err = memberlist.Create(c)
	}
	if err != nil {
		return nil, fmt.Errorf("start gossip: %w; free the port, or choose another with --gossip-port", err)
	}
	return g, nil
}

// Stop tells the other nodes that this one is leaving, and closes its port.
func (g *Gossip) Stop() error {
	if g.list == nil {
		return nil
	}
	_ = g.list.Leave(300 * time.Millisecond) // Otherwise they notice by themselves.
	return g.list.Shutdown()
}

// Address returns the host:port at which others gossip with this node, or "" if it stays alone.
func (g *Gossip) Address() string {
	for _, m := range g.Members() {
		if m.ID == g.folder.Record().ID {
			return m.addresses.Gossip
		}
	}
	return ""
}

func (g *Gossip) self() Member {
	record := g.folder.Record()
	return Member{
		ID: record.ID, Epoch: g.epoch, Cluster: record.Cluster, Expect: g.config.Expect, LinkPort: g.config.LinkPort, NewestVersion: fsm.NewestVersion,
	}
}

// Members lists the live nodes by id, this one included. Some may have no cluster yet, and a node that has none sees any.
func (g *Gossip) Members() []Member {
	if g.config.Key == nil {
		return []Member{g.self()}
	}
	g.mu.Lock()
	members := slices.Collect(maps.Values(g.alive))
	g.mu.Unlock()
	slices.SortFunc(members, func(a, b Member) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.Epoch, a.Epoch)) })
	return slices.CompactFunc(members, func(a, b Member) bool { return a.ID == b.ID })
}

// ClusterID returns the id of this node's cluster, or "" if it has none yet.
func (g *Gossip) ClusterID() string { return g.folder.Record().Cluster }

// LinkAddress returns where a node's peer link was last seen, or "".
func (g *Gossip) LinkAddress(id fsm.NodeID) string {
	for _, m := range g.Members() {
		if m.ID == id {
			return m.addresses.Link
		}
	}
	return g.folder.Record().Peers[id].Link
}

// delegate receives memberlist's calls.
type delegate struct{ *Gossip }

func (d delegate) NodeMeta(int) []byte {
	meta, _ := json.Marshal(d.self()) // A Member always encodes.
	return meta
}

// NotifyAlive keeps the gossip of two clusters apart, though they have one secret.
func (d delegate) NotifyAlive(n *memberlist.Node) error {
	var m Member
	if json.Unmarshal(n.Meta, &m) == nil && d.isForeign(m.Cluster) {
		return errors.New("it belongs to another cluster")
	}
	return nil
}

func (d delegate) NotifyJoin(n *memberlist.Node) { d.NotifyUpdate(n) }

func (d delegate) NotifyUpdate(n *memberlist.Node) {
	var m Member
	if json.Unmarshal(n.Meta, &m) != nil {
		return
	}
	m.addresses = folder.Addresses{Gossip: n.Address(), Link: net.JoinHostPort(n.Addr.String(), strconv.Itoa(m.LinkPort))}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.alive[n.Name] = m
}

func (d delegate) NotifyLeave(n *memberlist.Node) {
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.alive, n.Name)
}

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
