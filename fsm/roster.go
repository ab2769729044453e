package fsm

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/routing"
)

// RocketMQ's clients share out partitions among themselves, by the list of their group's clients. That list is a roster.
// One roster serves the groups of that name in all streams.

type roster struct {
	seats map[ConnectionID]*attendee // Never empty while its virtual host has it.
	name  string
}

// A rosterName outlasts its roster, which goes and comes back when its only client changes.
type rosterName struct {
	vhost *vhost
	group string
}

// stir has a group's clients told, once the command is done, to share out their partitions again.
func (s *State) stir(v *vhost, group string) { put(&s.stirred, rosterName{v, group}, true) }

func (s *State) tellRosters() {
	first := len(s.effects.Notices)
	for name := range s.stirred {
		if r := name.vhost.rosters[name.group]; r != nil {
			for id := range r.seats {
				s.effects.Notices = append(s.effects.Notices, Notice{Connection: id, Group: r.name})
			}
		}
	}
	slices.SortFunc(s.effects.Notices[first:], func(a, b Notice) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Connection, b.Connection))
	})
	s.stirred = nil
}

// greetStream stirs the rosters that have been waiting for a new stream.
func (s *State) greetStream(q *queue) {
	if _, ofFailures := groupOfFailures(q.name); ofFailures {
		return // Their clients know of it beforehand.
	}
	for _, r := range q.vhost.rosters {
		if _, awaited := r.latest(q.name); awaited {
			s.stir(q.vhost, r.name)
		}
	}
}

// readers yields the seats that subscribe to a stream, in no order. The roster may be nil.
func (r *roster) readers(stream string) iter.Seq2[*attendee, Subscription] {
	return func(yield func(*attendee, Subscription) bool) {
		if r == nil {
			return
		}
		for _, a := range r.seats {
			all := a.groups[r.name]
			i, found := slices.BinarySearchFunc(all, stream, func(sub Subscription, name string) int { return strings.Compare(sub.Stream, name) })
			if found && !yield(a, all[i]) {
				return
			}
		}
	}
}

// countReaders counts the clients that subscribe to a stream.
func (r *roster) countReaders(stream string) int {
	clients := map[string]bool{}
	for a := range r.readers(stream) {
		clients[a.client] = true
	}
	return len(clients)
}

// latest returns the subscription to a stream that has the highest version, and then the newest connection.
func (r *roster) latest(stream string) (latest Subscription, found bool) {
	var newest ConnectionID
	for a, sub := range r.readers(stream) {
		if cmp.Or(cmp.Compare(sub.Version, latest.Version), cmp.Compare(a.connection.id, newest)) > 0 {
			latest, newest = sub, a.connection.id
		}
	}
	return latest, newest != 0
}

func (s *State) lookUpRoster(caller Caller, group string) (*roster, error) {
	id, err := s.identify(caller, vhostUsers)
	if err != nil {
		return nil, err
	}
	if err := id.mayAttend(Enrolment{Group: group}); err != nil {
		return nil, err
	}
	if r := id.vhost.rosters[group]; r != nil {
		return r, nil
	}
	return nil, Refuse(NotFound, "group %q has no client; one joins with its next heartbeat", group)
}

// Roster lists a group's clients in order.
func (s *State) Roster(caller Caller, group string) (clients []string, err error) {
	r, err := s.lookUpRoster(caller, group)
	if err != nil {
		return nil, err
	}
	for _, a := range r.seats {
		clients = append(clients, a.client)
	}
	slices.Sort(clients)
	return slices.Compact(clients), nil
}

// Selector returns what a group's clients pick from a stream by their subscriptions of one version, or with zero, of any.
// They must agree, since a client that read by another's selector would skip messages.
func (s *State) Selector(caller Caller, name GroupName, version uint64) (routing.Selector, error) {
	r, err := s.lookUpRoster(caller, name.Group)
	selectors := map[routing.Selector]bool{}
	var only routing.Selector
	for _, sub := range r.readers(name.Stream) {
		if version == 0 || sub.Version == version {
			only, selectors[sub.Selector] = sub.Selector, true
		}
	}
	if len(selectors) != 1 {
		return routing.Selector{}, cmp.Or(err, Refuse(NotFound, "what this client of group %q picks from %q is not known; it is after its next heartbeat",
			name.Group, name.Stream))
	}
	return only, nil
}
