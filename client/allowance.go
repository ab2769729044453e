package client

import (
	"context"

	"github.com/ferrymq/ferry/api"
)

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

// SetQuota has a virtual host's publishers held while it stores this many bytes. Zero lifts the quota. Nothing is discarded.
func (a Admin) SetQuota(ctx context.Context, vhost string, bytes int64) error {
	_, err := call(ctx, a.conn, idempotent, (*link).SetQuota, &api.SetQuotaRequest{Vhost: vhost, Bytes: bytes})
	return err
}
