// Package door accepts the connections of a front door that speaks its protocol straight over TCP.
package door

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/ferrymq/ferry/node"
)

// acceptPause follows a failure to accept, such as having no file descriptor left.
const acceptPause = 50 * time.Millisecond

// An Entry is a client that has been let in.
type Entry struct {
	Context context.Context // Ends when the door stops.
	Node    *node.Node
	Session *node.Session
	Logger  *slog.Logger
	Socket  net.Conn
}

// ClientOf begins the description of whoever is at the other end of a socket.
func ClientOf(socket net.Conn, protocol node.Protocol) node.Client {
	_, secured := socket.(*tls.Conn)
	return node.Client{Protocol: protocol, Peer: socket.RemoteAddr().String(), Local: socket.LocalAddr().String(), TLS: secured}
}

// A Door serves one protocol for one node.
type Door struct {
	node   *node.Node
	logger *slog.Logger
	serve  func(Entry)

	ctx  context.Context
	stop context.CancelFunc
	mu   sync.Mutex // Keeps a connection from starting while Stop begins to wait.
	open sync.WaitGroup
}

// New returns a door that is not yet listening. It calls serve in a goroutine for each client, and serve closes the socket.
func New(n *node.Node, logger *slog.Logger, serve func(Entry)) *Door {
	d := &Door{node: n, logger: logger, serve: serve}
	d.ctx, d.stop = context.WithCancel(context.Background())
	return d
}

// Serve accepts clients until Stop.
func (d *Door) Serve(listener net.Listener) error {
	defer context.AfterFunc(d.ctx, func() { _ = listener.Close() })()
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			d.admit(socket)
		case d.ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			d.logger.Warn("could not accept a connection", "cause", err)
			time.Sleep(acceptPause)
		}
	}
}

// admit hangs up while the node cannot serve, which sends a client on to its next address.
func (d *Door) admit(socket net.Conn) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if session, err := d.node.Session(); err == nil && d.ctx.Err() == nil {
		d.open.Go(func() {
			d.serve(Entry{d.ctx, d.node, session, d.logger.With("client", socket.RemoteAddr().String()), socket})
		})
	} else {
		_ = socket.Close()
	}
}

// Stop ends every connection, and waits until all have.
func (d *Door) Stop() {
	d.mu.Lock()
	d.stop()
	d.mu.Unlock()
	d.open.Wait()
}
