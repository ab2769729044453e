package fsm

import (
	"cmp"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/message"
)

// This file is the one place where access is checked, for every command, query and protocol.
// The checks run as commands are applied, so a change reaches open connections at once.

// An audience is who may send a command or make a query.
type audience uint8

const (
	nodes               audience = iota // Only a node, on its own behalf.
	users                               // Anyone who has logged in.
	administrators                      // Users who are administrators.
	vhostAdministrators                 // Administrators, about a virtual host that exists.
	vhostUsers                          // Users with permissions on the virtual host.
	monitors                            // Users with the tag Monitoring.
	vhostObservers                      // vhostUsers, and monitors about a virtual host that exists. For queries that show no message.
	policymakers                        // vhostUsers with the tag Policymaker, and vhostAdministrators.
)

// audiences has the tag that each needs, and for those that concern a virtual host, any that stands in for permissions on it.
var audiences = [...]struct {
	needs, anywhere UserTag
	inVHost         bool
}{
	administrators:      {needs: Administrator},
	vhostAdministrators: {needs: Administrator, anywhere: Administrator, inVHost: true},
	vhostUsers:          {inVHost: true},
	monitors:            {needs: Monitoring},
	vhostObservers:      {anywhere: Monitoring, inVHost: true},
	policymakers:        {needs: Policymaker, anywhere: Administrator, inVHost: true},
}

// An identity is a Caller whose names have been looked up.
type identity struct {
	user       *user
	connection *connection // Nil if the call stands alone.
	vhost      *vhost      // Nil unless the audience concerns one.
	grant      *grant      // Nil if the user has no permissions there.
}

func (u *user) identityIn(v *vhost) identity {
	return identity{user: u, vhost: v, grant: u.grants[v.name]}
}

func (s *State) identify(caller Caller, audience audience) (identity, error) {
	var id identity
	if audience == nodes {
		if caller != (Caller{}) {
			return id, Refuse(Forbidden, "only a node may send this command")
		}
		return id, nil
	}
	if id.user = s.users[caller.User]; id.user == nil {
		return id, errUserDeleted(caller.User)
	}
	if caller.Connection != 0 {
		if id.connection = s.connections[caller.Connection]; id.connection == nil || id.connection.user != id.user {
			return id, Refuse(Unavailable, "connection %d has ended; connect again", caller.Connection)
		}
	}
	rule := &audiences[audience]
	if rule.needs != "" {
		if err := id.needTag(rule.needs); err != nil {
			return id, err
		}
	}
	if !rule.inVHost {
		return id, nil
	}
	id.vhost, id.grant = s.vhosts[caller.VHost], id.user.grants[caller.VHost]
	switch {
	case id.vhost == nil && id.user.is(Monitoring): // Others must not learn which exist.
		return id, errNoVHost(caller.VHost)
	case id.grant == nil && (rule.anywhere == "" || !id.user.is(rule.anywhere)):
		return id, errNoAccess(id.user, caller.VHost)
	}
	return id, nil
}

// CheckAccess refuses a caller who has no permissions on their virtual host.
func (s *State) CheckAccess(caller Caller) error {
	_, err := s.identify(caller, vhostUsers)
	return err
}

func errNoAccess(u *user, vhost string) error {
	return Refuse(Forbidden, "user %q has no access to virtual host %q, or it does not exist; an administrator can give it with `ferry user grant`",
		u.name, vhost)
}

// oversees reports whether a user may see the names and figures of every virtual host.
func (u *user) oversees() bool { return u.is(Monitoring) }

// SeesAll reports whether a user may learn the names in every virtual host.
func (s *State) SeesAll(name string) bool { return s.users[name] != nil && s.users[name].oversees() }

// visibleVHosts returns, in no order, those that the caller may know of.
func (s *State) visibleVHosts(caller Caller) ([]*vhost, error) {
	id, err := s.identify(caller, users)
	if err != nil {
		return nil, err
	}
	hidden := func(v *vhost) bool { return !id.user.oversees() && id.user.grants[v.name] == nil }
	return slices.DeleteFunc(slices.Collect(maps.Values(s.vhosts)), hidden), nil
}

// A right is one of the three permissions, with RabbitMQ's meanings.
type right uint8

const (
	configure right = iota
	write
	read
)

var rightNames = [...]string{configure: "configure", write: "write", read: "read"}

// defaultExchangeName stands for the exchange "" in permissions.
const defaultExchangeName = "amq.default"

// need refuses unless the caller has the right on the named queue or exchange.
func (id identity) need(right right, what, name string) error {
	if id.grant.allows(right, name) {
		return nil
	}
	return Refuse(Forbidden, "user %q lacks the %s permission on %s %q in virtual host %q; an administrator can give it with `ferry user grant`",
		id.user.name, rightNames[right], what, cmp.Or(name, defaultExchangeName), id.vhost.name)
}

