package fsm

import "github.com/ferrymq/ferry/wire"

// SendAway ends the connections of the sender's session, which is about to end. Those that can resume leave their temporary
// queues with a stand-in, so the node can wait for their clients without keeping anything from anyone else.
type SendAway struct{ alwaysValid }

func (*SendAway) code(*wire.Coder) {}

func (*SendAway) apply(c *call) error {
	c.session.closing = true
	c.endConnections(ErrSessionEnded, func(conn *connection) bool { return conn.session == c.session && conn.resumeKey == "" })
	// Those that can resume go last, so that an auto-delete queue which they share is kept.
	for _, conn := range inOrderIf(c.connections, func(conn *connection) bool { return conn.session == c.session }) {
		standIn := &connection{id: ConnectionID(c.newID()), session: conn.session, user: conn.user, resumeKey: conn.resumeKey, vhost: conn.vhost}
		if c.replaceConnection(conn, standIn, ErrSessionEnded); len(standIn.queues) > 0 {
			c.addConnection(standIn)
		}
	}
	return nil
}

// AwaitsClients reports whether a session has connections whose clients may yet carry on, and another node could take them.
func (s *State) AwaitsClients(id SessionID) bool {
	for node, other := range s.sessions {
		if node != id.Node && other.open && !other.closing && s.Standing(node) == Serving {
			return s.Resumable(id) > 0
		}
	}
	return false
}
