package fsm

import (
	"cmp"

	"github.com/ferrymq/ferry/wire"
)

// Permissions are regular expressions on names. An empty one allows nothing.
type Permissions struct {
	VHost                  string
	Configure, Write, Read string
}

func (p *Permissions) patterns() [3]string {
	return [...]string{configure: p.Configure, write: p.Write, read: p.Read}
}

func (p *Permissions) validate() error {
	for right, pattern := range p.patterns() {
		if err := checkPattern(rightNames[right]+" pattern", pattern); err != nil {
			return err
		}
	}
	return checkName("virtual host name", p.VHost)
}

func (p *Permissions) code(c *wire.Coder) {
	wire.String(c, &p.VHost)
	wire.String(c, &p.Configure)
	wire.String(c, &p.Write)
	wire.String(c, &p.Read)
}

// patterns has one for each right. An empty one is nil, and so is one that got past Validate and does not compile.
type patterns [3]*Pattern

func compilePatterns(texts [3]string) (compiled patterns) {
	for right, text := range texts {
		if text != "" {
			compiled[right], _ = compilePattern(text)
		}
	}
	return compiled
}

func (p *patterns) match(right right, text string) bool {
	return p[right] != nil && p[right].MatchString(text)
}

// A grant is Permissions, compiled.
type grant struct {
	Permissions
	compiled patterns
}

func (u *user) setGrant(p Permissions) {
	put(&u.grants, p.VHost, &grant{p, compilePatterns(p.patterns())})
}

func everything(vhost string) Permissions { return Permissions{vhost, ".*", ".*", ".*"} }

func (g *grant) allows(right right, name string) bool {
	return g != nil && g.compiled.match(right, cmp.Or(name, defaultExchangeName))
}

// Grant replaces a user's permissions on one virtual host.
type Grant struct {
	User string
	Permissions
}

// Validate implements Command.
func (cmd *Grant) Validate() error { return cmp.Or(checkName("user name", cmd.User), cmd.validate()) }

func (cmd *Grant) code(c *wire.Coder) {
	wire.String(c, &cmd.User)
	cmd.Permissions.code(c)
}

func (cmd *Grant) apply(c *call) error {
	u, err := c.findUserAndVHost(cmd.User, cmd.VHost)
	if err != nil {
		return err
	}
	c.permit(u, cmd.Permissions)
	c.enforceGrants(u)
	return nil
}

// permit reports whether the permissions take the place of others, under which the user may have more than they now allow.
func (s *State) permit(u *user, p Permissions) (replaced bool) {
	had := u.grants[p.VHost]
	u.setGrant(p)
	s.usersFixed = true
	return had != nil && had.Permissions != p
}

// Revoke takes away a user's access to one virtual host, and ends their connections to it.
type Revoke struct{ User, VHost string }

// Validate implements Command.
func (cmd *Revoke) Validate() error {
	return cmp.Or(checkName("user name", cmd.User), checkName("virtual host name", cmd.VHost))
}

func (cmd *Revoke) code(c *wire.Coder) {
	wire.String(c, &cmd.User)
	wire.String(c, &cmd.VHost)
}

func (cmd *Revoke) apply(c *call) error {
	u, err := c.findUserAndVHost(cmd.User, cmd.VHost)
	if err != nil {
		return err
	}
	if c.usersFixed = true; u.grants[cmd.VHost] == nil {
		return nil
	}
	delete(u.grants, cmd.VHost)
	c.enforceGrants(u)
	c.endConnections(Refuse(Unavailable, "user %q has lost access to virtual host %q; connect to another", u.name, cmd.VHost),
		func(conn *connection) bool { return conn.user == u && conn.vhost == cmd.VHost })
	return nil
}

func (s *State) findUserAndVHost(user, vhost string) (*user, error) {
	u, noUser := s.findUser(user)
	_, noVHost := s.findVHost(vhost)
	return u, cmp.Or(noUser, noVHost)
}

// enforceGrants ends whatever a user may no longer have, and has every reader check its own access.
func (s *State) enforceGrants(u *user) {
	for _, consumer := range inOrderIf(s.consumers, func(c *consumer) bool { return c.user == u }) {
		q := consumer.queue
		id := u.identityIn(q.vhost)
		if err := id.need(read, "queue", q.name); err != nil && (id.grant == nil || !isInbox(q.name)) {
			s.endConsumer(consumer, err)
		}
	}
	for _, w := range inOrderIf(s.watchers, func(w *watcher) bool { return w.connection.user == u }) {
		if u.grants[w.vhost.name] == nil {
			s.endWatcher(w, errNoAccess(u, w.vhost.name))
		}
	}
	for _, m := range inOrderIf(s.members, func(m *member) bool { return m.connection.user == u }) {
		if q := m.group.queue; !u.grants[q.vhost.name].allows(read, q.name) {
			s.endMember(m)
		}
	}
	s.enforceEnrolments(u)
	s.effects.AccessChanged = true
}
