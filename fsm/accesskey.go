package fsm

import (
	"cmp"

	"github.com/ferrymq/ferry/wire"
)

// An AccessKey lets whoever knows its secret act as its user. Requests are signed with the secret, so it cannot be hashed.
type AccessKey struct{ ID, User, Secret string }

func (key *AccessKey) code(c *wire.Coder) {
	wire.String(c, &key.ID)
	wire.String(c, &key.User)
	wire.String(c, &key.Secret)
}

// CheckAccessKeyID refuses an id that no key could have.
func CheckAccessKeyID(id string) error { return checkName("access key id", id) }

// CreateAccessKey adds a key. Adding the very same one again changes nothing.
type CreateAccessKey struct{ AccessKey }

// Validate implements Command.
func (cmd *CreateAccessKey) Validate() error {
	if cmd.Secret == "" {
		return Refuse(Invalid, "the access key's secret is empty; give one")
	}
	return cmp.Or(CheckAccessKeyID(cmd.ID), checkName("user name", cmd.User), checkLength("access key's secret", cmd.Secret, maxSecretBytes))
}

func (cmd *CreateAccessKey) apply(c *call) error {
	if _, err := c.findUser(cmd.User); err != nil {
		return err
	}
	if taken, found := c.accessKeys[cmd.ID]; found && taken != cmd.AccessKey {
		return Refuse(Conflict, "access key %q exists, for user %q; choose another id, or first remove it with `ferry user key delete`", taken.ID, taken.User)
	}
	put(&c.accessKeys, cmd.ID, cmd.AccessKey)
	c.usersFixed = true
	return nil
}

// DeleteAccessKey removes a key.
type DeleteAccessKey struct{ ID string }

// Validate implements Command.
func (cmd *DeleteAccessKey) Validate() error { return CheckAccessKeyID(cmd.ID) }

func (cmd *DeleteAccessKey) code(c *wire.Coder) { wire.String(c, &cmd.ID) }

func (cmd *DeleteAccessKey) apply(c *call) error {
	if _, found := c.accessKeys[cmd.ID]; !found { // A mistyped id must not pass for a revocation.
		return Refuse(NotFound, "access key %q does not exist; see `ferry user key list`", cmd.ID)
	}
	delete(c.accessKeys, cmd.ID)
	c.effects.DeletedKeys = append(c.effects.DeletedKeys, cmd.ID)
	return nil
}

// AccessKey returns a key with its secret, for a node to check a signature with.
func (s *State) AccessKey(id string) (key AccessKey, found bool) {
	key, found = s.accessKeys[id]
	return key, found
}

// AccessKeyInfo describes a key, without its secret.
type AccessKeyInfo struct{ ID, User string }

// ListAccessKeys lists the keys by id.
func (s *State) ListAccessKeys(caller Caller) ([]AccessKeyInfo, error) {
	if _, err := s.identify(caller, administrators); err != nil {
		return nil, err
	}
	var list []AccessKeyInfo
	for _, key := range inOrder(s.accessKeys) {
		list = append(list, AccessKeyInfo{key.ID, key.User})
	}
	return list, nil
}

func (a *archive) accessKeys() {
	codeValues(a, inOrder(a.state.accessKeys), func(key *AccessKey) { key.code(a.Coder) }, func(key AccessKey) {
		put(&a.state.accessKeys, key.ID, key)
	})
}
