package client

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// Admin makes an operator's calls. They need an administrator unless they say otherwise.
type Admin struct {
	conn *Conn
}

// Admin returns the Conn's handle for operators' calls.
func (c *Conn) Admin() Admin { return Admin{c} }

// A VHost is a virtual host: a namespace of exchanges and queues.
type VHost struct {
	Name   string `json:"name"`
	Queues int    `json:"queues"`
	// Delayed counts messages that are not yet due.
	Delayed int `json:"delayed"`
	// DeadLetters counts those on their way, from deleted queues too.
	DeadLetters int `json:"dead_letters"`
	// Undecided counts half-messages.
	Undecided int `json:"undecided"`
	// Parked counts messages that wait for an operator.
	Parked int `json:"parked"`
	// Discarded counts the messages discarded so far, by reason.
	Discarded map[string]uint64 `json:"discarded"`
	// StoredBytes counts all its messages with their properties, once for each queue or stream that has them.
	StoredBytes int64 `json:"stored_bytes"`
	// QuotaBytes is zero if it has no quota.
	QuotaBytes int64 `json:"quota_bytes"`
	// Limits has those that are set.
	Limits map[Limit]int64 `json:"limits"`
	VHostMetadata
}

// Permissions says what a user may do in a virtual host. Each is a regular expression (RE2, not anchored) on the names
// of queues and exchanges, and an empty one allows nothing. The default exchange is called "amq.default" here.
type Permissions struct {
	VHost string `json:"vhost"`
	// Configure allows declaring and deleting.
	Configure string `json:"configure"`
	// Write allows publishing to an exchange, and being the target of a binding.
	Write string `json:"write"`
	// Read allows consuming, getting and purging, and being the source of a binding.
	Read string `json:"read"`
}

// CreateVHost creates a virtual host, and gives the caller every permission on it. Creating it again changes nothing.
func (a Admin) CreateVHost(ctx context.Context, name string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).CreateVHost, &api.CreateVHostRequest{Name: name})
	return err
}

// DeleteVHost deletes a virtual host and all that is in it. Deleting a missing one succeeds.
func (a Admin) DeleteVHost(ctx context.Context, name string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).DeleteVHost, &api.DeleteVHostRequest{Name: name})
	return err
}

// SetQuota has a virtual host's publishers held while it stores this many bytes. Zero lifts the quota. Nothing is discarded.
func (a Admin) SetQuota(ctx context.Context, vhost string, bytes int64) error {
	_, err := call(ctx, a.conn, idempotent, (*link).SetQuota, &api.SetQuotaRequest{Vhost: vhost, Bytes: bytes})
	return err
}

// VHosts lists by name the virtual hosts in which the caller has permissions, or with [Monitoring], all. Any user may call it.
func (a Admin) VHosts(ctx context.Context) ([]VHost, error) {
	response, err := call(ctx, a.conn, readOnly, (*link).ListVHosts, &api.ListVHostsRequest{})
	return lists.Map(response.GetVhosts(), func(v *api.VHost) VHost {
		discarded := v.GetDiscarded()
		if discarded == nil {
			discarded = map[string]uint64{}
		}
		return VHost{
			Name:        v.GetName(),
			Queues:      int(v.GetQueues()),
			Delayed:     int(v.GetDelayed()),
			DeadLetters: int(v.GetDeadLetters()),
			Undecided:   int(v.GetUndecided()),
			Parked:      int(v.GetParked()),
			Discarded:   discarded,
			StoredBytes: v.GetStoredBytes(),
			QuotaBytes:  v.GetQuotaBytes(),
			Limits:      limitsFromAPI(v.GetLimits()),
			VHostMetadata: VHostMetadata{
				Description: v.GetDescription(), Tags: append([]string{}, v.GetTags()...), DefaultQueueType: v.GetDefaultQueueType(),
			},
		}
	}), err
}

// CreateUser creates a user with no permissions. A name that is taken is [ErrConflict].
func (a Admin) CreateUser(ctx context.Context, name, password string, tags ...string) error {
	_, err := call(ctx, a.conn, unrepeatable, (*link).CreateUser,
		&api.CreateUserRequest{Name: name, Password: password, Tags: tags})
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

// Users lists the users by name.
func (a Admin) Users(ctx context.Context) ([]User, error) {
	response, err := call(ctx, a.conn, readOnly, (*link).ListUsers, &api.ListUsersRequest{})
	return lists.Map(response.GetUsers(), userFromAPI), err
}

// Grant replaces a user's permissions on one virtual host, for open connections too.
func (a Admin) Grant(ctx context.Context, user string, p Permissions) error {
	_, err := call(ctx, a.conn, idempotent, (*link).Grant, &api.GrantRequest{
		User:        user,
		Permissions: &api.Permissions{Vhost: p.VHost, Configure: p.Configure, Write: p.Write, Read: p.Read},
	})
	return err
}

// Revoke takes away a user's access to one virtual host, and ends their connections to it.
func (a Admin) Revoke(ctx context.Context, user, vhost string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).Revoke, &api.RevokeRequest{User: user, Vhost: vhost})
	return err
}
