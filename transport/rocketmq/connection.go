package rocketmq

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/door"
	"github.com/ferrymq/ferry/internal/secure"
	"github.com/ferrymq/ferry/node"
)

const (
	// idleTimeout is RocketMQ's. Clients send a heartbeat every 30 s.
	idleTimeout  = 120 * time.Second
	writeTimeout = 30 * time.Second
	// closeWait is how long a client has to read the last responses of a node that no longer serves.
	closeWait = 2 * time.Second

	// A request that awaits its answer counts as its size and requestWeight. With maxAskedBytes of them, the reader waits.
	requestWeight = 32 << 10
	maxAskedBytes = 16 << 20
	// maxLoading is how many responses with messages a connection builds or writes at once.
	maxLoading = 2
)

// A connection has a goroutine that reads and submits commands in order, two for its sends, and one for each other
// request that awaits its answer. Whichever has frames writes them.
type connection struct {
	node    *node.Node
	session *node.Session
	logger  *slog.Logger
	socket  net.Conn
	tls     *tls.ConnectionState // Nil for plaintext.
	config  Config

	peer, local netip.AddrPort
	storeHost   netip.AddrPort // Where clients look for the messages that this connection gives them.

	served  context.Context // Ends when the node stops serving the client.
	ctx     context.Context // Ends then too, or when the client has no more to say.
	end     context.CancelFunc
	workers sync.WaitGroup

	// The first request that is let in sets these.
	caller fsm.Caller
	handle *node.Connection

	// These are the reader's.
	in        frameReader
	signer    signer
	provenKey string // The access key with which the connection ends.
	certified string // The user whom the client's certificate has logged in.
	sender    sender
	enrolment enrolment
	watches   map[string]*watch // By producer group.

	asked, pulling, loading, searching *semaphore.Weighted
	progress                           progress
	filters                            filters
	writing                            sync.Mutex

	mu     sync.Mutex
	warned map[warning]bool
}

func newConnection(entry door.Entry, config Config) *connection {
	c := &connection{
		node: entry.Node, session: entry.Session, logger: entry.Logger, socket: entry.Socket, config: config, served: entry.Context,
		peer: addressOf(entry.Socket.RemoteAddr()), local: addressOf(entry.Socket.LocalAddr()),
		tls: secure.State(entry.Socket), watches: map[string]*watch{}, warned: map[warning]bool{},
		asked: semaphore.NewWeighted(maxAskedBytes), pulling: semaphore.NewWeighted(maxPullingBytes),
		loading: semaphore.NewWeighted(maxLoading), searching: semaphore.NewWeighted(1),
	}
	var err error
	if c.storeHost, err = netip.ParseAddrPort(c.node.RocketMQAddress()); err != nil {
		c.storeHost = c.local
	}
	return c
}

func (c *connection) serve() {
	var stop context.CancelFunc
	c.served, stop = context.WithCancel(c.served)
	defer stop()
	c.ctx, c.end = context.WithCancel(c.served)
	go c.followSession(stop)
	context.AfterFunc(c.ctx, func() { _ = c.socket.SetReadDeadline(time.Now()) })
	// Java 4.x fails its waiting requests on a reset, but sits out their timeouts after an orderly close.
	c.linger(0)
	if err := c.readAll(); errors.Is(err, errMalformed) {
		c.logger.Warn("closed a connection", "cause", err.Error())
	}
	if c.ctx.Err() == nil {
		c.linger(-1)
	}
	// What has been read counts, since short-lived producers send and hang up at once.
	c.flush()
	c.flushOffsets()
	c.end()
	if c.handle != nil {
		c.handle.Close()
	}
	c.sender.stop()
	c.workers.Wait()
	c.hangUp()
}

// hangUp skips TLS's goodbye, which would make a reset look like an orderly close.
func (c *connection) hangUp() { _ = secure.Socket(c.socket).Close() }

func (c *connection) linger(seconds int) {
	if socket, ok := secure.Socket(c.socket).(*net.TCPConn); ok {
		_ = socket.SetLinger(seconds)
	}
}

func (c *connection) followSession(stop context.CancelFunc) {
	select {
	case <-c.session.Done():
		stop()
	case <-c.served.Done():
	}
	time.AfterFunc(closeWait, c.hangUp)
}

func (c *connection) readAll() error {
	c.in = frameReader{source: bufio.NewReaderSize(c, readBuffer), borrow: c.borrowForFrame}
	defer func() { c.in.lease.Release() }()
	for r := new(request); ; {
		if c.in.large != nil { // An idle connection must not keep it.
			*r = request{}
		}
		frame, err := c.in.next()
		if err == nil {
			err = r.decode(frame)
		}
		if err != nil {
			return err
		}
		if r.isResponse {
			continue
		}
		if err := c.dispatch(r); err != nil {
			c.write(func(out *frames) { c.refuse(out, r.asker, err) })
		}
	}
}

// Read is called when all that had arrived is used up. It submits that first, so that there is no batching timer.
func (c *connection) Read(into []byte) (int, error) {
	c.flush()
	c.signer.forget()
	_ = c.socket.SetReadDeadline(time.Now().Add(idleTimeout))
	if err := c.ctx.Err(); err != nil { // After the deadline is set, which would otherwise undo an interruption.
		return 0, err
	}
	return c.socket.Read(into)
}
