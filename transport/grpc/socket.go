package grpc

import (
	"context"
	"crypto/tls"
	"net"

	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/peer"

	"github.com/ferrymq/ferry/internal/secure"
	"github.com/ferrymq/ferry/node"
)

// withSockets takes each connection through the gate, and gives its calls the socket. Closing that is the only way to free
// what gRPC has queued for a client that does not read.
type withSockets struct {
	credentials.TransportCredentials
	gate *secure.Gate
}

type socketInfo struct {
	credentials.AuthInfo
	socket  net.Conn
	tls     *tls.ConnectionState // Nil for plaintext.
	refusal error                // Of plaintext.

	vouchedUser string // Whose login the caller of ServeJSON has checked.
}

func (w withSockets) ServerHandshake(raw net.Conn) (net.Conn, credentials.AuthInfo, error) {
	conn, err := w.gate.Admit(raw, "h2")
	if err != nil {
		return nil, nil, err
	}
	conn, info, err := w.TransportCredentials.ServerHandshake(conn)
	return conn, socketInfo{AuthInfo: info, socket: raw, tls: secure.State(conn), refusal: secure.Refusal(conn)}, err
}

// socketOf is empty for a call that came by another way than the listener.
func socketOf(ctx context.Context) (info socketInfo) {
	if client, known := peer.FromContext(ctx); known {
		info, _ = client.AuthInfo.(socketInfo)
	}
	return info
}

// evictor returns what closes a call's connection. That holds nothing else of the call, whose buffers must be collectable.
func evictor(ctx context.Context, n *node.Node) func() {
	socket := socketOf(ctx).socket
	return func() {
		n.NoteEviction(socket.RemoteAddr())
		_ = socket.Close()
	}
}
