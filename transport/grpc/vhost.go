package grpc

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
)

func (a *admin) CreateVHost(ctx context.Context, req *api.CreateVHostRequest) (*api.CreateVHostResponse, error) {
	_, err := do(ctx, a.node, &fsm.CreateVHost{Name: req.GetName()})
	return &api.CreateVHostResponse{}, err
}

func (a *admin) DeleteVHost(ctx context.Context, req *api.DeleteVHostRequest) (*api.DeleteVHostResponse, error) {
	_, err := do(ctx, a.node, &fsm.DeleteVHost{Name: req.GetName()})
	return &api.DeleteVHostResponse{}, err
}

func (a *admin) SetQuota(ctx context.Context, req *api.SetQuotaRequest) (*api.SetQuotaResponse, error) {
	_, err := do(ctx, a.node, &fsm.SetQuota{VHost: req.GetVhost(), Bytes: req.GetBytes()})
	return &api.SetQuotaResponse{}, err
}

func (a *admin) ListVHosts(ctx context.Context, _ *api.ListVHostsRequest) (*api.ListVHostsResponse, error) {
	vhosts, err := query(ctx, a.node, (*fsm.State).ListVHosts)
	return &api.ListVHostsResponse{Vhosts: lists.Map(vhosts, func(v fsm.VHostInfo) *api.VHost {
		return &api.VHost{
			Name: v.Name, Queues: v.Queues, Delayed: v.Delayed, Undecided: v.Undecided,
			Parked: v.Parked, DeadLetters: v.DeadLetters, Discarded: v.Discarded, StoredBytes: v.Stored, QuotaBytes: v.Quota,
			Description: asText(v.Description), Tags: v.Tags, DefaultQueueType: v.DefaultQueueType, Limits: toLimits(v.Limits),
		}
	})}, err
}

func (a *admin) PutVHost(ctx context.Context, req *api.PutVHostRequest) (*api.PutVHostResponse, error) {
	_, err := do(ctx, a.node, &fsm.PutVHost{Name: req.GetName(), VHostMetadata: fsm.VHostMetadata{
		Description: req.GetDescription(), Tags: req.GetTags(), DefaultQueueType: req.GetDefaultQueueType(),
	}})
	return &api.PutVHostResponse{}, err
}
