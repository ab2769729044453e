// Package grpc is the front door for Ferry's own API. It turns calls into commands, and effects into responses.
package grpc

import (
	"context"
	"net"
	"runtime"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/secure"
	"github.com/ferrymq/ferry/node"
)

const (
	// Fixed windows, since gRPC's estimator costs a ping for each burst of data.
	// A stream's is what each waiting call can make the node buffer; gRPC widens it for a message that is being read.
	streamWindow     = 256 << 10
	connectionWindow = 16 << 20
	// A connection borrows a buffer to write, and after a wide fan-out thousands of them do so at once.
	socketBuffer     = 64 << 10
	maxStreams       = 10_000
	maxMetadataBytes = 16 << 10
	// A client that is silent for pingAfter and then ignores a ping is dead, and its messages go back.
	pingAfter   = 10 * time.Second
	pingTimeout = 10 * time.Second

	healthCheck = 100 * time.Millisecond
	stopWait    = time.Second
)

func streamWindowOf(n *node.Node) int { return max(int(n.Memory().Scaled(streamWindow)), smallRequest) }

// A Server serves the gRPC API for one node.
type Server struct {
	grpc     *grpc.Server
	node     *node.Node
	health   *health.Server
	bridged  map[string]bridged // By service and method.
	services []string           // Those whose health is reported, with "" for the whole server.
}

// broker and admin implement the services of those names.
type (
	broker struct {
		api.UnimplementedBrokerServer
		node  *node.Node
		ticks ticks
	}
	admin struct {
		api.UnimplementedAdminServer
		node *node.Node
	}
)

// New returns a server that is not yet listening.
func New(n *node.Node, gate *secure.Gate) *Server {
	s := &Server{node: n, health: health.NewServer(), bridged: map[string]bridged{}, services: []string{""}, grpc: grpc.NewServer(
		grpc.Creds(withSockets{insecure.NewCredentials(), gate}),
		grpc.ForceServerCodecV2(codec{}),
		grpc.MaxRecvMsgSize(api.MaxRequestBytes),
		grpc.MaxHeaderListSize(maxMetadataBytes),
		grpc.MaxConcurrentStreams(maxStreams),
		grpc.ConnectionTimeout(pingTimeout),
		grpc.StaticStreamWindowSize(int32(streamWindowOf(n))),
		grpc.StaticConnWindowSize(connectionWindow),
		grpc.WriteBufferSize(int(n.Memory().Scaled(socketBuffer))),
		grpc.NumStreamWorkers(uint32(4*runtime.GOMAXPROCS(0))),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: pingAfter, Timeout: pingTimeout}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)}
	s.register(api.Broker_ServiceDesc, &broker{node: n})
	s.register(api.Admin_ServiceDesc, &admin{node: n})
	s.register(api.Streams_ServiceDesc, &streams{node: n})
	s.register(api.Clients_ServiceDesc, &clients{node: n})
	s.register(api.Monitor_ServiceDesc, &monitor{node: n})
	// These two need no login: they tell only what /readyz and the .proto files do.
	healthpb.RegisterHealthServer(s.grpc, s.health)
	reflection.Register(s.grpc)
	return s
}

// Serve accepts clients until Stop.
func (s *Server) Serve(listener net.Listener) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	s.reportHealth()
	go func() {
		for ticker := time.NewTicker(healthCheck); ; s.reportHealth() {
			select {
			case <-ticker.C:
			case <-ctx.Done():
				return
			}
		}
	}()
	return s.grpc.Serve(listener)
}

func (s *Server) reportHealth() {
	status := healthpb.HealthCheckResponse_SERVING
	if s.node.Ready() != nil {
		status = healthpb.HealthCheckResponse_NOT_SERVING
	}
	for _, service := range s.services {
		s.health.SetServingStatus(service, status)
	}
}

// Stop gives the calls in progress a moment to send their last words, and closes every connection.
func (s *Server) Stop() {
	s.health.Shutdown()
	force := time.AfterFunc(stopWait, s.grpc.Stop)
	defer force.Stop()
	s.grpc.GracefulStop()
}
