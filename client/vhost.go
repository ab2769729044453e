package client

import (
	"context"
	"maps"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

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

// VHostMetadata is what an administrator says of a virtual host.
type VHostMetadata struct {
	Description string   `json:"description"`
	Tags        []string `json:"tags"`
	// DefaultQueueType is for RabbitMQ's clients that give no x-queue-type: "classic", "quorum" or "stream". Empty is classic.
	DefaultQueueType string `json:"default_queue_type"`
}

// CreateVHost creates a virtual host, and gives the caller every permission on it. Creating it again changes nothing.
func (a Admin) CreateVHost(ctx context.Context, name string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).CreateVHost, &api.CreateVHostRequest{Name: name})
	return err
}

// PutVHost is [Admin.CreateVHost], and also replaces the virtual host's metadata.
func (a Admin) PutVHost(ctx context.Context, name string, m VHostMetadata) error {
	_, err := call(ctx, a.conn, idempotent, (*link).PutVHost,
		&api.PutVHostRequest{Name: name, Description: m.Description, Tags: m.Tags, DefaultQueueType: m.DefaultQueueType})
	return err
}

// DeleteVHost deletes a virtual host and all that is in it. Deleting a missing one succeeds.
func (a Admin) DeleteVHost(ctx context.Context, name string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).DeleteVHost, &api.DeleteVHostRequest{Name: name})
	return err
}

// VHosts lists by name the virtual hosts in which the caller has permissions, or with [Monitoring], all. Any user may call it.
func (a Admin) VHosts(ctx context.Context) ([]VHost, error) {
	response, err := call(ctx, a.conn, readOnly, (*link).ListVHosts, &api.ListVHostsRequest{})
	return lists.Map(response.GetVhosts(), func(v *api.VHost) VHost {
		return VHost{
			Name:        v.GetName(),
			Queues:      int(v.GetQueues()),
			Delayed:     int(v.GetDelayed()),
			DeadLetters: int(v.GetDeadLetters()),
			Undecided:   int(v.GetUndecided()),
			Parked:      int(v.GetParked()),
			Discarded:   discardedFromAPI(v.GetDiscarded()),
			StoredBytes: v.GetStoredBytes(),
			QuotaBytes:  v.GetQuotaBytes(),
			Limits:      limitsFromAPI(v.GetLimits()),
			VHostMetadata: VHostMetadata{
				Description: v.GetDescription(), Tags: append([]string{}, v.GetTags()...), DefaultQueueType: v.GetDefaultQueueType(),
			},
		}
	}), err
}

// discardedFromAPI never returns nil, so that no discards are {} in JSON.
func discardedFromAPI(counts map[string]uint64) map[string]uint64 {
	return maps.Collect(maps.All(counts))
}
