// Package rocketmq is the front door for RocketMQ's clients: the remoting protocol, with every node as both name server and broker.
// It turns requests into commands, and effects into frames.
package rocketmq

import (
	"log/slog"
	"net"
	"net/netip"

	"github.com/ferrymq/ferry/internal/door"
	"github.com/ferrymq/ferry/node"
)

// Config says whom the door lets in without a signature.
type Config struct {
	UnsignedFrom []netip.Prefix
	UnsignedUser string // Whose permissions they have.
}

// New returns a door that is not yet listening.
func New(n *node.Node, config Config, logger *slog.Logger) *door.Door {
	return door.New(n, logger.With("protocol", "RocketMQ"), func(entry door.Entry) { newConnection(entry, config).serve() })
}

func addressOf(address net.Addr) netip.AddrPort {
	tcp, _ := address.(*net.TCPAddr)
	return netip.AddrPortFrom(tcp.AddrPort().Addr().Unmap().WithZone(""), tcp.AddrPort().Port())
}
