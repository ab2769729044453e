// Package ferrytest runs a real, throwaway Ferry inside a test's own process.
package ferrytest

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/testcluster"
	"github.com/ferrymq/ferry/server"
)

const patience = time.Minute

// A Cluster is one or more nodes on loopback, with their data in a temporary folder. Nodes are counted from 0.
type Cluster struct {
	plan *testcluster.Plan
	fail func(error)

	mu    sync.Mutex
	nodes []*server.Server // Nil where stopped.
}

// Start runs one node until the test ends, and returns the URL to dial.
func Start(t testing.TB) string {
	t.Helper()
	return StartCluster(t, 1).URL()
}

// StartCluster runs up to seven nodes until the test ends.
func StartCluster(t testing.TB, nodes int) *Cluster {
	t.Helper()
	c, err := New(nodes)
	if err != nil {
		t.Fatal(err)
	}
	c.fail = func(err error) { t.Fatal(err) }
	t.Cleanup(func() {
		if err := c.Close(); err != nil {
			t.Error(err)
		}
	})
	return c
}

// New is StartCluster for TestMain and examples. The caller closes the cluster, and its other methods panic on failure.
func New(nodes int) (*Cluster, error) {
	plan, err := testcluster.New(nodes)
	if err != nil {
		return nil, err
	}
	c := &Cluster{plan: plan, nodes: make([]*server.Server, nodes), fail: func(err error) { panic(err) }}
	for i := 0; i < nodes && err == nil; i++ {
		c.nodes[i], err = server.Start(plan.Nodes[i])
	}
	for i := 0; i < nodes && err == nil; i++ {
		err = awaitReady(c.nodes[i])
	}
	if err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func awaitReady(s *server.Server) error {
	select {
	case <-s.Ready():
		return nil
	case <-s.Failed():
		return s.Err()
	case <-time.After(patience):
		return fmt.Errorf("ferrytest: the node at %s was not ready within %v", s.GRPCAddress(), patience)
	}
}

// URL returns the URL of all the nodes, with the guest login.
func (c *Cluster) URL() string { return c.plan.URL() }

// NodeURL returns the URL of one node. A client that dials it still learns of the others.
func (c *Cluster) NodeURL(i int) string { return c.plan.NodeURL(i) }

// AMQPURL returns the URL at which a RabbitMQ client reaches one node.
func (c *Cluster) AMQPURL(i int) string { return c.plan.AMQPURL(i) }

// RocketMQAddress returns the name-server address at which a RocketMQ client reaches one node.
func (c *Cluster) RocketMQAddress(i int) string { return c.plan.RocketMQAddress(i) }

// HTTPAddress returns the host:port of one node's management API.
func (c *Cluster) HTTPAddress(i int) string { return c.plan.HTTPAddress(i) }

// Leader waits until a running node leads, and returns it.
func (c *Cluster) Leader() int {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		for i, s := range c.running() {
			if s != nil && c.plan.Index(s.Leader()) == i {
				return i
			}
		}
	}
	c.fail(fmt.Errorf("ferrytest: no leader within %v", patience))
	return -1
}

// Stop stops a node cleanly, and keeps its data.
func (c *Cluster) Stop(i int) {
	if err := stop(c.swap(i, nil)); err != nil {
		c.fail(err)
	}
}

// Restart starts a node again, after stopping it if it runs. If a majority then runs, it waits until the node is ready.
func (c *Cluster) Restart(i int) {
	c.Stop(i)
	s, err := server.Start(c.plan.Nodes[i])
	if err == nil {
		c.swap(i, s)
		if c.hasMajority() {
			err = awaitReady(s)
		}
	}
	if err != nil {
		c.fail(err)
	}
}

// Close stops all nodes and deletes their data. It reports any node that had failed.
func (c *Cluster) Close() error {
	failures := make([]error, len(c.plan.Nodes))
	var stopping sync.WaitGroup
	for i := range failures {
		stopping.Go(func() { failures[i] = stop(c.swap(i, nil)) })
	}
	stopping.Wait()
	return errors.Join(errors.Join(failures...), c.plan.Close())
}

func stop(s *server.Server) error {
	if s == nil {
		return nil
	}
	return errors.Join(s.Stop(), s.Err())
}

func (c *Cluster) swap(i int, s *server.Server) (before *server.Server) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, c.nodes[i] = c.nodes[i], s
	return before
}

func (c *Cluster) running() []*server.Server {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.nodes)
}

func (c *Cluster) hasMajority() bool {
	up := 0
	for _, s := range c.running() {
		if s != nil {
			up++
		}
	}
	return up > len(c.plan.Nodes)/2
}
