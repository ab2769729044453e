package grpc

import (
	"context"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/ferrymq/ferry/node"
)

// withSockets gives each call its connection's socket. Closing that is the only way to free what gRPC has
// queued for a client that does not read.
type withSockets struct {
	credentials.TransportCredentials
}

type socketInfo struct {
	credentials.AuthInfo
	socket net.Conn
}

func (w withSockets) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, info, err := w.TransportCredentials.ServerHandshake(raw)
	return conn, socketInfo{info, raw}, err
}

// evictor returns what closes a call's connection. That holds nothing else of the call, whose buffers must be collectable.
func evictor(ctx context.Context, n *node.Node) func() {
	client, _ := peer.FromContext(ctx)
	socket := client.AuthInfo.(socketInfo).socket
	return func() {
		n.NoteEviction(socket.RemoteAddr())
		_ = socket.Close()
	}
}
