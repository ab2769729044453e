package client

import (
	"context"

	"github.com/ferrymq/ferry/api"
)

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

// TopicPermissions narrow a user's [Permissions] on one topic exchange. Each is a regular expression (RE2, not anchored),
// in which {username} and {vhost} stand for those names. An empty one allows nothing.
type TopicPermissions struct {
	VHost    string `json:"vhost"`
	Exchange string `json:"exchange"`
	// Write is on the keys of messages.
	Write string `json:"write"`
	// Read is on the keys of bindings.
	Read string `json:"read"`
}

// GrantTopic replaces a user's topic permissions on one exchange, for open connections too.
func (a Admin) GrantTopic(ctx context.Context, user string, p TopicPermissions) error {
	_, err := call(ctx, a.conn, idempotent, (*link).GrantTopic, &api.GrantTopicRequest{
		User:        user,
		Permissions: &api.TopicPermissions{Vhost: p.VHost, Exchange: p.Exchange, Write: p.Write, Read: p.Read},
	})
	return err
}

// ClearTopic removes a user's topic permissions on an exchange, or with none named, on all of a virtual host's.
// The user may then use any key there.
func (a Admin) ClearTopic(ctx context.Context, user, vhost, exchange string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).ClearTopic, &api.ClearTopicRequest{User: user, Vhost: vhost, Exchange: exchange})
	return err
}
