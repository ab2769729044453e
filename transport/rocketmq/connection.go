package rocketmq

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"net/netip"
	"os"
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
		c.logger.Warn("closed a connection", "because", err.Error())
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

// A handler answers its request, now or later, unless it returns an error.
type handler func(*connection, *request) error

func handlerFor(code requestCode) handler {
	switch code {
	case sendMessage, sendMessageV2, sendBatch:
		return (*connection).send
	case pullMessage, litePullMessage:
		return (*connection).pull
	}
	return rareHandlers[code]
}

var rareHandlers = map[requestCode]handler{
	getRoute: (*connection).route, getCluster: (*connection).cluster,
	createTopic: (*connection).createTopic, deleteTopic: (*connection).deleteTopic, deleteRoute: (*connection).deleteTopic,
	listTopics: (*connection).listTopics, updateBrokerConfig: (*connection).updateConfig,
	heartbeat: (*connection).heartbeat, unregisterClient: (*connection).unregister, listConsumers: (*connection).listConsumers,
	checkClientConfig: (*connection).checkFilter, lockQueues: (*connection).lock, unlockQueues: (*connection).lock,
	queryOffset: (*connection).queryOffset, updateOffset: (*connection).updateOffset, searchOffset: (*connection).describeQueue,
	getMaxOffset: (*connection).describeQueue, getMinOffset: (*connection).describeQueue, getEarliestTime: (*connection).describeQueue,
	sendBack: (*connection).sendBack, endTransaction: (*connection).endTransaction,
	sendReply: (*connection).reply, sendReplyV2: (*connection).reply,
	viewMessage: (*connection).viewMessage, queryMessage: (*connection).queryMessage,
}

func (c *connection) dispatch(r *request) error {
	if err := secure.Refusal(c.socket); err != nil {
		return err
	}
	handle := handlerFor(r.code)
	if handle == nil {
		return refuse(unsupported, "Ferry does not support request code %d; its guide to RocketMQ lists the differences", r.code)
	}
	if r.code != getRoute { // Go's client signs none of those.
		if err := c.admit(r); err != nil {
			return err
		}
	}
	return handle(c, r)
}

// write sends whatever add adds. A client that takes nothing for a long time loses its connection.
func (c *connection) write(add func(*frames)) {
	buffer := buffers.Get(0)
	defer buffers.Put(buffer)
	out := frames{buf: *buffer}
	add(&out)
	if *buffer = out.buf; len(out.buf) == 0 {
		return
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	_ = c.socket.SetWriteDeadline(time.Now().Add(writeTimeout))
	// After any other failure the reader may have messages left, which the client sent before it hung up.
	if _, err := c.socket.Write(out.buf); errors.Is(err, os.ErrDeadlineExceeded) {
		c.hangUp()
	}
}

// load is write for frames with messages, which are read only when their turn has come.
func (c *connection) load(add func(*frames)) {
	_ = c.loading.Acquire(context.Background(), 1) // Writes end with the socket at the latest.
	defer c.loading.Release(1)
	lease, _ := c.node.Memory().Departing.Take(context.Background(), loadBytes, c.evict)
	defer lease.Release()
	c.write(func(out *frames) {
		add(out)
		lease.AwaitClient()
	})
}

func (c *connection) answer(r *request, with response) error {
	c.write(func(out *frames) { out.respond(r.asker, with) })
	return nil
}

// aside runs a request's work in a goroutine, unless its fields were faulty.
func (c *connection) aside(r *request, work func(asker)) error {
	if r.err != nil {
		return r.err
	}
	from, weight := r.asker, int64(min(requestWeight+r.size, maxAskedBytes))
	if c.asked.Acquire(c.served, weight) != nil {
		return fsm.ErrSessionEnded
	}
	c.workers.Go(func() {
		defer c.asked.Release(weight)
		work(from)
	})
	return nil
}

// later answers a request with what finish returns.
func (c *connection) later(r *request, finish func() (response, error)) error {
	return c.aside(r, func(from asker) {
		answer, err := finish()
		c.write(func(out *frames) { c.conclude(out, from, answer, err) })
	})
}

func (c *connection) conclude(out *frames, from asker, answer response, err error) {
	if err != nil {
		c.refuse(out, from, err)
	} else {
		out.respond(from, answer)
	}
}

// submit sends a request's command to the log at once, so that commands keep their order, and has finish make its response.
func (c *connection) submit(r *request, cmd fsm.Command, finish func(fsm.Result) (response, error)) error {
	if r.err != nil {
		return r.err
	}
	pending, err := c.session.Submit(c.served, c.caller, cmd)
	if err != nil {
		return err
	}
	return c.later(r, func() (response, error) {
		result, _ := pending.Wait(context.Background()) // The session's end answers it at the latest.
		return finish(result)
	})
}

// done is submit's finish for a request whose response is empty.
func done(result fsm.Result) (response, error) { return response{}, result.Err }
