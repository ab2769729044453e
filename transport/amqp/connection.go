package amqp

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/door"
	"github.com/ferrymq/ferry/internal/room"
	"github.com/ferrymq/ferry/internal/secure"
	"github.com/ferrymq/ferry/node"
)

// closeWait is how long a client has to read the last frames, and to answer a close.
const closeWait = time.Second

// A connection has a goroutine that reads and submits, one that acts on the answers in that order,
// one that writes, and one for each consumer. None holds mu while it waits for the socket or the cluster.
type connection struct {
	node    *node.Node
	session *node.Session
	logger  *slog.Logger
	socket  net.Conn

	ctx     context.Context
	end     context.CancelCauseFunc // Its cause is what the client is told.
	workers sync.WaitGroup

	// The handshake sets these.
	caller                    fsm.Caller
	client                    node.Client
	handle                    *node.Connection
	channelMax                uint16
	frameMax                  int
	heartbeat                 time.Duration
	wantsCancels, wantsBlocks bool
	loginRefused              bool // The node has logged that, at its own pace.

	// These are the reader's.
	in             frameReader
	current        method              // The one in hand, to blame.
	channels       map[uint16]*channel // It changes this through shown.
	lastShare      fsm.ShareID
	countsChannels bool // The cluster has been told how many it has.
	assembling     int  // The bytes that channels hold of unfinished messages and transactions.
	intake         intake
	batch          *batch
	entrances      map[string]fsm.ExchangeKind // The exchanges that have been checked since the last flush.
	settling       []*holder                   // Those with settlements that are not yet submitted.
	returning      bool                        // Some of those put a message in a queue.
	blocking       blocking

	answers answers
	loading *semaphore.Weighted // Consumers take it in turn, or all would fill the same room.

	mu        sync.Mutex // Guards these, and what each channel says it does.
	out       output
	consuming int
}

var errClosedByClient = errors.New("the client closed the connection")

func newConnection(entry door.Entry) *connection {
	c := &connection{
		node: entry.Node, session: entry.Session, logger: entry.Logger, socket: entry.Socket,
		channels: map[uint16]*channel{}, entrances: map[string]fsm.ExchangeKind{}, answers: newAnswers(), loading: semaphore.NewWeighted(1),
	}
	c.ctx, c.end = context.WithCancelCause(entry.Context)
	c.in = frameReader{source: c.socket, beforeWait: c.beforeWait, maxPayload: handshakeFrameBytes, room: c.node.Memory().ReadingAhead}
	c.out.init(&c.mu)
	return c
}

func (c *connection) serve() {
	written := make(chan struct{})
	go func() {
		defer close(written)
		c.writeAll()
	}()
	interrupted := make(chan struct{})
	context.AfterFunc(c.ctx, func() {
		defer close(interrupted)
		_ = c.socket.SetReadDeadline(time.Now())
		c.wakeWaiters()
	})
	_ = c.socket.SetReadDeadline(time.Now().Add(handshakeTimeout))
	err := c.handshake()
	if err == nil {
		err = c.run()
	}
	c.end(c.blame(err))
	<-interrupted
	c.workers.Wait()
	if c.handle != nil {
		c.handle.Close() // Before close-ok, so that exclusive queues are gone by then.
	}
	c.intake.arrival.Close()
	c.intake.release()
	c.answers.eachLease((*room.Lease).Release)
	c.sayGoodbye(written)
	c.in.lease.Release()
}

func (c *connection) run() error {
	_ = c.socket.SetReadDeadline(time.Time{})
	c.out.beatEvery(c.heartbeat / 2)
	defer context.AfterFunc(c.handle.Context(), func() { c.end(c.handle.Err()) })()
	c.workers.Go(c.answerAll)
	var err error
	for err == nil {
		var f frame
		if f, err = c.in.next(); err == nil {
			err = c.handleFrame(f)
			c.reviewIntake(f.kind == headerFrame || f.kind == bodyFrame || f.kind == methodFrame && c.current == txCommit)
		}
	}
	_ = c.flush() // What came before a fault counts, if the node can still take it.
	if errors.Is(err, os.ErrDeadlineExceeded) && c.ctx.Err() == nil {
		c.logger.Warn("an AMQP client missed its heartbeats, so its messages go back")
	}
	return err
}

