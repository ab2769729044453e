package client

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// The tags that have a meaning, which is RabbitMQ's. A user may have any others too.
const (
	// Administrator manages users, virtual hosts and the cluster, and includes the next three.
	Administrator = "administrator"
	// Monitoring sees every virtual host, connection and node, but no message.
	Monitoring = "monitoring"
	// Policymaker manages the policies of the user's own virtual hosts.
	Policymaker = "policymaker"
	// Management allows the HTTP API and the console, as each of those above does.
	Management = "management"
	// Impersonator allows publishing with another user's id in [Details]. No other tag includes it.
	Impersonator = "impersonator"
)

// A User is someone who can log in.
type User struct {
	Name             string             `json:"name"`
	Tags             []string           `json:"tags"`
	Permissions      []Permissions      `json:"permissions"`
	TopicPermissions []TopicPermissions `json:"topic_permissions"`
	Limits           map[Limit]int64    `json:"limits"`
}

func userFromAPI(u *api.User) User {
	return User{
		Name: u.GetName(), Tags: append([]string{}, u.GetTags()...), Limits: limitsFromAPI(u.GetLimits()),
		Permissions: lists.Map(u.GetPermissions(), func(p *api.Permissions) Permissions {
			return Permissions{VHost: p.GetVhost(), Configure: p.GetConfigure(), Write: p.GetWrite(), Read: p.GetRead()}
		}),
		TopicPermissions: lists.Map(u.GetTopicPermissions(), func(p *api.TopicPermissions) TopicPermissions {
			return TopicPermissions{VHost: p.GetVhost(), Exchange: p.GetExchange(), Write: p.GetWrite(), Read: p.GetRead()}
		}),
	}
}

// CreateUser creates a user with no permissions. A name that is taken is [ErrConflict].
func (a Admin) CreateUser(ctx context.Context, name, password string, tags ...string) error {
	_, err := call(ctx, a.conn, unrepeatable, (*link).CreateUser,
		&api.CreateUserRequest{Name: name, Password: password, Tags: tags})
	return err
}

// User describes a user, or with no name, the caller. Any user may describe themselves.
func (a Admin) User(ctx context.Context, name string) (User, error) {
	response, err := call(ctx, a.conn, readOnly, (*link).GetUser, &api.GetUserRequest{Name: name})
	return userFromAPI(response.GetUser()), err
}

// Users lists the users by name.
func (a Admin) Users(ctx context.Context) ([]User, error) {
	response, err := call(ctx, a.conn, readOnly, (*link).ListUsers, &api.ListUsersRequest{})
	return lists.Map(response.GetUsers(), userFromAPI), err
}

// SetTags replaces a user's tags. The last [Administrator] stays one.
func (a Admin) SetTags(ctx context.Context, name string, tags ...string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).UpdateUser, &api.UpdateUserRequest{Name: name, Tags: &api.UserTags{Tags: tags}})
	return err
}

// SetPassword changes a user's password. Any user may change their own, and this Conn then uses the new one.
func (a Admin) SetPassword(ctx context.Context, name, password string) error {
	c := a.conn
	if _, err := call(ctx, c, idempotent, (*link).UpdateUser, &api.UpdateUserRequest{Name: name, Password: &password}); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if name == c.login.user {
		c.login.password = password
	}
	return nil
}

// DeleteUser deletes a user and ends their connections. The last administrator stays. Deleting a missing user succeeds.
func (a Admin) DeleteUser(ctx context.Context, name string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).DeleteUser, &api.DeleteUserRequest{Name: name})
	return err
}

// A PasswordHash is as RabbitMQ's definitions have it. The zero one is that of a user with no password.
type PasswordHash struct {
	// Algorithm is "rabbit_password_hashing_" with "sha256" (the default), "sha512" or "md5", or "ferry_password_hashing_argon2id".
	Algorithm string `json:"hashing_algorithm"`
	// Hash is in base64.
	Hash string `json:"password_hash"`
}

func (h PasswordHash) toAPI() *api.PasswordHash {
	return &api.PasswordHash{Algorithm: h.Algorithm, Hash: h.Hash}
}

// CreateUserWithHash is [Admin.CreateUser] for a password that is known only by its hash, or for none.
func (a Admin) CreateUserWithHash(ctx context.Context, name string, hash PasswordHash, tags ...string) error {
	_, err := call(ctx, a.conn, unrepeatable, (*link).CreateUser, &api.CreateUserRequest{Name: name, PasswordHash: hash.toAPI(), Tags: tags})
	return err
}

// SetPasswordHash replaces a user's password with the one that a hash was made from, or with none.
func (a Admin) SetPasswordHash(ctx context.Context, name string, hash PasswordHash) error {
	_, err := call(ctx, a.conn, idempotent, (*link).UpdateUser, &api.UpdateUserRequest{Name: name, PasswordHash: hash.toAPI()})
	return err
}

// PasswordHash returns a user's, which [Admin.SetPasswordHash] takes in any cluster.
func (a Admin) PasswordHash(ctx context.Context, name string) (PasswordHash, error) {
	response, err := call(ctx, a.conn, readOnly, (*link).GetUser, &api.GetUserRequest{Name: name, WithHash: true})
	return PasswordHash{Algorithm: response.GetPasswordHash().GetAlgorithm(), Hash: response.GetPasswordHash().GetHash()}, err
}
