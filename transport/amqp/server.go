// Package amqp is the front door for RabbitMQ's clients: AMQP 0-9-1 as RabbitMQ speaks it.
// It turns methods into commands, and effects into frames.
package amqp

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"sync"
	"time"

	"github.com/ferrymq/ferry/node"
)

// acceptPause follows a failure to accept, such as having no file descriptor left.
const acceptPause = 50 * time.Millisecond

// A Server serves AMQP for one node.
type Server struct {
	node   *node.Node
	logger *slog.Logger

	ctx  context.Context
	stop context.CancelFunc
	mu   sync.Mutex // Keeps a connection from starting while Stop begins to wait.
	open sync.WaitGroup
}

// New returns a server that is not yet listening.
func New(n *node.Node, logger *slog.Logger) *Server {
	s := &Server{node: n, logger: logger}
	s.ctx, s.stop = context.WithCancel(context.Background())
	return s
}

// Serve accepts clients until Stop.
func (s *Server) Serve(listener net.Listener) error {
	defer context.AfterFunc(s.ctx, func() { _ = listener.Close() })()
	for {
		socket, err := listener.Accept()
		switch {
		case err == nil:
			s.admit(socket)
		case s.ctx.Err() != nil:
			return nil
		case errors.Is(err, net.ErrClosed):
			return err
		default:
			s.logger.Warn("could not accept an AMQP connection", "cause", err)
			time.Sleep(acceptPause)
		}
	}
}

// admit hangs up while the node cannot serve, which sends a client on to its next address.
func (s *Server) admit(socket net.Conn) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if session, err := s.node.Session(); err == nil && s.ctx.Err() == nil {
		s.open.Go(newConnection(s, session, socket).serve)
	} else {
		_ = socket.Close()
	}
}

// Stop tells every client why its connection ends, and waits until all have.
func (s *Server) Stop() {
	s.mu.Lock()
	s.stop()
	s.mu.Unlock()
	s.open.Wait()
}
