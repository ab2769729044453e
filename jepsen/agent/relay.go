package agent

import (
	"bytes"
	"net"
	"sync"
	"time"
)

const (
	chunkBytes = 64 << 10
	// chunksInFlight stands for the kernel's buffers: a writer blocks once they are full.
	chunksInFlight = 64
)

// A relay is the node's end of a pipe, whose other end is copied to and from a socket as the link allows.
// What the node wrote before it closed the connection still arrives, however late, as it does with TCP.
type relay struct {
	net.Conn
	socket  net.Conn
	network *Network
	address string
	closed  chan struct{}
	close   func()
}

func (n *Network) relay(socket net.Conn, address string) net.Conn {
	near, far := net.Pipe()
	r := &relay{Conn: near, socket: socket, network: n, address: address, closed: make(chan struct{})}
	r.close = sync.OnceFunc(func() { close(r.closed) })
	n.mu.Lock()
	defer n.mu.Unlock()
	n.relays[r] = struct{}{}
	go r.carry(far, socket, func(l Link) bool { return l.DropIn })
	go func() {
		r.carry(socket, far, func(l Link) bool { return l.DropOut })
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.relays, r)
	}()
	return r
}

func (r *relay) LocalAddr() net.Addr  { return r.socket.LocalAddr() }
func (r *relay) RemoteAddr() net.Addr { return r.socket.RemoteAddr() }

func (r *relay) Close() error {
	r.close()
	return r.Conn.Close()
}

type chunk struct {
	data []byte
	sent time.Time
}

// carry copies one way, and closes to once from has ended.
func (r *relay) carry(to, from net.Conn, drops func(Link) bool) {
	chunks := make(chan chunk, chunksInFlight)
	go func() {
		defer close(chunks)
		buf := make([]byte, chunkBytes)
		for {
			n, err := from.Read(buf)
			if chunks <- (chunk{bytes.Clone(buf[:n]), time.Now()}); err != nil {
				return
			}
		}
	}()
	passing := true
	for c := range chunks {
		if passing = passing && r.awaitPassage(c, drops); passing && len(c.data) > 0 {
			_, _ = to.Write(c.data) // If that fails, the other way's read does too.
		}
	}
	_ = to.Close()
}

// awaitPassage returns when a chunk would arrive. If it never would, it reports false once the node has given up.
func (r *relay) awaitPassage(c chunk, drops func(Link) bool) bool {
	for wait := firstRetransmission; ; wait *= 2 {
		l := r.network.link(r.address)
		if len(c.data) > 0 && (drops(l) || l.Delay > 0) {
			r.network.witness.biteOnce(l.Fault, "data is held up")
		}
		switch {
		case !drops(l):
			time.Sleep(time.Until(c.sent.Add(l.Delay)))
			return true
		case l.Forget:
			select {
			case <-r.closed:
			case <-time.After(keepAliveVerdict):
				_, _ = r.Conn.Close(), r.socket.Close()
			}
			return false
		}
		time.Sleep(wait)
	}
}

// keepAliveVerdict is how long Go's TCP keep-alive takes to give up on a silent connection.
const keepAliveVerdict = 150 * time.Second
