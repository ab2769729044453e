package secure

import (
	"crypto/tls"
	"io"
	"net"
	"time"
)

const lastWait = time.Second

// peeked is a socket whose first byte has been read.
type peeked struct {
	net.Conn
	first   []byte
	refusal error
}

func (p *peeked) Read(into []byte) (int, error) {
	if len(p.first) == 0 {
		return p.Conn.Read(into)
	}
	n := copy(into, p.first)
	p.first = p.first[n:]
	return n, nil
}

// Refusal returns what to tell a client that needs TLS and has come without it, or nil.
func Refusal(conn net.Conn) error {
	if plain, ok := conn.(*peeked); ok {
		return plain.refusal
	}
	return nil
}

// State returns what a connection's handshake settled, or nil for plaintext.
func State(conn net.Conn) *tls.ConnectionState {
	if encrypted, ok := conn.(*tls.Conn); ok {
		return new(encrypted.ConnectionState())
	}
	return nil
}

// Socket returns what lies under a connection. Closing that never waits, where TLS would try to say goodbye first.
func Socket(conn net.Conn) net.Conn {
	switch conn := conn.(type) {
	case *tls.Conn:
		return Socket(conn.NetConn())
	case *peeked:
		return conn.Conn
	}
	return conn
}

// Finish ends what is written, reads until the client hangs up, for at most lastWait, and closes the socket.
// Closing with unread data would reset the connection, and lose the last that was written.
func Finish(conn net.Conn) {
	hangUp := func() { _ = Socket(conn).Close() }
	defer hangUp()
	defer time.AfterFunc(lastWait, hangUp).Stop()
	if encrypted, ok := conn.(*tls.Conn); ok {
		_ = encrypted.CloseWrite()
	}
	if socket, ok := Socket(conn).(*net.TCPConn); ok && socket.CloseWrite() == nil {
		_, _ = io.Copy(io.Discard, socket)
	}
}
