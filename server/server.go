// Package server assembles a node with its peer link and front doors.
package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	nethttp "net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/internal/secure"
	"github.com/ferrymq/ferry/metrics"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/node/folder"
	"github.com/ferrymq/ferry/node/membership"
	"github.com/ferrymq/ferry/transport/peer"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

const (
	readyPoll = 5 * time.Millisecond
	// stopTimeout is for a hung disk, which would otherwise keep a failed node from exiting.
	stopTimeout = 15 * time.Second
)

// A Server is one running node.
type Server struct {
	config  Config
	name    string
	node    *node.Node
	gossip  *membership.Gossip
	metrics nethttp.Handler
	gate    *secure.Gate // Nil without TLS.

	definitions *rabbitmq.Definitions // Nil once they are loaded.

	grpcListener, amqpListener, rocketMQListener, httpListener net.Listener
	amqpsListener                                              net.Listener // Nil without TLS.

	ready, failed chan struct{}
	undo          []func() error // Run last to first, to stop.
	stop          func() error
}

// Start opens the data folder and the ports. The node then joins its cluster in the background.
func Start(config Config) (*Server, error) {
	if err := config.validate(); err != nil {
		return nil, err
	}
	s := &Server{config: config, ready: make(chan struct{}), failed: make(chan struct{})}
	s.stop = sync.OnceValue(s.unwind)
	if err := s.assemble(); err != nil {
		return nil, errors.Join(err, s.stop())
	}
	go s.watch()
	return s, nil
}

func (s *Server) assemble() (err error) {
	c := &s.config
	if c.Bind, err = resolve("--bind", cmp.Or(c.Bind, Defaults().Bind)); err != nil {
		return err
	}
	if err = s.openGate(); err != nil {
		return err
	}
	if err = s.readDefinitions(); err != nil {
		return err
	}
	data, err := folder.Open(c.FS, c.DataDir, c.Name, defaultName)
	if err != nil {
		return err
	}
	s.onStop(data.Close)
	s.name = folder.Name(data.Record().ID)
	if s.grpcListener, err = s.listen("--grpc-port", c.GRPCPort); err != nil {
		return err
	}
	if s.amqpListener, err = s.listen("--amqp-port", c.AMQPPort); err != nil {
		return err
	}
	if s.gate != nil && (c.AMQPSPort == 0 || c.AMQPSPort != c.AMQPPort) {
		if s.amqpsListener, err = s.listen("--amqps-port", c.AMQPSPort); err != nil {
			return err
		}
	}
	if s.rocketMQListener, err = s.listen("--rocketmq-port", c.RocketMQPort); err != nil {
		return err
	}
	if s.httpListener, err = s.listen("--http-port", c.HTTPPort); err != nil {
		return err
	}
	link, err := s.openLink(data)
	if err != nil {
		return err
	}
	measured := metrics.New()
	if s.node, err = node.Open(node.Config{
		Folder: data, Gossip: s.gossip, Link: link, Logger: c.Logger, Timings: measured.Timings(),
		ClientAddress: s.clientAddress(), RocketMQAddress: s.rocketMQAddress(),
		SegmentBytes: c.SegmentBytes, DiskFreeLimit: c.DiskFreeLimit, MemoryLimit: c.MemoryLimit,
		AdminUser: c.AdminUser, AdminPassword: c.AdminPassword,
		AMQPPort: portOf(s.amqpListener), Prepare: s.loadDefinitions,
	}); err != nil {
		return err
	}
	s.metrics = measured.Handler(s.node, c.MetricsQueues)
	link.Serve(s.node)
	s.node.Start()
	s.onStop(func() error {
		link.Stop()
		defer link.Wait()
		return s.node.Stop()
	})
	s.openDoors()
	return nil
}

func (s *Server) openLink(data *folder.Folder) (*peer.Link, error) {
	c := &s.config
	link := peer.Config{ID: data.Record().ID, Logger: c.Logger}
	gossip := membership.Config{Bind: c.Bind, Port: c.GossipPort, Seeds: c.seeds(), Expect: c.expect(), Logger: c.Logger}
	var err error
	if c.ClusterSecret != "" {
		if link.Keys, err = peer.DeriveKeys(c.ClusterSecret); err != nil {
			return nil, err
		}
		if link.Listener, err = s.listen("--peer-port", c.PeerPort); err != nil {
			return nil, err
		}
		if gossip.Advertise, err = resolve("--advertise", c.Advertise); err != nil {
			return nil, err
		}
		gossip.Key, gossip.LinkPort = link.Keys.Gossip, portOf(link.Listener)
	} else if len(data.Record().Peers) > 0 {
		return nil, fmt.Errorf("data folder %s belongs to a cluster; set FERRY_CLUSTER_SECRET as on the other nodes", c.DataDir)
	}
	if s.gossip, err = membership.Start(gossip, data); err != nil {
		return nil, err
	}
	s.onStop(s.gossip.Stop)
	link.Directory = s.gossip
	return peer.New(link), nil
}

func (s *Server) listen(flag string, port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort(s.config.Bind, strconv.Itoa(port)))
	if err != nil {
		return nil, fmt.Errorf("%w; check --bind, and free the port or choose another with %s", err, flag)
	}
	s.onStop(func() error {
		_ = listener.Close() // Whatever served it has usually closed it.
		return nil
	})
	return outside.Listener(listener), nil
}

func (s *Server) watch() {
	ticker := time.NewTicker(readyPoll)
	for waiting := true; waiting; {
		select {
		case <-s.node.Done():
			waiting = false
		case <-ticker.C:
			if waiting = s.node.Ready() != nil; !waiting {
				close(s.ready)
			}
		}
	}
	ticker.Stop()
	if <-s.node.Done(); s.node.Err() != nil {
		close(s.failed)
		_ = s.stop() // A failed node must not go on voting. Its owner's own call gets the result.
	}
}

// Release names this program.
func Release() string { return node.Release() }

// Ready is closed when the node can first serve.
func (s *Server) Ready() <-chan struct{} { return s.ready }

// Failed is closed if the node stops by itself, as it does when its disk fails. Err then says why.
func (s *Server) Failed() <-chan struct{} { return s.failed }

// Err returns why the node failed, or nil.
func (s *Server) Err() error { return s.node.Err() }

// Leader returns the name of the leader that this node knows of, or "".
func (s *Server) Leader() string { return s.node.Cluster().Leader }

// Stop hands over leadership, sends clients to other nodes, and releases the ports and the data folder.
func (s *Server) Stop() error { return s.stop() }

func (s *Server) onStop(undo func() error) { s.undo = append(s.undo, undo) }

func (s *Server) unwind() error {
	finished := make(chan error, 1)
	go func() {
		var err error
		for _, undo := range slices.Backward(s.undo) {
			err = errors.Join(err, undo())
		}
		finished <- err
	}()
	select {
	case err := <-finished:
		return err
	case <-time.After(stopTimeout):
		return fmt.Errorf("the node did not stop within %v; its disk may be hung", stopTimeout)
	}
}
