package client

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// The tags that have a meaning, which is RabbitMQ's. A user may have any others too.
const (
	// Administrator manages users, virtual hosts and the cluster, and includes the other three.
	Administrator = "administrator"
	// Monitoring sees every virtual host, connection and node, but no message.
	Monitoring = "monitoring"
	// Policymaker manages the policies of the user's own virtual hosts.
	Policymaker = "policymaker"
	// Management allows the HTTP API and the console, as each of the others does.
	Management = "management"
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

// User describes a user, or with no name, the caller. Any user may describe themselves.
func (a Admin) User(ctx context.Context, name string) (User, error) {
	response, err := call(ctx, a.conn, readOnly, (*link).GetUser, &api.GetUserRequest{Name: name})
	return userFromAPI(response.GetUser()), err
}

// SetTags replaces a user's tags. The last [Administrator] stays one.
func (a Admin) SetTags(ctx context.Context, name string, tags ...string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).UpdateUser, &api.UpdateUserRequest{Name: name, Tags: &api.UserTags{Tags: tags}})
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

// RevokeTopic removes a user's topic permissions on an exchange, or with none named, on all of a virtual host's.
// The user may then use any key there.
func (a Admin) RevokeTopic(ctx context.Context, user, vhost, exchange string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).RevokeTopic, &api.RevokeTopicRequest{User: user, Vhost: vhost, Exchange: exchange})
	return err
}

// A Limit counts across the cluster. What would pass it is [ErrTooLarge].
type Limit string

// A virtual host takes the first two, and a user the last two.
const (
	MaxQueues      Limit = "max-queues"
	MaxConnections Limit = "max-connections"
	MaxChannels    Limit = "max-channels"
)

// NoLimit is the value that lifts a [Limit].
const NoLimit = -1

func limitsFromAPI(named map[string]int64) map[Limit]int64 {
	limits := map[Limit]int64{}
	for name, value := range named {
		limits[Limit(name)] = value
	}
	return limits
}

// LimitUser sets one of a user's limits. Nothing is ended to meet it.
func (a Admin) LimitUser(ctx context.Context, user string, limit Limit, value int64) error {
	_, err := call(ctx, a.conn, idempotent, (*link).SetLimit, &api.SetLimitRequest{User: user, Limit: string(limit), Value: value})
	return err
}

// LimitVHost sets one of a virtual host's limits. Nothing is ended to meet it.
func (a Admin) LimitVHost(ctx context.Context, vhost string, limit Limit, value int64) error {
	_, err := call(ctx, a.conn, idempotent, (*link).SetLimit, &api.SetLimitRequest{Vhost: vhost, Limit: string(limit), Value: value})
	return err
}

// VHostMetadata is what an administrator says of a virtual host.
type VHostMetadata struct {
	Description string   `json:"description"`
	Tags        []string `json:"tags"`
	// DefaultQueueType is for RabbitMQ's clients that give no x-queue-type: "classic", "quorum" or "stream". Empty is classic.
	DefaultQueueType string `json:"default_queue_type"`
}

// PutVHost is [Admin.CreateVHost], and also replaces the virtual host's metadata.
func (a Admin) PutVHost(ctx context.Context, name string, m VHostMetadata) error {
	_, err := call(ctx, a.conn, idempotent, (*link).PutVHost,
		&api.PutVHostRequest{Name: name, Description: m.Description, Tags: m.Tags, DefaultQueueType: m.DefaultQueueType})
	return err
}