// beforeWait submits all that has been read, so that there is no batching timer.
func (c *connection) beforeWait() error {
	if err := c.flush(); err != nil {
		return err
	}
	if c.heartbeat > 0 && c.handle != nil {
		_ = c.socket.SetReadDeadline(time.Now().Add(2 * c.heartbeat))
	}
	return context.Cause(c.ctx) // After the deadline is set, which would otherwise undo an interruption.
}

// flush submits publishes first, since a client that acknowledges after publishing counts on that order.
func (c *connection) flush() error {
	if err := c.flushPublishes(); err != nil {
		return err
	}
	c.flushSettlements()
	clear(c.entrances)
	return nil
}

func (c *connection) handleFrame(f frame) error {
	switch {
	case f.kind == heartbeatFrame && f.channel == 0:
		return nil
	case f.kind == heartbeatFrame:
		return fault(unexpectedFrame, "a heartbeat came on channel %d; send them on channel 0", f.channel)
	case f.kind != methodFrame && f.kind != headerFrame && f.kind != bodyFrame:
		return fault(frameError, "a frame is of the unexpected type %d; check the client library", f.kind)
	case f.channel == 0:
		return c.handleOwn(f)
	}
	ch := c.channels[f.channel]
	if ch == nil {
		return c.openChannel(f)
	}
	return ch.handleFrame(f)
}

func (c *connection) handleOwn(f frame) error {
	d := decoder{rest: f.payload}
	switch c.current = method(d.long()); {
	case f.kind != methodFrame:
		return fault(unexpectedFrame, "content came on channel 0; publish on a channel that you have opened")
	case c.current == connectionClose:
		for _, ch := range c.channels {
			if err := ch.drain(); err != nil {
				return err
			}
		}
		return errClosedByClient
	case c.current == connectionUpdateSecret: // It is for tokens that expire, which passwords do not.
		return c.later(nil, func(fsm.Result) { c.send(0, connectionUpdateSecretOK, nil) })
	case c.current == connectionBlocked || c.current == connectionUnblocked:
		return nil
	}
	return fault(channelError, "method %d.%d is not for channel 0 of an open connection; open a channel", c.current.class(), c.current.id())
}

// A blamed error names the method that caused it.
type blamed struct {
	error
	cause method
}

func (b blamed) Unwrap() error { return b.error }

func (c *connection) blame(err error) error { return blamed{err, c.current} }

// sayGoodbye writes the last frames and closes the socket.
func (c *connection) sayGoodbye(written <-chan struct{}) {
	cause := context.Cause(c.ctx)
	if errors.Is(cause, context.Canceled) {
		cause = fsm.ErrSessionEnded
	}
	if fsm.CodeOf(cause) == fsm.Unavailable && c.handle != nil && fsm.WasClosed(c.handle.Err()) {
		cause = c.handle.Err() // A command that was on its way may have been refused first.
	}
	why := toException(cause)
	_ = c.socket.SetDeadline(time.Now().Add(closeWait))
	switch blame, _ := errors.AsType[blamed](cause); {
	case errors.Is(cause, errClosedByClient):
		c.send(0, connectionCloseOK, nil)
	case why != nil:
		c.send(0, connectionClose, func(e *encoder) { e.close(why, blame.cause) })
		if why.code != connectionForced && !c.loginRefused {
			c.logger.Warn("closed an AMQP connection", "cause", why.Error())
		}
	}
	c.finishWriting()
	<-written
	if why != nil {
		c.awaitCloseOK()
	}
	secure.Finish(c.socket)
}

func (c *connection) awaitCloseOK() {
	c.in.beforeWait = func() error { return nil }
	for {
		f, err := c.in.next()
		d := decoder{rest: f.payload}
		if err != nil {
			return
		}
		if m := method(d.long()); f.kind == methodFrame && f.channel == 0 && m.class() == connectionClass {
			if m == connectionClose { // Both sides closed it at once.
				var e encoder
				e.method(0, connectionCloseOK, nil)
				_, _ = c.socket.Write(e.buf)
			}
			return
		}
	}
}
