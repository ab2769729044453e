package node

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/node/folder"
)

// censusStep is how many connections are looked at while the log waits.
const censusStep = 128

// A CensusRequest asks one node about its own clients. It travels between nodes as a gob, and so does the answer.
type CensusRequest struct {
	Query   ClientQuery
	List    string // Whose rows are wanted. Without one, all three are only counted.
	Sight   fsm.Sight
	Applied uint64 // An entry that the asker has applied.
}

// A Census has one node's rows, up to the end of the page that was asked for.
type Census struct {
	Connections Page[ConnectionInfo]
	Channels    Page[ChannelInfo]
	Consumers   Page[ConsumerInfo]
}

// A censusTaker works through a node's connections. It asks a front door only while it holds no lock.
type censusTaker struct {
	CensusRequest
	Census
	session *Session
	node    string
	matches func(string) bool
}

// A subject is a connection, with what the node and the state have on it at one moment.
type subject struct {
	*Connection
	held      bool
	labels    []*Label
	origin    Origin // Zero if it has ended.
	consumers []shownConsumer
}

type shownConsumer struct {
	*Label
	fsm.ConsumerState
}

// Census describes this node's clients.
func (n *Node) Census(request CensusRequest) (Census, error) {
	matches, err := request.Query.matcher()
	s, unserved := n.ownSession()
	if err != nil || unserved != nil {
		return Census{}, cmp.Or(err, unserved)
	}
	// Otherwise a connection that was closed through the asker could still be listed.
	for began := time.Now(); n.machine.applied.Load() < request.Applied && time.Since(began) < statusTimeout/2; {
		wake.Sleep(s.ctx, time.Millisecond)
	}
	t := &censusTaker{CensusRequest: request, session: s, node: folder.Name(n.id), matches: matches}
	s.handles.mu.Lock()
	all := slices.AppendSeq(make([]*Connection, 0, len(s.handles.connections)), maps.Values(s.handles.connections))
	s.handles.mu.Unlock()
	all = slices.DeleteFunc(all, func(conn *Connection) bool {
		return !admits(t.Query.User, conn.caller.User) || !admits(t.Query.Protocol, conn.client.Protocol)
	})
	for some := range slices.Chunk(all, censusStep) {
		for _, one := range t.look(some) {
			if one.origin.ID != 0 {
				t.add(&one)
			}
		}
	}
	connectionList.trim(t)
	channelList.trim(t)
	consumerList.trim(t)
	return t.Census, nil
}

func (t *censusTaker) look(connections []*Connection) []subject {
	subjects, ids := make([]subject, len(connections)), make([]fsm.ConnectionID, len(connections))
	t.session.handles.mu.Lock()
	for i, conn := range connections {
		subjects[i], ids[i] = subject{Connection: conn, held: conn.waiting > 0, labels: slices.Clone(conn.labels)}, conn.ID
	}
	t.session.handles.mu.Unlock()
	t.session.node.machine.view(func(state *fsm.State) {
		state.ViewConnections(ids, func(i int, view fsm.ConnectionView) {
			if admits(t.Query.Connection, view.Name()) {
				subjects[i].complete(view, t.node)
			}
		})
	})
	return subjects
}

func (s *subject) complete(view fsm.ConnectionView, node string) {
	enrolledAs, reads := view.Enrolled()
	s.origin = Origin{
		ID: s.ID, Connection: view.Name(), Node: node, Protocol: s.client.Protocol, User: s.caller.User, VHost: s.caller.VHost,
		ClientName: cmp.Or(s.client.Name, enrolledAs), Peer: s.client.Peer, Local: s.client.Local,
	}
	for _, label := range s.labels {
		state, lasts := fsm.ConsumerState{Queue: label.Stream, Active: true}, true
		if label.Consumer != 0 {
			state, lasts = view.Consumer(label.Consumer)
		} else if label.Member != 0 {
			var owned int
			owned, lasts = view.Partitions(label.Member)
			state.Active = owned > 0
		}
		if lasts {
			s.consumers = append(s.consumers, shownConsumer{label, state})
		}
	}
	for _, read := range reads {
		label := &Label{Stream: read.Stream, Group: read.Group, Tag: enrolledAs, Acknowledges: true, vhost: s.caller.VHost}
		s.consumers = append(s.consumers, shownConsumer{label, fsm.ConsumerState{Queue: read.Stream, Active: true}})
	}
}

func (t *censusTaker) add(s *subject) {
	matches := t.Query.Text == "" || t.matches(s.origin.Connection) || t.matches(s.origin.ClientName) || t.matches(s.origin.User)
	if t.Sight.SeesConnectionsOf(s.origin.User) && admits(t.Query.VHost, s.origin.VHost) && t.List != consumerList.name {
		t.addConnection(s, matches)
	}
	if admits(t.List, consumerList.name) {
		t.addConsumers(s, matches)
	}
}

func (t *censusTaker) addConnection(s *subject, matches bool) {
	info := ConnectionInfo{
		Origin: s.origin, TLS: s.client.TLS, Began: s.began, Held: s.held, Properties: s.client.Properties, Tuning: s.client.Tuning,
		Consumers: len(s.consumers),
	}
	if s.client.Channels != nil {
		consumers := map[uint16]int{}
		for _, c := range s.consumers {
			consumers[c.Channel]++
		}
		for _, channel := range s.client.Channels() {
			if info.Channels++; admits(t.Query.Channel, channel.Number) {
				channelList.add(t, ChannelInfo{s.origin, channel, s.held, consumers[channel.Number]}, matches)
			}
		}
	}
	connectionList.add(t, info, matches)
}

func (t *censusTaker) addConsumers(s *subject, matches bool) {
	for place, c := range s.consumers {
		if !t.Sight.SeesConsumersOf(c.vhost) || !admits(t.Query.VHost, c.vhost) || !admits(t.Query.Queue, c.Queue) || !admits(t.Query.Channel, c.Channel) {
			continue
		}
		info := ConsumerInfo{
			Origin: s.origin, ConsumerState: c.ConsumerState, Stream: c.Consumer == 0, Group: c.Group, Tag: c.Tag,
			Channel: c.Channel, Prefetch: c.Prefetch, Acknowledges: c.Acknowledges, Place: place,
		}
		if id := uint64(c.Consumer) + uint64(c.Member); id != 0 && c.Tag == "" {
			info.Tag = strconv.FormatUint(id, 10)
		}
		if info.VHost = c.vhost; c.CountUnacked != nil {
			info.Unacked = c.CountUnacked()
		}
		consumerList.add(t, info, matches || t.matches(c.Queue) || t.matches(c.Group) || t.matches(info.Tag))
	}
}

// add counts a row. It keeps at most about twice as many as are wanted.
func (k rowKind[Row]) add(t *censusTaker, row Row, matches bool) {
	page := k.of(&t.Census)
	if page.Total++; !matches || t.List != k.name {
		return
	}
	if page.Matched, page.Rows = page.Matched+1, append(page.Rows, row); len(page.Rows) > 2*(t.Query.Offset+t.Query.Limit)+censusStep {
		k.trim(t)
	}
}

func (k rowKind[Row]) trim(t *censusTaker) {
	page := k.of(&t.Census)
	page.Rows = k.best(page.Rows, &t.Query)
}
