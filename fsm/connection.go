package fsm

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// ConnectionID names a connection in the whole cluster.
type ConnectionID uint64

// A connection owns a client's consumers, watchers and exclusive queues. It ends with its session at the latest.
type connection struct {
	id        ConnectionID
	session   *session
	user      *user
	name      string
	resumeKey string
	vhost     string // The one that it was opened in. Losing that ends it.

	consumers map[ConsumerID]*consumer
	watchers  map[ConsumerID]*watcher
	members   map[MemberID]*member
	queues    map[uint64]*queue
	shares    map[ShareID]*share
	attendee  *attendee
}

// Connect opens a connection, and answers with Connection.
type Connect struct {
	// ResumeKey lets a client that has lost its node carry on at once, without waiting for that node's session to
	// expire. An earlier connection with the same key ends, and its queues are kept for the new one.
	ResumeKey string
	// VHost, if given, is one to which the user must have access. Otherwise the connection counts as in the caller's.
	VHost string
	// Name gets the connection's id after it if it is taken, as when a socket carries several.
	Name string
}

// Validate implements Command.
func (cmd *Connect) Validate() error {
	return cmp.Or(checkLength("resume key", cmd.ResumeKey, maxKeyBytes), checkLength("virtual host name", cmd.VHost, message.MaxNameBytes),
		checkLength("connection name", cmd.Name, message.MaxNameBytes))
}

func (cmd *Connect) code(c *wire.Coder) {
	wire.String(c, &cmd.ResumeKey)
	wire.String(c, &cmd.VHost)
	wire.String(c, &cmd.Name)
}

func (cmd *Connect) apply(c *call) error {
	conn := &connection{session: c.session, user: c.user, resumeKey: cmd.ResumeKey, vhost: cmp.Or(cmd.VHost, strings.Clone(c.caller.VHost))}
	if err := c.admitConnection(conn, cmd.VHost != ""); err != nil {
		return err
	}
	conn.id = ConnectionID(c.newID())
	if earlier := c.resumable[conn.resumeName()]; earlier != nil {
		c.replaceConnection(earlier, conn, errConnectionReplaced)
	}
	for conn.name = cmd.Name; c.named[conn.name] != nil; {
		conn.name = fmt.Sprintf("%s #%d", conn.name, conn.id)
	}
	c.addConnection(conn)
	c.Connection = conn.id
	return nil
}

var errConnectionReplaced = Refuse(Unavailable, "a newer connection with the same resume key has replaced this one")

// replaceConnection deletes no queue, since the client is about to subscribe again.
func (s *State) replaceConnection(earlier, later *connection, reason error) {
	for _, q := range earlier.queues {
		s.setOwner(q, later)
	}
	for _, consumer := range inOrder(earlier.consumers) {
		subscribed := consumer.subscribed
		s.removeConsumer(consumer, reason)
		if q := consumer.queue; q.AutoDelete && subscribed && q.subscribers == 0 {
			s.setOwner(q, later)
		}
	}
	s.endConnection(earlier, reason)
}

func (conn *connection) resumeName() ownedName { return ownedName{conn.user.name, conn.resumeKey} }

func (s *State) addConnection(conn *connection) {
	s.connections[conn.id] = conn
	if conn.name != "" {
		put(&s.named, conn.name, conn)
	}
	conn.count()
	if conn.resumeKey != "" {
		s.resumable[conn.resumeName()] = conn
	}
}

// Disconnect ends a connection.
type Disconnect struct {
	alwaysValid
	Connection ConnectionID
}

func (cmd *Disconnect) code(c *wire.Coder) { wire.Uint(c, &cmd.Connection) }

func (cmd *Disconnect) apply(c *call) error {
	if conn := c.connections[cmd.Connection]; conn != nil {
		c.endConnection(conn, errConnectionClosed)
	}
	return nil
}

var errConnectionClosed = Refuse(Unavailable, "the connection has been closed; connect again")

func (s *State) endConnection(conn *connection, reason error) {
	for _, consumer := range inOrder(conn.consumers) {
		s.endConsumer(consumer, reason)
	}
	for _, w := range inOrder(conn.watchers) {
		s.endWatcher(w, reason)
	}
	for _, m := range inOrder(conn.members) {
		s.endMember(m)
	}
	s.replaceAttendee(conn.attendee, nil)
	for _, q := range inOrder(conn.queues) {
		s.deleteQueue(q)
	}
	conn.uncount()
	delete(s.connections, conn.id)
	delete(s.named, conn.name)
	delete(s.resumable, conn.resumeName())
	s.effects.Disconnects = append(s.effects.Disconnects, Disconnected{conn.id, reason})
}

// endConnections returns how many it ended.
func (s *State) endConnections(reason error, chosen func(*connection) bool) uint64 {
	ended := inOrderIf(s.connections, chosen)
	for _, conn := range ended {
		s.endConnection(conn, reason)
	}
	return uint64(len(ended))
}

// needLocalConnection refuses unless the call came through its connection's own node, which is where effects go.
func (c *call) needLocalConnection() error {
	if c.connection == nil || c.connection.session != c.session {
		return Refuse(Invalid, "this call must be made on the node that holds its connection; connect to this node first")
	}
	return nil
}

// Resumable counts the connections of a session whose clients may yet carry on through another node.
func (s *State) Resumable(id SessionID) (n int) {
	for _, conn := range s.resumable {
		if conn.session.id == id {
			n++
		}
	}
	return n
}

func (a *archive) connections() {
	codeAll(a, inOrder(a.state.connections), func(conn *connection) {
		wire.Uint(a.Coder, &conn.id)
		wire.String(a.Coder, &conn.resumeKey)
		wire.String(a.Coder, &conn.vhost)
		link(a, &conn.session, a.state.sessions, wire.String, func(s *session) NodeID { return s.id.Node })
		a.linkUser(&conn.user)
		a.shares(conn)
		wire.String(a.Coder, &conn.name)
	}, a.state.addConnection)
}
