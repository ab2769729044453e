package fsm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/routing"
	"github.com/ferrymq/ferry/routing/selector"
	"github.com/ferrymq/ferry/wire"
)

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

// enforceEnrolments takes a user's connections out of the groups that it may no longer be in.
func (s *State) enforceEnrolments(u *user) {
	for _, conn := range s.connections {
		if old := conn.attendee; old != nil && conn.user == u {
			id := u.identityIn(old.vhost)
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
