package secure

import (
	"context"
	"net"
)

// Listener returns one whose connections have been admitted. Each shakes hands in a goroutine of its own, so none holds up another.
func (g *Gate) Listener(sockets net.Listener, protocols ...string) net.Listener {
	if g == nil {
		return sockets
	}
	l := &listener{Listener: sockets, arrivals: make(chan arrival)}
	l.open, l.stop = context.WithCancel(context.Background())
	go func() {
		for l.open.Err() == nil {
			if socket, err := sockets.Accept(); err != nil {
				l.hand(arrival{err: err}) // The caller paces what follows.
			} else {
				go l.admit(g, socket, protocols)
			}
		}
	}()
	return l
}

type listener struct {
	net.Listener
	arrivals chan arrival
	open     context.Context
	stop     context.CancelFunc
}

type arrival struct {
	conn net.Conn
	err  error
}

func (l *listener) admit(g *Gate, socket net.Conn, protocols []string) {
	keep := context.AfterFunc(l.open, func() { _ = socket.Close() })
	conn, err := g.Admit(socket, protocols...)
	if keep() && err == nil && !l.hand(arrival{conn: conn}) {
		_ = socket.Close()
	}
}

func (l *listener) hand(a arrival) (taken bool) {
	select {
	case l.arrivals <- a:
		return true
	case <-l.open.Done():
		return false
	}
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case a := <-l.arrivals:
		return a.conn, a.err
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error {
	l.stop()
	return l.Listener.Close()
}
