// Package testcluster lays out a throwaway cluster on loopback, for ferrytest, proctest and jepsen to run.
package testcluster

import (
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/server"
)

// MaxNodes is how many nodes a block of ports has room for.
const MaxNodes = 7

// A Plan is the settings of each node, with the ports and the folder that they use.
type Plan struct {
	Nodes []server.Config
	Dir   string
	ports *portBlock
}

// New lays out a cluster. The nodes are named n1, n2 and so on.
func New(nodes int) (*Plan, error) {
	if nodes < 1 || nodes > MaxNodes {
		return nil, fmt.Errorf("a test cluster has 1 to %d nodes, not %d", MaxNodes, nodes)
	}
	ports, err := reservePorts()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "ferry-")
	if err != nil {
		return nil, errors.Join(err, ports.Close())
	}
	p := &Plan{Dir: dir, ports: ports}
	var join []string
	for i := range nodes {
		c := server.Defaults()
		c.Name = fmt.Sprint("n", i+1)
		c.DataDir = filepath.Join(dir, c.Name)
		c.GRPCPort, c.HTTPPort, c.PeerPort, c.GossipPort = ports.take(), ports.take(), ports.take(), ports.take()
		c.AMQPPort, c.RocketMQPort, c.AMQPSPort = ports.take(), ports.take(), ports.take()
		c.SegmentBytes, c.DiskFreeLimit = 4<<20, 16<<20
		c.Logger = slog.New(slog.DiscardHandler)
		p.Nodes, join = append(p.Nodes, c), append(join, address(c.GossipPort))
	}
	if secret := rand.Text(); nodes > 1 {
		for i := range p.Nodes {
			p.Nodes[i].Join, p.Nodes[i].Expect, p.Nodes[i].ClusterSecret = join, nodes, secret
		}
	}
	return p, nil
}

// URL returns a guest's URL for all the nodes.
func (p *Plan) URL() string {
	var hosts []string
	for i := range p.Nodes {
		hosts = append(hosts, p.GRPCAddress(i))
	}
	return guestURL(strings.Join(hosts, ","))
}

// NodeURL returns a guest's URL for one node, counted from 0.
func (p *Plan) NodeURL(i int) string { return guestURL(p.GRPCAddress(i)) }

// GRPCAddress returns the host:port of a node's gRPC API.
func (p *Plan) GRPCAddress(i int) string { return p.address(i, p.Nodes[i].GRPCPort) }

// AMQPAddress returns the host:port at which a node serves AMQP.
func (p *Plan) AMQPAddress(i int) string { return p.address(i, p.Nodes[i].AMQPPort) }

// AMQPSAddress returns the second such host:port, of a node with TLS.
func (p *Plan) AMQPSAddress(i int) string { return p.address(i, p.Nodes[i].AMQPSPort) }

// AMQPURL returns a guest's AMQP URL for one node.
func (p *Plan) AMQPURL(i int) string { return "amqp://guest:guest@" + p.AMQPAddress(i) + "/" }

// RocketMQAddress returns the host:port at which a node serves RocketMQ's clients.
func (p *Plan) RocketMQAddress(i int) string { return p.address(i, p.Nodes[i].RocketMQPort) }

// HTTPAddress returns the host:port of a node's HTTP API.
func (p *Plan) HTTPAddress(i int) string { return p.address(i, p.Nodes[i].HTTPPort) }

// GossipAddress returns the host:port at which others join a node.
func (p *Plan) GossipAddress(i int) string { return p.address(i, p.Nodes[i].GossipPort) }

func (p *Plan) address(i, port int) string { return fmt.Sprintf("%s:%d", p.Nodes[i].Bind, port) }

// Index returns the position of the node with a name, or -1.
func (p *Plan) Index(name string) int {
	return slices.IndexFunc(p.Nodes, func(n server.Config) bool { return n.Name == name })
}

func guestURL(hosts string) string { return "ferry://guest:guest@" + hosts + "/" }

// Close releases the ports and deletes the folder. Stop the nodes first.
func (p *Plan) Close() error { return errors.Join(os.RemoveAll(p.Dir), p.ports.Close()) }
