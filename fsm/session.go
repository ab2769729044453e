package fsm

import "github.com/ferrymq/ferry/wire"

// NodeID names a node for the life of its data folder.
type NodeID string

// A SessionID names one unbroken period in which a node serves clients.
type SessionID struct {
	Node  NodeID
	Epoch uint64 // Raised on the node's disk before each session.
}

func (id *SessionID) code(c *wire.Coder) {
	wire.String(c, &id.Node)
	wire.Uint(c, &id.Epoch)
}

// A session is a node's latest. It stays after it ends, so that its late batches are void.
type session struct {
	id              SessionID
	open            bool
	closing         bool // It has sent its clients away.
	nextBatch       uint64
	clientAddress   string
	rocketMQAddress string
	since           uint64 // The entry in which it announced itself.
	low             Resource
	maxUnacked      uint64
}

// admit returns the session if this is the batch that it has to apply next. That makes forwarding ordered and
// exactly-once, however often a node sends a batch. A first batch opens its session and ends the node's one before.
func (s *State) admit(id SessionID, batch uint64) *session {
	current := s.sessions[id.Node]
	if batch == 1 && s.standings[id.Node] != Removed && (current == nil || id.Epoch > current.id.Epoch) {
		if current != nil {
			s.endSession(current)
		}
		current = &session{id: id, open: true, nextBatch: 1}
		s.sessions[id.Node] = current
	}
	if current == nil || current.id != id || !current.open || batch != current.nextBatch {
		return nil
	}
	current.nextBatch++
	return current
}

func (s *State) endSession(ended *session) {
	if !ended.open {
		return
	}
	ended.open, ended.low = false, ""
	s.findMaxUnacked()
	s.effects.Ended = append(s.effects.Ended, ended.id)
	s.endConnections(ErrSessionEnded, func(conn *connection) bool { return conn.session == ended })
	s.dispatch()
}

// ErrSessionEnded is what clients hear when their node stops serving them.
var ErrSessionEnded = Refuse(Unavailable, "this node is stopping or has lost touch with the cluster; connect again, to any node")

// Announce tells the cluster where clients reach the node.
type Announce struct {
	alwaysValid
	ClientAddress, RocketMQAddress string
}

func (cmd *Announce) code(c *wire.Coder) {
	wire.String(c, &cmd.ClientAddress)
	wire.String(c, &cmd.RocketMQAddress)
}

func (cmd *Announce) apply(c *call) error {
	c.session.clientAddress, c.session.rocketMQAddress, c.session.since = cmd.ClientAddress, cmd.RocketMQAddress, c.entry.Index
	return nil
}

// EndSession ends the sender's own session, or one that the leader has found silent.
type EndSession struct {
	alwaysValid
	Session SessionID
	// Term is the leader's term when it judged another node. A deposed leader's judgement is void:
	// it may be the one that was cut off.
	Term uint64
}

func (cmd *EndSession) code(c *wire.Coder) {
	cmd.Session.code(c)
	wire.Uint(c, &cmd.Term)
}

func (cmd *EndSession) apply(c *call) error {
	ended := c.sessions[cmd.Session.Node]
	if ended != nil && ended.id == cmd.Session && (ended == c.session || cmd.Term == c.entry.Term) {
		c.endSession(ended)
	}
	return nil
}

// SessionInfo describes a node's latest session.
type SessionInfo struct {
	ID              SessionID
	Open            bool
	ClientAddress   string
	RocketMQAddress string
	Since           uint64 // Lower for one that began earlier.
}

// Session returns a node's latest session, or the zero value if it has had none.
func (s *State) Session(node NodeID) SessionInfo {
	if latest := s.sessions[node]; latest != nil {
		return latest.info()
	}
	return SessionInfo{}
}

// ListSessions lists every node's latest session.
func (s *State) ListSessions() []SessionInfo {
	var list []SessionInfo
	for _, latest := range inOrder(s.sessions) {
		list = append(list, latest.info())
	}
	return list
}

func (s *session) info() SessionInfo {
	return SessionInfo{s.id, s.open, s.clientAddress, s.rocketMQAddress, s.since}
}

func (a *archive) sessions() {
	codeAll(a, inOrder(a.state.sessions), func(s *session) {
		s.id.code(a.Coder)
		wire.Bool(a.Coder, &s.open)
		wire.Uint(a.Coder, &s.nextBatch)
		wire.String(a.Coder, &s.clientAddress)
		wire.String(a.Coder, &s.low)
		wire.String(a.Coder, &s.rocketMQAddress)
		wire.Uint(a.Coder, &s.since)
		wire.Uint(a.Coder, &s.maxUnacked)
		wire.Bool(a.Coder, &s.closing)
	}, func(s *session) { a.state.sessions[s.id.Node] = s })
}
