package grpc

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/node"
)

func (a *admin) CompareReplicas(ctx context.Context, _ *api.CompareReplicasRequest) (*api.CompareReplicasResponse, error) {
	c, err := begin(ctx, a.node)
	if err != nil {
		return nil, err
	}
	index, replicas, err := c.session.CompareReplicas(ctx, c.caller)
	return &api.CompareReplicasResponse{Index: index, Replicas: lists.Map(replicas, func(r node.Replica) *api.Replica {
		return &api.Replica{Name: r.Name, Digest: r.Digest}
	})}, err
}
