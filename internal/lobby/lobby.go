// Package lobby bounds a node's client sockets, on all ports together: those that have logged in, and strangers, who have not.
//
// It does not wrap sockets, since gRPC reads a plain one without a buffer. So it finds out by looking which have been closed.
package lobby

import (
	"container/list"
	"net"
	"net/netip"
	"sync"
	"syscall"
	"time"
)

const (
	// patience is how long a stranger may keep a place that another wants.
	patience = 2 * time.Second
	// sweepGap paces the search for closed sockets while the lobby is full.
	sweepGap = 50 * time.Millisecond

	maxStrangers = 4096
)

// A Lobby may be used by any goroutine.
type Lobby struct {
	maxMembers, maxStrangers int

	mu        sync.Mutex
	sockets   map[ends]*visitor
	strangers list.List // Of *visitor, the oldest first.
	swept     time.Time
	kept      int // By the last sweep.
}

type ends struct{ remote, local netip.AddrPort }

func endsOf(socket net.Conn) ends {
	remote, _ := socket.RemoteAddr().(*net.TCPAddr)
	local, _ := socket.LocalAddr().(*net.TCPAddr)
	return ends{remote.AddrPort(), local.AddrPort()}
}

type visitor struct {
	socket  net.Conn
	raw     syscall.RawConn
	arrived time.Time
	place   *list.Element // Nil once it has logged in.
}

func (v *visitor) isClosed() bool { return v.raw.Control(func(uintptr) {}) != nil }

// New returns a lobby for at most so many members. It leaves a quarter of the process's files to the log and to peers.
func New(members int) *Lobby {
	files := openFileLimit()
	return &Lobby{maxMembers: min(members, files/8*5), maxStrangers: min(maxStrangers, files/8), sockets: map[ends]*visitor{}}
}

// MaxMembers returns how many sockets may be logged in.
func (l *Lobby) MaxMembers() int { return l.maxMembers }

// Listener returns one whose sockets enter as strangers. While there is no room, Accept waits, for patience at most.
func (l *Lobby) Listener(sockets net.Listener) net.Listener { return listener{sockets, l} }

type listener struct {
	net.Listener
	lobby *Lobby
}

func (l listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if system, is := socket.(syscall.Conn); is {
		if raw, err := system.SyscallConn(); err == nil {
			for !l.lobby.enter(&visitor{socket: socket, raw: raw, arrived: time.Now()}) {
				time.Sleep(sweepGap)
			}
		}
	}
	return socket, err
}

func (l *Lobby) enter(v *visitor) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.strangers.Len() >= l.maxStrangers || len(l.sockets) > 2*l.kept+maxStrangers {
		l.sweep()
	}
	if l.strangers.Len() >= l.maxStrangers {
		oldest := l.strangers.Front().Value.(*visitor)
		if time.Since(oldest.arrived) < patience {
			return false
		}
		_ = oldest.socket.Close()
		l.forget(endsOf(oldest.socket))
	}
	at := endsOf(v.socket)
	l.forget(at) // An earlier socket with the same ends has been closed.
	l.sockets[at], v.place = v, l.strangers.PushBack(v)
	return true
}

func (l *Lobby) forget(at ends) {
	if v := l.sockets[at]; v != nil && v.place != nil {
		l.strangers.Remove(v.place)
	}
	delete(l.sockets, at)
}

func (l *Lobby) sweep() {
	if time.Since(l.swept) < sweepGap {
		return
	}
	for at, v := range l.sockets {
		if v.isClosed() {
			l.forget(at)
		}
	}
	l.swept, l.kept = time.Now(), len(l.sockets)
}

// Welcome makes a member of a socket that has logged in, or of one that wraps it. It is false if there is no room.
func (l *Lobby) Welcome(socket net.Conn) bool {
	at := endsOf(socket)
	l.mu.Lock()
	defer l.mu.Unlock()
	if v := l.sockets[at]; v == nil || v.place == nil {
		return true
	}
	if !l.hasRoom() {
		return false
	}
	if v := l.sockets[at]; v != nil {
		l.strangers.Remove(v.place)
		v.place = nil
	}
	return true
}

// HasRoom reports whether another socket would be welcome.
func (l *Lobby) HasRoom() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.hasRoom()
}

func (l *Lobby) hasRoom() bool {
	if l.isFull() {
		l.sweep()
	}
	return !l.isFull()
}

func (l *Lobby) isFull() bool { return len(l.sockets)-l.strangers.Len() >= l.maxMembers }
