package fsm

import (
	"maps"
	"slices"
)

// This file has the state's part in the lists of connections and consumers. The rest is known only to each one's node.

// A ConnectionView shows one connection for as long as the state is lent.
type ConnectionView struct {
	connection *connection
	elected    map[*queue]*consumer // An election visits every consumer of its queue.
}

// ViewConnections calls look, with its place, for each of some connections that has not ended.
func (s *State) ViewConnections(ids []ConnectionID, look func(int, ConnectionView)) {
	elected := map[*queue]*consumer{}
	for i, id := range ids {
		if conn := s.connections[id]; conn != nil {
			look(i, ConnectionView{conn, elected})
		}
	}
}

// CountClients counts the connections, consumers and members of the whole cluster.
func (s *State) CountClients() int { return len(s.connections) + len(s.consumers) + len(s.members) }

// Name is unique in the cluster.
func (v ConnectionView) Name() string { return v.connection.name }

// A ConsumerState describes a subscriber.
type ConsumerState struct {
	Queue     string // For an inbox, ReplyQueue, since its address is for its responders alone.
	Unacked   int
	Active    bool // It has not stopped, and waits behind no single active consumer.
	Exclusive bool
}

// Consumer describes one of the connection's subscribers, unless that has ended.
func (v ConnectionView) Consumer(id ConsumerID) (state ConsumerState, found bool) {
	c := v.connection.consumers[id]
	if c == nil || !c.subscribed {
		return state, false
	}
	q := c.queue
	if state = (ConsumerState{q.name, c.held.len(), c.prefetch > 0, c.exclusive}); isInbox(q.name) {
		state.Queue = ReplyQueue
	}
	if state.Active && q.hasSingleActiveConsumer() {
		if v.elected[q] = q.activeConsumer(v.elected[q]); v.elected[q] != c {
			state.Active = false
		}
	}
	return state, true
}

func (q *queue) activeConsumer(known *consumer) *consumer {
	switch {
	case known != nil:
		return known
	case q.active != nil:
		return q.active
	}
	return q.elect()
}

// Partitions counts those that one of the connection's members owns, unless that has ended.
func (v ConnectionView) Partitions(id MemberID) (owned int, found bool) {
	m := v.connection.members[id]
	if m == nil {
		return 0, false
	}
	for i := range m.group.claims {
		if m.group.claims[i].owner == id {
			owned++
		}
	}
	return owned, true
}

// Enrolled returns which client the connection has said that it is, and what that reads.
func (v ConnectionView) Enrolled() (client string, reads []GroupName) {
	a := v.connection.attendee
	if a == nil {
		return "", nil
	}
	for _, group := range slices.Sorted(maps.Keys(a.groups)) {
		for _, sub := range a.groups[group] {
			reads = append(reads, GroupName{sub.Stream, group})
		}
	}
	return a.client, reads
}
