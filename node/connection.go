package node

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/internal/wake"
)

// A Connection owns a client's consumers, watchers and exclusive queues.
type Connection struct {
	ID fsm.ConnectionID

	session *Session
	ctx     context.Context
	end     context.CancelCauseFunc
	notices *Mailbox[fsm.Notice]
	held    wake.Signal

	caller fsm.Caller
	client Client
	began  time.Time

	// The handles' mutex guards these.
	labels    []*Label
	waiting   int // Its publishes that are held.
	accessKey string
}

// Connect opens a connection for the caller.
func (s *Session) Connect(caller fsm.Caller, cmd *fsm.Connect, client Client) (*Connection, error) {
	client.Name = boundName(client.Name)
	conn := &Connection{session: s, held: wake.New(), caller: caller, client: client, began: outside.Now()}
	cmd.Name = client.Peer + " -> " + client.Local // As in RabbitMQ.
	return conn, s.acquire(caller, cmd, func(result fsm.Result) {
		conn.ID = result.Connection
		conn.ctx, conn.end = context.WithCancelCause(s.serving)
		s.handles.connections[conn.ID] = conn
	})
}

// CheckConnection refuses a connection that the caller has not opened on this node and in this virtual host, since it would
// not count towards that one's limit.
func (s *Session) CheckConnection(caller fsm.Caller) error {
	s.handles.mu.Lock()
	defer s.handles.mu.Unlock()
	switch conn := s.handles.connections[caller.Connection]; {
	case conn == nil || conn.caller.User != caller.User:
		return fsm.Refuse(fsm.Unavailable, "connection %d has ended, or is on another node; connect again", caller.Connection)
	case conn.caller.VHost != caller.VHost:
		return fsm.Refuse(fsm.Invalid, "connection %d is to virtual host %q; open another to %q", caller.Connection, conn.caller.VHost, caller.VHost)
	}
	return nil
}

// Held is signalled when one of the connection's publishes has begun to be held.
func (conn *Connection) Held() <-chan struct{} { return conn.held }

// countHeld follows the start of a publish's hold with 1, and its end with -1.
func (h *handles) countHeld(id fsm.ConnectionID, change int) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if conn := h.connections[id]; conn != nil {
		if conn.waiting += change; change > 0 {
			conn.held.Raise()
		}
	}
}

// Notices starts to gather what the connection is told once it has enrolled. The mailbox needs no closing.
func (conn *Connection) Notices() *Mailbox[fsm.Notice] {
	conn.session.handles.mu.Lock()
	defer conn.session.handles.mu.Unlock()
	conn.notices = &Mailbox[fsm.Notice]{session: conn.session, wake: wake.New()}
	return conn.notices
}

// Context ends when the connection does.
func (conn *Connection) Context() context.Context { return conn.ctx }

// Done is closed when the connection has ended.
func (conn *Connection) Done() <-chan struct{} { return conn.ctx.Done() }

// Err says why the connection has ended.
func (conn *Connection) Err() error {
	if cause := context.Cause(conn.ctx); fsm.CodeOf(cause) != 0 {
		return cause
	}
	return fsm.ErrSessionEnded
}

// Close ends the connection and waits until that is applied. If it cannot, the session's end does the same.
func (conn *Connection) Close() {
	_, _ = conn.session.Do(context.Background(), fsm.Caller{}, &fsm.Disconnect{Connection: conn.ID})
}
