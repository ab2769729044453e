// Package fsm is Ferry's replicated state machine: what every command means.
//
// State.Apply is a pure function of the log. It has no clock, randomness, goroutine or I/O, and map order
// never decides an outcome. It holds references to messages, never their bodies.
//
// Each file has one concept with its commands, its queries and its part of a snapshot.
package fsm

import (
	"cmp"
	"maps"
	"slices"
)

// State is everything that the nodes agree on. Queries may run beside each other, but not beside Apply or a snapshot's making.
type State struct {
	// now is a time that a majority's clocks have reached; latest is one that they have not passed.
	// Deadlines count from latest and are compared with now, so that none comes early.
	now, latest Time
	term        uint64 // The latest entry's.
	lastID      uint64
	lastVHost   vhostID
	version     Version
	clusterName string

	standings   map[NodeID]Standing
	sessions    map[NodeID]*session
	connections map[ConnectionID]*connection
	resumable   map[ownedName]*connection
	named       map[string]*connection
	consumers   map[ConsumerID]*consumer
	watchers    map[ConsumerID]*watcher
	members     map[MemberID]*member
	queues      map[uint64]*queue
	streams     map[uint64]*queue // Those of queues that are streams.
	labelled    map[label]*queue  // The same, by label.

	users      map[string]*user
	accessKeys map[string]AccessKey
	usersFixed bool // Someone has chosen the users, so Initialize no longer may.
	vhosts     map[string]*vhost
	vhostsByID map[vhostID]*vhost
	preloaded  map[string]FileDigest // The file that each node last started with, and under "", the one last loaded.

	publishers   publishers
	firstDelayed tree[firstDelayed]      // One for each virtual host that has delayed messages.
	deadLetters  map[uint64]*deadLetters // By their queue's id.
	flowing      map[uint64]*deadLetters // Those that wait only for the leader.
	outcomes     outcomes
	timers       tree[timer]

	sections tree[queueSection] // The queues as snapshots have them.
	outdated []*queue           // Those that have changed since.

	unacked, maxUnacked uint64
	rationing           bool

	counts      counts
	ready       uint64 // In queues.
	history     []mark
	meterChecks []meterCheck // One for each meter, soonest first.

	// The rest lasts for one Apply.
	copies   int // How often messages have entered queues.
	chores   int
	effects  Effects
	touched  []*queue // Queues that may have something to dispatch.
	favoured []*queue // Those of them that have a share's new room, in the order in which they may take it.
	stirred  map[rosterName]bool
	walk     walk
}

// ownedName is a name that one user cannot take from another.
type ownedName struct{ user, name string }

func (n ownedName) compare(other ownedName) int {
	return cmp.Or(cmp.Compare(n.user, other.user), cmp.Compare(n.name, other.name))
}

// New returns the state before the first entry.
func New() *State {
	return &State{
		version:     OldestVersion,
		sessions:    map[NodeID]*session{},
		connections: map[ConnectionID]*connection{},
		resumable:   map[ownedName]*connection{},
		consumers:   map[ConsumerID]*consumer{},
		watchers:    map[ConsumerID]*watcher{},
		users:       map[string]*user{},
		vhosts:      map[string]*vhost{},
		vhostsByID:  map[vhostID]*vhost{},
		publishers:  publishers{byName: map[ownedName]*publisher{}},
		queues:      map[uint64]*queue{},
		deadLetters: map[uint64]*deadLetters{},
		flowing:     map[uint64]*deadLetters{},
		outcomes:    outcomes{byKey: map[transactionKey]decision{}},
	}
}

// newID returns a number that nothing else has had.
func (s *State) newID() uint64 {
	s.lastID++
	return s.lastID
}

// inOrder returns a map's values sorted by key, for whatever must not depend on map order.
func inOrder[K cmp.Ordered, V any](m map[K]V) []V {
	if len(m) == 0 {
		return nil
	}
	values := make([]V, 0, len(m))
	for _, key := range slices.Sorted(maps.Keys(m)) {
		values = append(values, m[key])
	}
	return values
}

// inOrderIf is inOrder for some of the values, and sorts only those.
func inOrderIf[K cmp.Ordered, V any](m map[K]V, wanted func(V) bool) []V {
	var chosen map[K]V
	for key, value := range m {
		if wanted(value) {
			put(&chosen, key, value)
		}
	}
	return inOrder(chosen)
}

// put adds to a map that is made on first use, so that things without the feature do not pay for it.
func put[M ~map[K]V, K comparable, V any](m *M, key K, value V) {
	if *m == nil {
		*m = M{}
	}
	(*m)[key] = value
}
