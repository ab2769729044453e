package server

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	nethttp "net/http"

	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/amqp"
	"github.com/ferrymq/ferry/transport/console"
	"github.com/ferrymq/ferry/transport/grpc"
	"github.com/ferrymq/ferry/transport/http"
	"github.com/ferrymq/ferry/transport/rocketmq"
)

func (s *Server) openDoors() {
	grpcServer := grpc.New(s.node, s.gate)
	go s.serve(grpcServer.Serve, s.node.ThroughLobby(s.grpcListener))

	amqpServer := amqp.New(s.node, s.config.Logger)
	go s.serve(amqpServer.Serve, s.gate.Listener(s.node.ThroughLobby(s.amqpListener)))
	if s.amqpsListener != nil {
		go s.serve(amqpServer.Serve, s.gate.Listener(s.node.ThroughLobby(s.amqpsListener)))
	}

	rocketMQServer := rocketmq.New(s.node, rocketmq.Config{
		UnsignedFrom: s.config.RocketMQUnsignedFrom, UnsignedUser: cmp.Or(s.config.RocketMQUnsignedUser, s.config.AdminUser, node.Guest),
	}, s.config.Logger)
	go s.serve(rocketMQServer.Serve, s.gate.Listener(s.node.ThroughLobby(s.rocketMQListener)))

	httpServer := http.New(s.node, http.Config{
		Name: s.name, Listeners: s.listeners(), CertificateExpiry: s.gate.Expiry, Metrics: s.metrics, Logger: s.config.Logger,
	})
	withConsole := console.New(s.node, console.Config{Secret: s.config.ClusterSecret, Bridge: grpcServer.ServeJSON}, httpServer.Handler)
	httpServer.Handler = s.refusePlaintext(withConsole)
	go s.serve(httpServer.Serve, s.gate.Listener(s.node.ThroughLobby(s.httpListener), "http/1.1"))

	s.onStop(func() error {
		s.node.Drain()
		amqpServer.Stop()
		rocketMQServer.Stop()
		grpcServer.Stop()
		return httpServer.Close()
	})
}

// listeners names the client ports as RabbitMQ's tools expect.
func (s *Server) listeners() (all []http.Listener) {
	add := func(protocol string, listener net.Listener) {
		if listener != nil {
			all = append(all, http.Listener{Protocol: protocol, Address: listener.Addr().(*net.TCPAddr).AddrPort()})
		}
	}
	add("amqp", s.amqpListener)
	add("grpc", s.grpcListener)
	add("http", s.httpListener)
	add("rocketmq", s.rocketMQListener)
	if s.gate != nil {
		add("amqp/ssl", cmp.Or(s.amqpsListener, s.amqpListener))
		add("https", s.httpListener)
	}
	return all
}

func (s *Server) serve(serve func(net.Listener) error, listener net.Listener) {
	if err := serve(listener); err != nil && !errors.Is(err, nethttp.ErrServerClosed) {
		s.node.Fail(fmt.Errorf("serve %s: %w", listener.Addr(), err))
	}
}
