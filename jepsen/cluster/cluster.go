// Package cluster runs ferry processes on loopback, and keeps each as the faults in force would have it.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/ferrymq/ferry/internal/testcluster"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/jepsen/agent"
	"github.com/ferrymq/ferry/jepsen/driver"
)

// Config says what to run.
type Config struct {
	Binary       string // From Build.
	Env          []string
	Nodes        int
	SegmentBytes int64
	Logs         string // A folder.
}

// A Node is a place for a process, with its ports and data folder. One is spare, for a new member.
type Node int

// A State is what is being done to a node. The zero value has it running and healthy.
type State struct {
	End    syscall.Signal // Ends the process, and keeps the node down.
	Paused bool
	agent.Orders
}

// A Condition changes the states of the nodes that it affects.
type Condition func(Node, *State)

// A Cluster is the nodes of one run.
type Cluster struct {
	config Config
	plan   *testcluster.Plan

	mu         sync.Mutex
	members    []Node
	spare      Node
	recruits   int
	recruiting bool // The spare runs too.
	retiring   *Node
	conditions []*Condition
	processes  []*process // The latest of each node.
	leader     Node       // The last one seen.
	crashes    []error
}

// Start starts the nodes, and does not wait for them.
func Start(config Config) (*Cluster, error) {
	plan, err := testcluster.New(config.Nodes + 1)
	if err != nil {
		return nil, err
	}
	c := &Cluster{config: config, plan: plan, spare: Node(config.Nodes), processes: make([]*process, len(plan.Nodes))}
	for i := range plan.Nodes {
		plan.Nodes[i].Expect, plan.Nodes[i].SegmentBytes = config.Nodes, config.SegmentBytes
	}
	c.change(func() {
		for n := range c.spare {
			c.members = append(c.members, n)
		}
	})
	return c, nil
}

// Close kills the nodes, and deletes their data. It can keep a copy beside the logs.
func (c *Cluster) Close(keepData bool) (err error) {
	c.Impose(func(_ Node, s *State) { s.End = syscall.SIGKILL })
	for _, n := range c.All() {
		c.AwaitDown(context.Background(), n)
	}
	if keepData {
		err = os.CopyFS(filepath.Join(c.config.Logs, "data"), os.DirFS(c.plan.Dir))
	}
	return errors.Join(err, c.plan.Close())
}

// Impose applies a condition, after those that are in force, until lift is called.
func (c *Cluster) Impose(condition Condition) (lift func()) {
	c.change(func() { c.conditions = append(c.conditions, &condition) })
	return func() {
		c.change(func() {
			c.conditions = slices.DeleteFunc(c.conditions, func(other *Condition) bool { return other == &condition })
		})
	}
}

// change makes a change under the lock, and brings every process in line.
func (c *Cluster) change(do func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	do()
	for _, n := range c.All() {
		s := State{Orders: agent.Orders{Links: map[string]agent.Link{}}}
		for _, condition := range c.conditions {
			(*condition)(n, &s)
		}
		if n == c.spare && !c.recruiting {
			s.End = syscall.SIGKILL
		}
		c.enforce(n, s)
	}
}

// All lists the nodes, the spare included.
func (c *Cluster) All() []Node {
	all := make([]Node, len(c.plan.Nodes))
	for i := range all {
		all[i] = Node(i)
	}
	return all
}

// Members lists the nodes that belong to the cluster. A new one takes the place in it of the one that it replaces.
func (c *Cluster) Members() []Node {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.members)
}

// Name returns a node's name now.
func (c *Cluster) Name(n Node) string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.plan.Nodes[n].Name
}

// Folder returns a node's data folder.
func (c *Cluster) Folder(n Node) string { return c.plan.Nodes[n].DataDir }

// Endpoint returns where clients reach a node.
func (c *Cluster) Endpoint(n Node) driver.Node {
	return driver.Node{GRPC: c.plan.GRPCAddress(int(n)), AMQP: c.plan.AMQPAddress(int(n)), RocketMQ: c.plan.RocketMQAddress(int(n))}
}

// Endpoints returns where clients reach the members.
func (c *Cluster) Endpoints() (endpoints []driver.Node) {
	for _, n := range c.Members() {
		endpoints = append(endpoints, c.Endpoint(n))
	}
	return endpoints
}

// PeerAddresses returns where other nodes reach a node, for Raft and for gossip.
func (c *Cluster) PeerAddresses(n Node) []string {
	config := &c.plan.Nodes[n]
	return []string{fmt.Sprint(config.Bind, ":", config.PeerPort), fmt.Sprint(config.Bind, ":", config.GossipPort)}
}

// Recruit starts the spare under a new name, with an empty data folder.
func (c *Cluster) Recruit(ctx context.Context) (Node, error) {
	c.mu.Lock()
	spare := c.spare
	c.mu.Unlock()
	c.AwaitDown(ctx, spare)
	err := os.RemoveAll(c.Folder(spare))
	c.change(func() {
		c.recruits++
		c.plan.Nodes[spare].Name, c.plan.Nodes[spare].Expect = fmt.Sprint("n", len(c.members)+c.recruits), 0
		c.recruiting, c.processes[spare] = true, nil
	})
	return spare, err
}

// Retire gives a member's place to the recruit once remove has succeeded. Meanwhile the member may exit.
func (c *Cluster) Retire(n Node, remove func() error) error {
	c.change(func() { c.retiring = &n })
	if err := remove(); err != nil {
		return err
	}
	c.change(func() {
		c.members[slices.Index(c.members, n)] = c.spare
		c.spare, c.recruiting, c.retiring = n, false, nil
	})
	return nil
}

// Crashes lists the exits, panics and data races that no fault explains.
func (c *Cluster) Crashes() []error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.crashes)
}

const pollPause = 50 * time.Millisecond

// Poll tries until it succeeds. If ctx ends first, it returns the last failure that was not due to that.
func Poll(ctx context.Context, try func() error) (failure error) {
	for {
		err := try()
		if err == nil {
			return nil
		} else if failure == nil || ctx.Err() == nil {
			failure = err
		}
		if !wake.Sleep(ctx, pollPause) {
			return failure
		}
	}
}
