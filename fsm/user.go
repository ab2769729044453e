package fsm

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/wire"
)

// A PasswordHash is made and checked by the node. The state only keeps it.
type PasswordHash string

// NoPassword is the hash of a user who cannot log in with one.
const NoPassword PasswordHash = "!"

type user struct {
	name   string
	hash   PasswordHash
	tags   UserTags
	grants map[string]*grant // By virtual host.
	topics map[exchangeName]*topicGrant
	limits Limits

	connected map[string]int64       // Its connections, by virtual host.
	channels  map[ConnectionID]int64 // Of those that have counted them.
}

func errUserDeleted(name string) error {
	return Refuse(Unauthenticated, "user %q has been deleted; log in as another", name)
}

// CheckUserName refuses a name that nobody could log in with.
func CheckUserName(name string) error {
	if strings.Contains(name, ":") {
		return Refuse(Invalid, "the user name %.64q has a colon, which basic authentication cannot carry; choose another", name)
	}
	return checkName("user name", name)
}

func (s *State) findUser(name string) (*user, error) {
	u := s.users[name]
	if u == nil {
		return nil, Refuse(NotFound, "user %q does not exist; create it with `ferry user add`", name)
	}
	return u, nil
}

// keepAnAdministrator refuses to lose u if that would leave nobody able to manage users.
func (s *State) keepAnAdministrator(u *user) error {
	for _, other := range s.users {
		if other.is(Administrator) && other != u {
			return nil
		}
	}
	return errOnlyAdministrator(u)
}

func errOnlyAdministrator(u *user) error {
	return Refuse(Conflict, "user %q is the only administrator; make another one first", u.name)
}

// Initialize gives a new cluster its first virtual host and administrator.
//
// Every node sends one. An administrator that an operator chose replaces a default one, whichever arrives first,
// until anyone changes a user.
type Initialize struct {
	User   string
	Hash   PasswordHash
	Chosen bool
}

// NeedsInitialize reports whether an Initialize would change anything.
func (s *State) NeedsInitialize(chosen bool) bool {
	return !s.usersFixed && (chosen || len(s.users) == 0)
}

// Validate implements Command.
func (cmd *Initialize) Validate() error { return CheckUserName(cmd.User) }

func (cmd *Initialize) code(c *wire.Coder) {
	wire.String(c, &cmd.User)
	wire.String(c, &cmd.Hash)
	wire.Bool(c, &cmd.Chosen)
}

func (cmd *Initialize) apply(c *call) error {
	if !c.NeedsInitialize(cmd.Chosen) {
		return nil
	}
	if len(c.users) == 0 {
		c.createVHost(newVHost(DefaultVHost))
	}
	for _, u := range inOrder(c.users) {
		c.deleteUser(u)
	}
	admin := &user{name: cmd.User, hash: cmd.Hash, tags: UserTags{Administrator}}
	for name := range c.vhosts {
		admin.setGrant(everything(name))
	}
	c.users[admin.name], c.usersFixed = admin, cmd.Chosen
	return nil
}

// CreateUser adds a user with no permissions.
type CreateUser struct {
	Name string
	Hash PasswordHash
	Tags UserTags
}

// Validate implements Command.
func (cmd *CreateUser) Validate() error { return cmp.Or(CheckUserName(cmd.Name), checkTags(cmd.Tags)) }

func (cmd *CreateUser) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.String(c, &cmd.Hash)
	cmd.Tags.code(c)
}

func (cmd *CreateUser) apply(c *call) error {
	if c.users[cmd.Name] != nil {
		return Refuse(Conflict, "user %q exists; choose another name, or set its password with `ferry user passwd`", cmd.Name)
	}
	c.setUser(cmd.Name, cmd.Hash, cmd.Tags)
	return nil
}

// setUser creates or changes a user. An empty hash keeps the password, if there is one.
func (s *State) setUser(name string, hash PasswordHash, tags UserTags) {
	u := cmp.Or(s.users[name], &user{name: name})
	u.hash, u.tags = cmp.Or(hash, u.hash, NoPassword), tags
	s.users[name], s.usersFixed = u, true
}

// PutUser creates a user, or replaces one's tags and, unless Hash is empty, its password. It answers with Created.
type PutUser CreateUser

// Validate implements Command.
func (cmd *PutUser) Validate() error { return (*CreateUser)(cmd).Validate() }

func (cmd *PutUser) code(c *wire.Coder) { (*CreateUser)(cmd).code(c) }

func (cmd *PutUser) apply(c *call) error {
	if c.Created = c.users[cmd.Name] == nil; c.Created {
		return (*CreateUser)(cmd).apply(c)
	}
	return (&UpdateUser{cmd.Name, cmd.Hash, true, cmd.Tags}).apply(c)
}

