package fsm

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
	"github.com/ferrymq/ferry/routing/selector"
	"github.com/ferrymq/ferry/wire"
)

// RocketMQ's clients share out partitions among themselves, by the list of their group's clients. That list is a roster.
// One roster serves the groups of that name in all streams.

type roster struct {
	seats map[ConnectionID]*attendee // Never empty while its virtual host has it.
	name  string
}

// An attendee is a connection that has said which client it is. A client may have one on each node, and is there while any is.
type attendee struct {
	connection *connection
	vhost      *vhost
	client     string
	groups     map[string][]Subscription // Each is in the order of its streams.
}

// An Enrolment is a group that a client belongs to.
type Enrolment struct {
	Group         string
	Subscriptions []Subscription
}

// A Subscription is what a client reads of one stream. Its selector may not compile.
type Subscription struct {
	Stream   string
	Selector routing.Selector
	Version  uint64 // Rises as the client changes it.
}

func codeEnrolment(c *wire.Coder, e *Enrolment) {
	record := c.Begin()
	wire.String(c, &e.Group)
	wire.List(c, &e.Subscriptions, func(c *wire.Coder, sub *Subscription) {
		record := c.Begin()
		wire.String(c, &sub.Stream)
		codeSelector(c, &sub.Selector)
		wire.Uint(c, &sub.Version)
		c.End(record)
	})
	c.End(record)
}

// Enrol says which client the caller's connection is, and all the groups that it now belongs to.
// It answers with the Refusals of those that it may not.
type Enrol struct {
	Client string
	Groups []Enrolment
}

// Validate implements Command.
func (cmd *Enrol) Validate() error {
	err, subscriptions := checkName("client id", cmd.Client), 0
	for _, e := range cmd.Groups {
		err = cmp.Or(err, checkName("group name", e.Group))
		for _, sub := range e.Subscriptions {
			err = cmp.Or(err, checkName("stream name", sub.Stream), checkLength("selector", sub.Selector.Tags+sub.Selector.SQL, selector.MaxBytes))
		}
		subscriptions += max(len(e.Subscriptions), 1)
	}
	return cmp.Or(err, checkCount("number of the client's subscriptions", subscriptions, MaxSubscriptions))
}

func (cmd *Enrol) code(c *wire.Coder) {
	wire.String(c, &cmd.Client)
	wire.List(c, &cmd.Groups, codeEnrolment)
}

func (cmd *Enrol) apply(c *call) error {
	if err := c.needLocalConnection(); err != nil {
		return err
	}
	if c.connection.vhost != c.vhost.name {
		return Refuse(Invalid, "the connection does not belong to virtual host %q; connect to that first", c.vhost.name)
	}
	next := &attendee{connection: c.connection, vhost: c.vhost, client: cmd.Client}
	for i, e := range cmd.Groups {
		if err := c.mayEnrol(e); err != nil {
			c.Refusals = append(c.Refusals, Refusal{i, err})
			continue
		}
		put(&next.groups, e.Group, slices.SortedStableFunc(slices.Values(e.Subscriptions), func(a, b Subscription) int {
			return strings.Compare(a.Stream, b.Stream)
		}))
	}
	c.replaceAttendee(c.connection.attendee, next)
	return nil
}

func (c *call) mayEnrol(e Enrolment) error {
	if err := c.mayAttend(e); err != nil {
		return err
	}
	if r := c.vhost.rosters[e.Group]; r != nil && len(r.seats) >= maxSeats && r.seats[c.connection.id] == nil {
		return Refuse(TooLarge, "group %q has %d connections, which is the limit; stop the clients that have no queue", e.Group, maxSeats)
	}
	for _, sub := range e.Subscriptions {
		if q := c.vhost.queues[sub.Stream]; q != nil && q.stream != nil {
			if err := q.stream.groups[e.Group].checkNoMembers(); err != nil {
				return err
			}
		}
	}
	return nil
}

// replaceAttendee stirs the rosters whose clients, or the streams that those read, change. Either attendee may be nil.
func (s *State) replaceAttendee(old, next *attendee) {
	changed := next.news()
	if old != nil {
		old.leave()
	}
	if next != nil {
		next.arrive()
	}
	for _, group := range append(changed, old.news()...) {
		s.stir(cmp.Or(next, old).vhost, group)
	}
}

// news returns the groups of an attendee that has not arrived, or has left, in which its client is not known as it has it.
func (a *attendee) news() (groups []string) {
	if a != nil {
		for group := range a.groups {
			if !a.isKnown(group) {
				groups = append(groups, group)
			}
		}
	}
	return groups
}

