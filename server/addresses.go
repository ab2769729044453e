package server

import (
	"cmp"
	"net"
)

func portOf(listener net.Listener) int { return listener.Addr().(*net.TCPAddr).Port }

// clientAddress is empty if the node cannot tell how clients reach it. They then use the addresses they were given.
func (s *Server) clientAddress() string {
	gossipHost, _, _ := net.SplitHostPort(s.gossip.Address())
	host := cmp.Or(s.config.ClientAdvertise, s.config.Advertise, gossipHost, s.config.Bind)
	if net.ParseIP(host).IsUnspecified() {
		return ""
	}
	return withPort(host, portOf(s.grpcListener))
}

// rocketMQAddress is what routes give for this node. If it is empty, they give the address that the client has reached.
func (s *Server) rocketMQAddress() string {
	host, _, _ := net.SplitHostPort(s.clientAddress())
	if host = cmp.Or(s.config.RocketMQAdvertise, host); host == "" {
		return ""
	}
	return withPort(host, portOf(s.rocketMQListener))
}

// GRPCAddress returns the host:port of the gRPC listener.
func (s *Server) GRPCAddress() string { return s.grpcListener.Addr().String() }

// AMQPAddress returns the host:port of the AMQP listener.
func (s *Server) AMQPAddress() string { return s.amqpListener.Addr().String() }

// AMQPSAddress returns the host:port at which AMQP's clients find TLS, or "" if the node has none.
func (s *Server) AMQPSAddress() string {
	if s.gate == nil {
		return ""
	}
	return cmp.Or(s.amqpsListener, s.amqpListener).Addr().String()
}

// RocketMQAddress returns the host:port of the listener for RocketMQ's clients.
func (s *Server) RocketMQAddress() string { return s.rocketMQListener.Addr().String() }

// HTTPAddress returns the host:port of the HTTP listener.
func (s *Server) HTTPAddress() string { return s.httpListener.Addr().String() }