// mayAttend lets a client into a group if it may read the group's retries, as in RocketMQ, and all that it subscribes to.
func (id identity) mayAttend(e Enrolment) error {
	err := id.need(read, "stream", RetryPrefix+e.Group)
	for _, sub := range e.Subscriptions {
		err = cmp.Or(err, id.need(read, "stream", sub.Stream))
	}
	return err
}

// ownsFailures reports whether a stream has the failed messages of a group whose retries the caller may write. It may then create and write it.
func (id identity) ownsFailures(stream string) bool {
	group, found := groupOfFailures(stream)
	return found && id.grant.allows(write, RetryPrefix+group)
}

// mayAppend takes the write permission on a stream itself, or on the default exchange, which leads to every stream.
func (id identity) mayAppend(stream string) error {
	if id.grant.allows(write, "") || id.ownsFailures(stream) {
		return nil
	}
	return id.need(write, "stream", stream)
}

// mayEnter refuses a message that the caller may not publish where it is addressed.
func (id identity) mayEnter(m *arrival) error {
	if m.isAimed() {
		return id.mayAppend(m.Key)
	}
	return id.need(write, "exchange", m.Exchange)
}

// mayHandle lets those who could both publish and read a message see and change it before it is routed.
func (u *user) mayHandle(v *vhost, e *message.Envelope) bool {
	g := u.grants[v.name]
	readFrom := cmp.Or(e.Exchange, e.Key) // The default exchange takes no bindings, so only the queue can be read.
	topic := u.topicGrant(v, e.Exchange)
	return g != nil && (u.is(Administrator) ||
		g.allows(write, e.Exchange) && g.allows(read, readFrom) && topic.needKeys(u, write, e) == nil && topic.needKeys(u, read, e) == nil)
}

// mayDecide lets a transaction's own user see and decide it, and anyone who may handle all of its messages.
func (u *user) mayDecide(t *transaction) bool {
	if u.name == t.user {
		return u.grants[t.vhost.name] != nil
	}
	return !slices.ContainsFunc(t.halves, func(h half) bool { return !u.mayHandle(t.vhost, &h.Envelope) })
}

// mayDivert refuses given settings that say where messages are sent on, unless the caller could send them there by
// reading and publishing them. The configuration is the one that the settings lead to.
func (id identity) mayDivert(name string, scope Scope, given Settings, after configuration) error {
	if given.get(DeadLetterExchange).Off && given.get(DeadLetterKey).Off && given.get(AlternateExchange).Off {
		return nil
	}
	err := id.need(read, scopeNames[scope], name)
	after.resolve(id.vhost, name, scope)
	for _, setting := range [...]Setting{DeadLetterExchange, AlternateExchange} {
		if exchange, set := after.rules.text(setting); set {
			err = cmp.Or(err, id.need(write, "exchange", exchange))
		}
	}
	if scope == Exchanges && id.vhost.exchanges[name] != nil || scope != Exchanges && id.vhost.queues[name] != nil {
		return err // Declaring it again leads nothing anywhere new.
	}
	return cmp.Or(err, id.mayFeedBy(&after))
}

// mayAim is mayDivert for a live change, which can also lead dead letters elsewhere by disabling or restoring a setting.
func (id identity) mayAim(q *queue, after configuration) error {
	after.resolve(id.vhost, q.name, q.scope())
	exchange := after.rules.value(DeadLetterExchange)
	if exchange == q.rules.value(DeadLetterExchange) && after.rules.value(DeadLetterKey) == q.rules.value(DeadLetterKey) {
		return nil
	}
	return cmp.Or(id.mayDivert(q.name, q.scope(), Settings{DeadLetterExchange: exchange}, after), id.mayFeedBy(&after))
}

// A Sight is which connections, channels and consumers a user may see.
type Sight struct {
	All    bool
	User   string
	VHosts map[string]bool
}

// Sight returns the caller's.
func (s *State) Sight(caller Caller) (Sight, error) {
	id, err := s.identify(caller, users)
	if err != nil {
		return Sight{}, err
	}
	return id.sight(), nil
}

func (id identity) sight() Sight {
	sight := Sight{All: id.user.oversees(), User: id.user.name}
	for vhost := range id.user.grants {
		put(&sight.VHosts, vhost, true)
	}
	return sight
}

// SeesConnectionsOf also answers for their channels.
func (s Sight) SeesConnectionsOf(user string) bool { return s.All || user == s.User }

// SeesConsumersOf answers for any user's.
func (s Sight) SeesConsumersOf(vhost string) bool { return s.All || s.VHosts[vhost] }

// mayDisconnect lets administrators close anyone's connections, and others their own.
func (id identity) mayDisconnect(user string) error {
	if user == id.user.name {
		return nil
	}
	return id.needTag(Administrator)
}
