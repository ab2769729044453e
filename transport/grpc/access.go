package grpc

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
)

func toLimits(limits fsm.Limits) map[string]int64 {
	named := map[string]int64{}
	for limit, value := range limits {
		named[string(limit)] = value
	}
	return named
}

func (a *admin) Grant(ctx context.Context, req *api.GrantRequest) (*api.GrantResponse, error) {
	p := req.GetPermissions()
	_, err := do(ctx, a.node, &fsm.Grant{User: req.GetUser(), Permissions: fsm.Permissions{
		VHost: p.GetVhost(), Configure: p.GetConfigure(), Write: p.GetWrite(), Read: p.GetRead(),
	}})
	return &api.GrantResponse{}, err
}

func (a *admin) Revoke(ctx context.Context, req *api.RevokeRequest) (*api.RevokeResponse, error) {
	_, err := do(ctx, a.node, &fsm.Revoke{User: req.GetUser(), VHost: req.GetVhost()})
	return &api.RevokeResponse{}, err
}

func (a *admin) GrantTopic(ctx context.Context, req *api.GrantTopicRequest) (*api.GrantTopicResponse, error) {
	p := req.GetPermissions()
	_, err := do(ctx, a.node, &fsm.GrantTopic{User: req.GetUser(), TopicPermissions: fsm.TopicPermissions{
		VHost: p.GetVhost(), Exchange: p.GetExchange(), Write: p.GetWrite(), Read: p.GetRead(),
	}})
	return &api.GrantTopicResponse{}, err
}

func (a *admin) ClearTopic(ctx context.Context, req *api.ClearTopicRequest) (*api.ClearTopicResponse, error) {
	_, err := do(ctx, a.node, &fsm.ClearTopic{User: req.GetUser(), VHost: req.GetVhost(), Exchange: req.GetExchange()})
	return &api.ClearTopicResponse{}, err
}

func (a *admin) SetLimit(ctx context.Context, req *api.SetLimitRequest) (*api.SetLimitResponse, error) {
	_, err := do(ctx, a.node, &fsm.SetLimit{User: req.GetUser(), VHost: req.GetVhost(), Limit: fsm.Limit(req.GetLimit()), Value: req.GetValue()})
	return &api.SetLimitResponse{}, err
}
