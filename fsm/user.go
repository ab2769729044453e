package fsm

import (
	"cmp"
	"maps"
	"strings"

	"github.com/ferrymq/ferry/wire"
)

// A PasswordHash is made and checked by the node. The state only keeps it.
type PasswordHash string

type user struct {
	name          string
	hash          PasswordHash
	administrator bool
	grants        map[string]*grant // By virtual host.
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
		if other.administrator && other != u {
			return nil
		}
	}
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
		c.createVHost(DefaultVHost)
	}
	for _, u := range inOrder(c.users) {
		c.deleteUser(u)
	}
	admin := &user{name: cmd.User, hash: cmd.Hash, administrator: true}
	for name := range c.vhosts {
		admin.setGrant(everything(name))
	}
	c.users[admin.name], c.usersFixed = admin, cmd.Chosen
	return nil
}

// CreateUser adds a user with no permissions.
type CreateUser struct {
	Name          string
	Hash          PasswordHash
	Administrator bool
}

// Validate implements Command.
func (cmd *CreateUser) Validate() error { return CheckUserName(cmd.Name) }

func (cmd *CreateUser) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.String(c, &cmd.Hash)
	wire.Bool(c, &cmd.Administrator)
}

func (cmd *CreateUser) apply(c *call) error {
	if c.users[cmd.Name] != nil {
		return Refuse(Conflict, "user %q exists; choose another name, or set its password with `ferry user passwd`", cmd.Name)
	}
	c.users[cmd.Name] = &user{name: cmd.Name, hash: cmd.Hash, administrator: cmd.Administrator}
	c.usersFixed = true
	return nil
}

// UpdateUser changes a user. Anyone may change their own password.
type UpdateUser struct {
	Name             string
	Hash             PasswordHash // Empty to keep the password.
	SetAdministrator bool
	Administrator    bool
}

// Validate implements Command.
func (cmd *UpdateUser) Validate() error { return checkName("user name", cmd.Name) }

func (cmd *UpdateUser) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.String(c, &cmd.Hash)
	wire.Bool(c, &cmd.SetAdministrator)
	wire.Bool(c, &cmd.Administrator)
}

func (cmd *UpdateUser) apply(c *call) error {
	if cmd.Name != c.user.name || cmd.SetAdministrator {
		if err := c.needAdministrator(); err != nil {
			return err
		}
	}
	u, err := c.findUser(cmd.Name)
	if err != nil {
		return err
	}
	if cmd.SetAdministrator {
		if err := c.keepAnAdministrator(u); err != nil && !cmd.Administrator {
			return err
		}
		u.administrator = cmd.Administrator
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
	if u == nil {
		return nil
	}
	if err := c.keepAnAdministrator(u); err != nil {
		return err
	}
	c.deleteUser(u)
	return nil
}

func (s *State) deleteUser(u *user) {
	for _, conn := range inOrder(s.connections) {
		if conn.user == u {
			s.endConnection(conn, errUserDeleted(u.name))
		}
	}
	u.grants = nil
	s.enforceGrants(u)
	maps.DeleteFunc(s.accessKeys, func(_ string, key AccessKey) bool { return key.User == u.name })
	delete(s.users, u.name)
}

// PasswordHash returns a user's hash, or "" if there is no such user.
func (s *State) PasswordHash(name string) PasswordHash {
	if u := s.users[name]; u != nil {
		return u.hash
	}
	return ""
}

// UserInfo describes a user.
type UserInfo struct {
	Name          string
	Administrator bool
	Permissions   []Permissions
}

// ListUsers lists the users by name.
func (s *State) ListUsers(caller Caller) ([]UserInfo, error) {
	if _, err := s.identify(caller, administrators); err != nil {
		return nil, err
	}
	var list []UserInfo
	for _, u := range inOrder(s.users) {
		list = append(list, UserInfo{u.name, u.administrator, u.permissions()})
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
		wire.Bool(a.Coder, &u.administrator)
		codeValues(a, u.permissions(), func(p *Permissions) { p.code(a.Coder) }, u.setGrant)
	}, func(u *user) { a.state.users[u.name] = u })
}
