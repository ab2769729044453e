package membership

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/node/disk"
	"github.com/ferrymq/ferry/node/folder"
)

const testWait = 15 * time.Second

var testKey = bytes.Repeat([]byte("k"), 32)

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(testWait); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// A testNode gossips on a loopback port of the system's choosing.
type testNode struct {
	*Gossip
	t       *testing.T
	id      fsm.NodeID
	ctx     context.Context
	workers sync.WaitGroup
	stop    func()
}

// listen returns a node that answers gossip, and calls nobody yet.
func listen(t *testing.T, dir, name string, config Config) *testNode {
	f, err := folder.Open(disk.OS{}, dir, name, "")
	must.Succeed(t, err)
	config.Bind, config.Logger = cmp.Or(config.Bind, "127.0.0.1"), slog.New(slog.DiscardHandler)
	n := &testNode{t: t, id: f.Record().ID}
	n.Gossip, err = Start(config, f)
	must.Succeed(t, err)
	var cancel context.CancelFunc
	n.ctx, cancel = context.WithCancel(t.Context())
	n.stop = sync.OnceFunc(func() {
		cancel()
		n.workers.Wait()
		must.Succeed(t, errors.Join(n.Stop(), f.Close()))
	})
	t.Cleanup(n.stop)
	return n
}

func start(t *testing.T, dir, name string, config Config) *testNode {
	n := listen(t, dir, name, config)
	n.workers.Go(func() {
		if err := n.Rejoin(n.ctx); err != nil {
			t.Error(err)
		}
	})
	return n
}

// settle settles nodes side by side, and returns the founders that each was given.
func settle(nodes ...*testNode) [][]fsm.NodeID {
	t := nodes[0].t
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), testWait)
	defer cancel()
	founders, failures := make([][]fsm.NodeID, len(nodes)), make([]error, len(nodes))
	var settling sync.WaitGroup
	for i, n := range nodes {
		settling.Go(func() { founders[i], failures[i] = n.Settle(ctx) })
	}
	settling.Wait()
	must.Succeed(t, errors.Join(failures...))
	return founders
}

func (n *testNode) sees(other *testNode) bool {
	return slices.ContainsFunc(n.Members(), func(m Member) bool { return m.ID == other.id })
}

func (n *testNode) remembers(other *testNode) bool {
	_, found := n.folder.Record().Peers[other.id]
	return found
}

// startFresh starts nodes that each know only of the one before, with the lowest id last.
func startFresh(t *testing.T, count int) (nodes []*testNode) {
	var seeds []string
	for i := count; i > 0; i-- {
		n := start(t, t.TempDir(), fmt.Sprint("n", i), Config{Key: testKey, Expect: count, Seeds: seeds, LinkPort: i})
		nodes, seeds = slices.Insert(nodes, 0, n), []string{n.Address()}
	}
	return nodes
}

func startPair(t *testing.T) (a, b *testNode) {
	nodes := startFresh(t, 2)
	settle(nodes...)
	a, b = nodes[0], nodes[1]
	eventually(t, "the nodes remember each other", func() bool { return a.remembers(b) && b.remembers(a) })
	return a, b
}

func TestFreshNodesFoundOneClusterAndALateNodeAdoptsIt(t *testing.T) {
	t.Parallel()
	nodes := startFresh(t, 3)
	founders := settle(nodes...)
	late := start(t, t.TempDir(), "a-lower-id", Config{Key: testKey, Expect: 3, Seeds: []string{nodes[2].Address()}})
	founders = append(founders, settle(late)...)

	want := [][]fsm.NodeID{{nodes[0].id, nodes[1].id, nodes[2].id}, nil, nil, nil}
	if !slices.EqualFunc(founders, want, slices.Equal) {
		t.Errorf("the founders are %q, not %q", founders, want)
	}
	for _, n := range append(nodes, late) {
		if got := n.ClusterID(); got == "" || got != nodes[0].ClusterID() {
			t.Errorf("%s is in cluster %q, and the founder in %q", n.id, got, nodes[0].ClusterID())
		}
	}
}

func TestAWipedFounderAsksItsSeedsBeforeFoundingAgain(t *testing.T) {
	t.Parallel()
	survivor := listen(t, t.TempDir(), "n2", Config{Key: testKey, Expect: 1})
	settle(survivor)
	wiped := listen(t, t.TempDir(), "n1", Config{Key: testKey, Expect: 1, Seeds: []string{survivor.Address()}})
	if founders := settle(wiped)[0]; founders != nil || wiped.ClusterID() != survivor.ClusterID() {
		t.Fatalf("it founded a second cluster, of %q", founders)
	}
}

