package grpc

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
)

func (a *admin) CreateAccessKey(ctx context.Context, req *api.CreateAccessKeyRequest) (*api.CreateAccessKeyResponse, error) {
	key := fsm.AccessKey{ID: req.GetKey().GetId(), User: req.GetKey().GetUser(), Secret: req.GetSecret()}
	_, err := do(ctx, a.node, &fsm.CreateAccessKey{AccessKey: key})
	return &api.CreateAccessKeyResponse{}, err
}

func (a *admin) DeleteAccessKey(ctx context.Context, req *api.DeleteAccessKeyRequest) (*api.DeleteAccessKeyResponse, error) {
	_, err := do(ctx, a.node, &fsm.DeleteAccessKey{ID: req.GetId()})
	return &api.DeleteAccessKeyResponse{}, err
}

func (a *admin) ListAccessKeys(ctx context.Context, _ *api.ListAccessKeysRequest) (*api.ListAccessKeysResponse, error) {
	keys, err := query(ctx, a.node, (*fsm.State).ListAccessKeys)
	return &api.ListAccessKeysResponse{Keys: lists.Map(keys, func(key fsm.AccessKeyInfo) *api.AccessKey {
		return &api.AccessKey{Id: key.ID, User: key.User}
	})}, err
}
