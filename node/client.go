package node

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// This file has what front doors tell their own node about its clients. None of it goes through the log, but for a connection's name.

// maxPropertiesBytes is several times what the usual client libraries say of themselves.
const maxPropertiesBytes = 2 << 10

// A Protocol is what a client speaks.
type Protocol string

// The protocols that have connections.
const (
	GRPC     Protocol = "grpc"
	AMQP     Protocol = "amqp"
	RocketMQ Protocol = "rocketmq"
)

// A Client is whoever opens a connection.
type Client struct {
	Protocol    Protocol
	Peer, Local string // Each is host:port.
	TLS         bool
	Name        string               // The one that it gives itself.
	Properties  message.EncodedTable // From BoundProperties.
	Tuning      Tuning
	// Channels describes those that are open, if its protocol has any. Any goroutine may call it.
	Channels func() []ChannelState
}

// Tuning is what an AMQP client agreed on in its handshake.
type Tuning struct {
	Mechanism        string
	HeartbeatSeconds uint16
	ChannelMax       uint16
	FrameMax         uint32
}

// A ChannelState is what a front door knows of a channel.
type ChannelState struct {
	Number         uint16
	Prefetch       uint16 // For each consumer that starts from now on. Zero for no limit.
	GlobalPrefetch uint16 // For all its consumers together.
	Confirms       bool
	Transactional  bool
	Unacked        int
	Unconfirmed    int
}

// BoundProperties keeps those of a client's properties that fit within a limit.
func BoundProperties(properties message.Table) message.EncodedTable {
	var kept []byte
	for field := range properties.Encode().Fields() {
		if len(kept)+len(field.Stored) <= maxPropertiesBytes {
			kept = append(kept, field.Stored...)
		}
	}
	return slices.Clone(kept)
}

// boundName copies as much of a name as is kept.
func boundName(name string) string {
	return strings.Clone(strings.ToValidUTF8(name[:min(len(name), message.MaxNameBytes)], ""))
}

// A Label is what a front door knows of a consumer: a queue's subscriber, or a stream's reader or group member.
type Label struct {
	Consumer      fsm.ConsumerID // Of a subscriber.
	Member        fsm.MemberID
	Stream, Group string

	Tag          string
	Channel      uint16
	Prefetch     uint32 // Zero for no limit.
	Acknowledges bool
	// CountUnacked is for a reader whose deliveries the door counts. Any goroutine may call it.
	CountUnacked func() int

	vhost string
}

// Show lists a consumer of the caller's connection, until hide is called.
func (s *Session) Show(caller fsm.Caller, label *Label) (hide func()) {
	h := s.handles
	h.mu.Lock()
	defer h.mu.Unlock()
	conn := h.connections[caller.Connection]
	if conn == nil {
		return func() {}
	}
	label.vhost, conn.labels = caller.VHost, append(conn.labels, label)
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		conn.labels = slices.DeleteFunc(conn.labels, func(other *Label) bool { return other == label })
	}
}