// isKnown reports whether any connection of the client is in the group, with the same streams.
func (a *attendee) isKnown(group string) bool {
	for _, other := range a.vhost.attendees[a.client] {
		if theirs, seated := other.groups[group]; seated &&
			slices.EqualFunc(theirs, a.groups[group], func(a, b Subscription) bool { return a.Stream == b.Stream }) {
			return true
		}
	}
	return false
}

func (a *attendee) arrive() {
	v, id := a.vhost, a.connection.id
	a.connection.attendee = a
	if v.attendees[a.client] == nil {
		put(&v.attendees, a.client, map[ConnectionID]*attendee{})
	}
	v.attendees[a.client][id] = a
	for group := range a.groups {
		if v.rosters[group] == nil {
			put(&v.rosters, group, &roster{name: group})
		}
		put(&v.rosters[group].seats, id, a)
	}
}

func (a *attendee) leave() {
	v, id := a.vhost, a.connection.id
	a.connection.attendee = nil
	if delete(v.attendees[a.client], id); len(v.attendees[a.client]) == 0 {
		delete(v.attendees, a.client)
	}
	for group := range a.groups {
		if delete(v.rosters[group].seats, id); len(v.rosters[group].seats) == 0 {
			delete(v.rosters, group)
		}
	}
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

// enforceEnrolments takes a user's connections out of the groups that it may no longer be in.
func (s *State) enforceEnrolments(u *user) {
	for _, conn := range s.connections {
		if old := conn.attendee; old != nil && conn.user == u {
			id := identity{user: u, vhost: old.vhost, grant: u.grants[old.vhost.name]}
			next := &attendee{connection: conn, vhost: old.vhost, client: old.client}
			for group, subscriptions := range old.groups {
				if id.mayAttend(Enrolment{group, subscriptions}) == nil {
					put(&next.groups, group, subscriptions)
				}
			}
			if id.grant == nil {
				next = nil
			}
			s.replaceAttendee(old, next)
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

// ReplyTopic is where RocketMQ's clients address their replies. It is no stream, but permissions go by its name.
const ReplyTopic = "DefaultCluster_REPLY_TOPIC"

// Tell passes a message to one client, which is not kept for it.
type Tell struct {
	alwaysValid
	Client string
	Carried
}

func (cmd *Tell) code(c *wire.Coder) {
	wire.String(c, &cmd.Client)
	cmd.Carried.code(c)
}

// apply prefers a connection on the sender's node, which is evidently alive, and otherwise takes the newest.
// The client belongs to the user of its oldest connection, so that nobody takes its messages by claiming its id.
func (cmd *Tell) apply(c *call) error {
	if err := c.mayAppend(ReplyTopic); err != nil {
		return err
	}
	var chosen *connection
	for _, a := range inOrder(c.vhost.attendees[cmd.Client]) {
		if chosen != nil && a.connection.user != chosen.user {
			continue
		}
		if chosen = a.connection; chosen.session == c.session {
			break
		}
	}
	if chosen == nil {
		return Refuse(NotFound, "client %.255q is not connected, so it cannot be given the reply", cmd.Client)
	}
	c.effects.Notices = append(c.effects.Notices, Notice{Connection: chosen.id, Ref: c.arrivalOf(&cmd.Carried).ref})
	return nil
}

// A Notice tells an enrolled connection that a Group should share out its partitions again, or else brings it a message.
type Notice struct {
	Connection ConnectionID
	Group      string
	Ref        message.Ref
}

func (a *archive) attendees(v *vhost) {
	var all []*attendee
	for _, ofClient := range inOrder(v.attendees) {
		all = append(all, inOrder(ofClient)...)
	}
	codeAll(a, all, func(one *attendee) {
		a.linkConnection(&one.connection)
		wire.String(a.Coder, &one.client)
		var groups []Enrolment
		for group, subscriptions := range one.groups {
			groups = append(groups, Enrolment{group, subscriptions})
		}
		slices.SortFunc(groups, func(a, b Enrolment) int { return strings.Compare(a.Group, b.Group) })
		if wire.List(a.Coder, &groups, codeEnrolment); a.Reading() {
			for _, e := range groups {
				put(&one.groups, e.Group, e.Subscriptions)
			}
		}
	}, func(one *attendee) {
		one.vhost = v
		one.arrive()
	})
}