func TestANodeWithoutAKeyFoundsAloneAndOpensNoPort(t *testing.T) {
	t.Parallel()
	n := start(t, t.TempDir(), "n1", Config{Expect: 1})
	if founders := settle(n)[0]; !slices.Equal(founders, []fsm.NodeID{n.id}) || n.Address() != "" {
		t.Fatalf("the founders are %q, and its address is %q", founders, n.Address())
	}
}

func TestRememberedAddressesFindPeersWithoutSeeds(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	b.stop()
	eventually(t, "gossip has dropped the node", func() bool { return !a.sees(b) })
	if got := a.LinkAddress(b.id); got != "127.0.0.1:2" {
		t.Errorf("the absent node's link is at %q", got)
	}

	moved := start(t, b.folder.Dir(), "", Config{Key: testKey, LinkPort: 22})
	eventually(t, "the nodes have found each other", func() bool { return moved.sees(a) && a.LinkAddress(b.id) == "127.0.0.1:22" })
	eventually(t, "the new address is on disk", func() bool { return a.folder.Record().Peers[b.id].Gossip == moved.Address() })
}

// A service is a name whose addresses change, as a headless service's do.
type service struct {
	ips     atomic.Pointer[[]string]
	lookups atomic.Int64
}

func (s *service) LookupHost(_ context.Context, host string) ([]string, error) {
	if net.ParseIP(host) != nil {
		return []string{host}, nil
	}
	if s.lookups.Add(1); s.ips.Load() == nil {
		return nil, &net.DNSError{Name: host, IsNotFound: true}
	}
	return *s.ips.Load(), nil
}

func TestASeedsNameLeadsToEveryAddressThatItHasNow(t *testing.T) {
	t.Parallel()
	guard, err := net.Listen("tcp", "127.0.8.1:0")
	must.Succeed(t, err)
	defer func() { _ = guard.Close() }()
	port, dirs := guard.Addr().(*net.TCPAddr).Port, []string{t.TempDir(), t.TempDir(), t.TempDir()}
	for _, subnet := range []string{"127.0.9.", "127.0.10."} {
		var name service
		var nodes []*testNode
		var ips []string
		for i, dir := range dirs {
			ips = append(ips, fmt.Sprint(subnet, i+1))
			nodes = append(nodes, start(t, dir, fmt.Sprint("n", i), Config{
				Key: testKey, Bind: ips[i], Port: port, LinkPort: 1, Expect: 3, Seeds: []string{fmt.Sprint("ferry:", port)}, Resolver: &name,
			}))
		}
		eventually(t, "the name has failed to resolve", func() bool { return name.lookups.Load() > 3 })
		name.ips.Store(new(ips[:1]))
		eventually(t, "the first node is found", func() bool { return nodes[2].sees(nodes[0]) })
		name.ips.Store(new(append([]string{subnet + "9"}, ips...)))
		settle(nodes...)
		for _, n := range nodes {
			eventually(t, "each knows where all are", func() bool {
				return slices.EqualFunc(nodes, ips, func(other *testNode, ip string) bool { return n.LinkAddress(other.id) == ip+":1" })
			})
		}
		for _, n := range nodes {
			n.stop()
		}
	}
}

func TestAReplacedNodeIsForgotten(t *testing.T) {
	t.Parallel()
	a, b := startPair(t)
	b.stop()
	successor := start(t, t.TempDir(), folder.Name(b.id), Config{Key: testKey, Seeds: []string{a.Address()}})
	settle(successor)
	eventually(t, "only the successor is remembered", func() bool { return a.remembers(successor) && !a.remembers(b) })
}

func TestGossipNeedsTheKey(t *testing.T) {
	t.Parallel()
	n := listen(t, t.TempDir(), "n1", Config{Key: testKey})
	for _, caller := range []struct {
		name  string
		key   []byte
		admit bool
	}{{"no key", nil, false}, {"a wrong key", bytes.Repeat([]byte("w"), 32), false}, {"the key", testKey, true}} {
		config := memberlist.DefaultLocalConfig()
		config.Name, config.BindAddr, config.BindPort, config.SecretKey = caller.name, "127.0.0.1", 0, caller.key
		config.Logger = slog.NewLogLogger(slog.DiscardHandler, slog.LevelDebug)
		list, err := memberlist.Create(config)
		must.Succeed(t, err)
		_, err = list.Join([]string{n.Address()})
		if caller.admit {
			eventually(t, "the caller is known", func() bool { return n.list.NumMembers() == 2 })
		}
		if (err == nil) != caller.admit || (list.NumMembers() > 1) != caller.admit || (n.list.NumMembers() > 1) != caller.admit {
			t.Errorf("with %s, the caller knows %d nodes and the node %d, with error %v", caller.name, list.NumMembers(), n.list.NumMembers(), err)
		}
		must.Succeed(t, list.Shutdown())
	}
}
