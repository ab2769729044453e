package node

import (
	"context"
	"math"
	"sync"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
)

// maxWaitingChecks bounds what a stalled watcher holds. A check that is dropped is asked again.
const maxWaitingChecks = 4096

// maxWaitingNotices does the same for an enrolled connection, and is more than the requests that a client has out at once.
const maxWaitingNotices = 65_536

// handles are the front doors' ends of a session's connections, consumers, watchers and readers.
type handles struct {
	mu          sync.Mutex
	connections map[fsm.ConnectionID]*Connection
	consumers   map[fsm.ConsumerID]*Mailbox[fsm.Delivery]
	watchers    map[fsm.ConsumerID]*Mailbox[fsm.Check]
	readers     map[fsm.StreamID]readers
}

func newHandles() *handles {
	return &handles{
		connections: map[fsm.ConnectionID]*Connection{},
		consumers:   map[fsm.ConsumerID]*Mailbox[fsm.Delivery]{},
		watchers:    map[fsm.ConsumerID]*Mailbox[fsm.Check]{},
		readers:     map[fsm.StreamID]readers{},
	}
}

// act needs no session's name: ids are unique in the cluster, so only this session's are in its maps.
func (h *handles) act(effects *fsm.Effects) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for i := range effects.Deliveries {
		if m := h.consumers[effects.Deliveries[i].Consumer]; m != nil {
			m.put(effects.Deliveries[i], math.MaxInt) // Its prefetch is the bound.
		}
	}
	for _, id := range effects.Reminders {
		if m := h.consumers[id]; m != nil {
			m.remind()
			m.session.enqueue(fsm.Caller{}, &fsm.Reminded{Consumer: id}, &Pending{})
		}
	}
	for _, check := range effects.Checks {
		if m := h.watchers[check.Watcher]; m != nil {
			m.put(check, maxWaitingChecks)
		}
	}
	for _, notice := range effects.Notices {
		if conn := h.connections[notice.Connection]; conn != nil && conn.notices != nil {
			conn.notices.put(notice, maxWaitingNotices)
		}
	}
	for _, stop := range effects.Stops {
		stopMailbox(h.consumers, stop)
		stopMailbox(h.watchers, stop)
	}
	for _, ended := range effects.Disconnects {
		if conn := h.connections[ended.Connection]; conn != nil {
			conn.end(ended.Err)
			delete(h.connections, conn.ID)
		}
	}
	for _, id := range effects.DeletedKeys {
		h.endSignedWith(id)
	}
	h.wakeReaders(effects)
}

func stopMailbox[T any](mailboxes map[fsm.ConsumerID]*Mailbox[T], stop fsm.ConsumerStop) {
	if m := mailboxes[stop.Consumer]; m != nil {
		if m.stop(stop.Err); stop.Err != nil {
			delete(mailboxes, m.ID)
		}
		if fsm.CodeOf(stop.Err) == fsm.TimedOut { // Its front door may be stuck on the socket.
			m.session.enqueue(fsm.Caller{}, m.unhook, &Pending{})
		}
	}
}

// acquire runs a command that creates something which the caller must close, and calls register before any effect
// can concern it. It waits for the answer whatever the caller's deadline, or the thing would have no owner.
func (s *Session) acquire(caller fsm.Caller, cmd fsm.Command, register func(fsm.Result)) error {
	p, err := s.submit(context.Background(), caller, cmd, s.handles.locked(register))
	if err == nil {
		_, err = p.Wait(context.Background())
	}
	if fsm.CodeOf(err) == fsm.OutcomeUnknown {
		return fsm.ErrSessionEnded // Whatever it made has ended with the session.
	}
	return err
}

func (h *handles) locked(register func(fsm.Result)) func(fsm.Result) {
	return func(result fsm.Result) {
		h.mu.Lock()
		defer h.mu.Unlock()
		register(result)
	}
}

// Subscribe starts a consumer on the caller's connection.
func (s *Session) Subscribe(caller fsm.Caller, cmd *fsm.Subscribe) (*Mailbox[fsm.Delivery], error) {
	m := &Mailbox[fsm.Delivery]{session: s, wake: wake.New()}
	if err := s.admitConsumer(); err != nil {
		return m, err
	}
	return m, s.acquire(caller, cmd, s.handles.addConsumer(m))
}

// Hold submits a get of one message that the caller's connection then holds. Nothing is delivered to its mailbox.
func (s *Session) Hold(ctx context.Context, caller fsm.Caller, queue string, share fsm.ShareID) (*Mailbox[fsm.Delivery], *Pending, error) {
	m := &Mailbox[fsm.Delivery]{session: s, wake: wake.New()}
	p, err := s.submit(ctx, caller, &fsm.Get{Queue: queue, Hold: true, Share: share}, s.handles.locked(s.handles.addConsumer(m)))
	return m, p, err
}

func (h *handles) addConsumer(m *Mailbox[fsm.Delivery]) (register func(fsm.Result)) {
	return func(result fsm.Result) {
		m.ID, m.Flavor, m.unhook = result.Consumer, result.Flavor, &fsm.Unsubscribe{Consumer: result.Consumer}
		if m.ID != 0 { // A get that finds no message makes no consumer.
			h.consumers[m.ID] = m
		}
	}
}

// Watch offers the caller's connection for checks on a group's transactions.
func (s *Session) Watch(caller fsm.Caller, cmd *fsm.Watch) (*Mailbox[fsm.Check], error) {
	m := &Mailbox[fsm.Check]{session: s, wake: wake.New()}
	return m, s.acquire(caller, cmd, func(result fsm.Result) {
		m.ID, m.unhook = result.Consumer, &fsm.Unwatch{Watcher: result.Consumer}
		s.handles.watchers[m.ID] = m
	})
}
