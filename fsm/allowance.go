package fsm

import "github.com/ferrymq/ferry/wire"

// This file has the limits that an administrator sets on a user or a virtual host. They refuse what is new, and end nothing.
// Their refusals use RabbitMQ's words, which some clients match.

// A Limit has RabbitMQ's name.
type Limit string

// A virtual host takes the first two, and a user the last two.
const (
	MaxQueues      Limit = "max-queues"
	MaxConnections Limit = "max-connections"
	MaxChannels    Limit = "max-channels"
)

// Limits has those that are set.
type Limits map[Limit]int64

// SetLimit sets a limit of either a user or a virtual host. A negative value lifts it.
type SetLimit struct {
	User, VHost string
	Limit       Limit
	Value       int64
}

// Validate implements Command.
func (cmd *SetLimit) Validate() error {
	what, own := "user", MaxChannels
	if cmd.User == "" {
		what, own = "virtual host", MaxQueues
	} else if cmd.VHost != "" {
		return Refuse(Invalid, "a limit is of either a user or a virtual host; name exactly one")
	}
	if cmd.Limit != own && cmd.Limit != MaxConnections {
		return Refuse(Invalid, "a %s has no limit called %.64q; use %s or %s", what, cmd.Limit, MaxConnections, own)
	}
	return checkName(what+" name", cmd.User+cmd.VHost)
}

func (cmd *SetLimit) code(c *wire.Coder) {
	wire.String(c, &cmd.User)
	wire.String(c, &cmd.VHost)
	wire.String(c, &cmd.Limit)
	wire.Int(c, &cmd.Value)
}

func (cmd *SetLimit) apply(c *call) error {
	var limits *Limits
	if cmd.User != "" {
		u, err := c.findUser(cmd.User)
		if err != nil {
			return err
		}
		limits = &u.limits
	} else if v := c.vhosts[cmd.VHost]; v != nil {
		limits = &v.limits
	} else {
		return errNoVHost(cmd.VHost)
	}
	if delete(*limits, cmd.Limit); cmd.Value >= 0 {
		put(limits, cmd.Limit, cmd.Value)
	}
	return nil
}

// admitQueue counts streams too, and no inbox.
func (v *vhost) admitQueue(name string) error {
	if limit, set := v.limits[MaxQueues]; set && int64(v.listed.len()) >= limit {
		return v.errQueueLimit(name, limit)
	}
	return nil
}

func (v *vhost) errQueueLimit(queue string, limit int64) error {
	return Refuse(TooLarge, "cannot declare queue '%s': queue limit in vhost '%s' (%d) is reached; delete some, or raise it with `ferry vhost limit`",
		queue, v.name, limit)
}

// admitConnection judges a new connection. One that is confined needs access to its virtual host.
func (s *State) admitConnection(conn *connection, confined bool) error {
	u := conn.user
	hasAccess := u.grants[conn.vhost] != nil
	if confined && !hasAccess {
		return errNoAccess(u, conn.vhost)
	}
	if !confined && u.is(Administrator) {
		return nil // Or nobody could lift the limit.
	}
	earlier := s.resumable[conn.resumeName()]
	if limit, set := u.limits[MaxConnections]; set && earlier == nil && u.countConnections() >= limit {
		return Refuse(TooLarge, "connection refused for user '%s': user connection limit (%d) is reached; close some, or raise it with `ferry user limit`",
			u.name, limit)
	}
	if !hasAccess || earlier != nil && earlier.vhost == conn.vhost {
		return nil
	}
	if limit, set := s.vhosts[conn.vhost].limits[MaxConnections]; set && s.countConnections(conn.vhost) >= limit {
		return Refuse(TooLarge, "access to vhost '%s' refused for user '%s': connection limit (%d) is reached; close some, or raise it with `ferry vhost limit`",
			conn.vhost, u.name, limit)
	}
	return nil
}

// countConnections leaves out those of users without access, who could otherwise use up the limit.
func (s *State) countConnections(vhost string) (count int64) {
	for _, u := range s.users {
		if u.connected[vhost] > 0 && u.grants[vhost] != nil {
			count += u.connected[vhost]
		}
	}
	return count
}

func (u *user) countConnections() int64 { return sum(u.connected) }

func sum[K comparable](counts map[K]int64) (total int64) {
	for _, count := range counts {
		total += count
	}
	return total
}

func (conn *connection) count() {
	put(&conn.user.connected, conn.vhost, conn.user.connected[conn.vhost]+1)
}

func (conn *connection) uncount() {
	u := conn.user
	if u.connected[conn.vhost]--; u.connected[conn.vhost] == 0 {
		delete(u.connected, conn.vhost)
	}
	delete(u.channels, conn.id)
}

// CountChannels says how many channels the caller's connection has. Only connections whose user LimitsChannels need send it.
type CountChannels struct {
	alwaysValid
	Count   uint16
	Opening bool // The last of them is yet to open, and may be refused.
}

func (cmd *CountChannels) code(c *wire.Coder) {
	wire.Uint(c, &cmd.Count)
	wire.Bool(c, &cmd.Opening)
}

func (cmd *CountChannels) apply(c *call) error {
	if err := c.needLocalConnection(); err != nil {
		return err
	}
	u, id := c.user, c.connection.id
	if limit, set := u.limits[MaxChannels]; set && cmd.Opening && sum(u.channels)-u.channels[id]+int64(cmd.Count) > limit {
		return Refuse(TooLarge, "number of channels opened for user '%s' has reached the maximum allowed user limit of (%d); "+
			"close some, or raise it with `ferry user limit`", u.name, limit)
	}
	put(&u.channels, id, int64(cmd.Count))
	return nil
}

// LimitsChannels reports whether a user has MaxChannels.
func (s *State) LimitsChannels(name string) (set bool) {
	if u := s.users[name]; u != nil {
		_, set = u.limits[MaxChannels]
	}
	return set
}