// UpdateUser changes a user. Anyone who has a password may change it.
type UpdateUser struct {
	Name    string
	Hash    PasswordHash // Empty to keep the password.
	SetTags bool
	Tags    UserTags
}

// Validate implements Command.
func (cmd *UpdateUser) Validate() error {
	return cmp.Or(checkName("user name", cmd.Name), checkTags(cmd.Tags))
}

func (cmd *UpdateUser) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.String(c, &cmd.Hash)
	wire.Bool(c, &cmd.SetTags)
	cmd.Tags.code(c)
}

func (cmd *UpdateUser) apply(c *call) error {
	// A password that its user gave themselves would outlast the certificate that they were meant to need.
	if cmd.Name != c.user.name || cmd.SetTags || c.user.hash == NoPassword {
		if err := c.needTag(Administrator); err != nil {
			return err
		}
	}
	u, err := c.findUser(cmd.Name)
	if err != nil {
		return err
	}
	if cmd.SetTags {
		if err := c.keepAnAdministrator(u); err != nil && !cmd.Tags.Grants(Administrator) {
			return err
		}
		u.tags = cmd.Tags
	}
	u.hash, c.usersFixed = cmp.Or(cmd.Hash, u.hash), true
	return nil
}

// DeleteUser removes a user with their access keys, and ends their connections and leases.
type DeleteUser struct{ Name string }

// Validate implements Command.
func (cmd *DeleteUser) Validate() error { return checkName("user name", cmd.Name) }

func (cmd *DeleteUser) code(c *wire.Coder) { wire.String(c, &cmd.Name) }

func (cmd *DeleteUser) apply(c *call) error {
	u := c.users[cmd.Name]
	if c.Routine = u == nil; c.Routine {
		return nil
	}
	if err := c.keepAnAdministrator(u); err != nil {
		return err
	}
	c.deleteUser(u)
	return nil
}

func (s *State) deleteUser(u *user) {
	s.endConnections(errUserDeleted(u.name), func(conn *connection) bool { return conn.user == u })
	u.grants = nil
	s.enforceGrants(u)
	maps.DeleteFunc(s.accessKeys, func(_ string, key AccessKey) bool { return key.User == u.name })
	delete(s.users, u.name)
}

// HasUser is all that a login by certificate needs to know.
func (s *State) HasUser(name string) bool { return s.users[name] != nil }

// PasswordHash returns a user's hash, or "" if there is no such user.
func (s *State) PasswordHash(name string) PasswordHash {
	if u := s.users[name]; u != nil {
		return u.hash
	}
	return ""
}

// UserInfo describes a user.
type UserInfo struct {
	Name             string
	Hash             PasswordHash // Empty unless an administrator asked.
	Tags             UserTags
	Permissions      []Permissions
	TopicPermissions []TopicPermissions
	Limits           Limits
}

func (u *user) info(asker *user) UserInfo {
	info := UserInfo{u.name, "", slices.Clone(u.tags), u.permissions(), u.topicPermissions(), maps.Clone(u.limits)}
	if asker.is(Administrator) {
		info.Hash = u.hash
	}
	return info
}

// DescribeUser describes the caller, or to an administrator, anyone.
func (s *State) DescribeUser(caller Caller, name string) (UserInfo, error) {
	id, err := s.identify(caller, users)
	if err == nil && name != caller.User {
		err = id.needTag(Administrator)
	}
	if err != nil {
		return UserInfo{}, err
	}
	u, err := s.findUser(name)
	if err != nil {
		return UserInfo{}, err
	}
	return u.info(id.user), nil
}

// ListUsers lists the users by name.
func (s *State) ListUsers(caller Caller) ([]UserInfo, error) {
	id, err := s.identify(caller, administrators)
	if err != nil {
		return nil, err
	}
	var list []UserInfo
	for _, u := range inOrder(s.users) {
		list = append(list, u.info(id.user))
	}
	return list, nil
}

func (u *user) permissions() []Permissions {
	var list []Permissions
	for _, g := range inOrder(u.grants) {
		list = append(list, g.Permissions)
	}
	return list
}

func (a *archive) users() {
	codeAll(a, inOrder(a.state.users), func(u *user) {
		wire.String(a.Coder, &u.name)
		wire.String(a.Coder, &u.hash)
		u.tags.code(a.Coder)
		codeValues(a, u.permissions(), func(p *Permissions) { p.code(a.Coder) }, u.setGrant)
		codeValues(a, u.topicPermissions(), func(p *TopicPermissions) { p.code(a.Coder) }, u.setTopicGrant)
		codeMap(a, &u.limits, wire.String, wire.Int)
		codeMap(a, &u.channels, wire.Uint, wire.Int)
	}, func(u *user) { a.state.users[u.name] = u })
}
