package grpc

import (
	"cmp"
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/node"
)

func (a *admin) CreateUser(ctx context.Context, req *api.CreateUserRequest) (*api.CreateUserResponse, error) {
	password := new(req.GetPassword())
	if req.GetPasswordHash() != nil && *password == "" {
		password = nil
	}
	hash, err := a.hashOf(ctx, password, req.GetPasswordHash())
	if err == nil {
		_, err = do(ctx, a.node, &fsm.CreateUser{Name: req.GetName(), Hash: hash, Tags: fromTags(req.GetTags())})
	}
	return &api.CreateUserResponse{}, err
}

func (a *admin) UpdateUser(ctx context.Context, req *api.UpdateUserRequest) (*api.UpdateUserResponse, error) {
	hash, err := a.hashOf(ctx, req.Password, req.GetPasswordHash())
	if err == nil {
		_, err = do(ctx, a.node, &fsm.UpdateUser{Name: req.GetName(), Hash: hash, SetTags: req.GetTags() != nil, Tags: fromTags(req.GetTags().GetTags())})
	}
	return &api.UpdateUserResponse{}, err
}

// hashOf returns an empty hash if it is given neither.
func (a *admin) hashOf(ctx context.Context, password *string, given *api.PasswordHash) (fsm.PasswordHash, error) {
	switch {
	case password != nil && given != nil:
		return "", fsm.Refuse(fsm.Invalid, "the request has both a password and a hash; give one")
	case password != nil:
		return a.node.HashPassword(ctx, *password)
	case given == nil:
		return "", nil
	}
	if err := a.node.CheckTag(ctx, callerOf(ctx).User, fsm.Administrator); err != nil { // A hash says what a login costs.
		return "", err
	}
	return node.ImportHash(given.GetAlgorithm(), given.GetHash())
}

func fromTags(tags []string) fsm.UserTags {
	return lists.Map(tags, func(tag string) fsm.UserTag { return fsm.UserTag(tag) })
}

func (a *admin) DeleteUser(ctx context.Context, req *api.DeleteUserRequest) (*api.DeleteUserResponse, error) {
	_, err := do(ctx, a.node, &fsm.DeleteUser{Name: req.GetName()})
	return &api.DeleteUserResponse{}, err
}

func (a *admin) ListUsers(ctx context.Context, _ *api.ListUsersRequest) (*api.ListUsersResponse, error) {
	users, err := query(ctx, a.node, (*fsm.State).ListUsers)
	return &api.ListUsersResponse{Users: lists.Map(users, toUser)}, err
}

func (a *admin) GetUser(ctx context.Context, req *api.GetUserRequest) (*api.GetUserResponse, error) {
	user, err := query(ctx, a.node, func(state *fsm.State, caller fsm.Caller) (fsm.UserInfo, error) {
		if req.GetWithHash() {
			if err := state.CheckTag(caller, fsm.Administrator); err != nil {
				return fsm.UserInfo{}, err
			}
		}
		return state.DescribeUser(caller, cmp.Or(req.GetName(), caller.User))
	})
	response := &api.GetUserResponse{User: toUser(user)}
	if req.GetWithHash() {
		algorithm, hash := node.ExportHash(user.Hash)
		response.PasswordHash = &api.PasswordHash{Algorithm: algorithm, Hash: hash}
	}
	return response, err
}

func toUser(u fsm.UserInfo) *api.User {
	return &api.User{
		Name: u.Name, Tags: lists.Map(u.Tags, func(tag fsm.UserTag) string { return string(tag) }), Limits: toLimits(u.Limits),
		Permissions: lists.Map(u.Permissions, func(p fsm.Permissions) *api.Permissions {
			return &api.Permissions{Vhost: p.VHost, Configure: p.Configure, Write: p.Write, Read: p.Read}
		}),
		TopicPermissions: lists.Map(u.TopicPermissions, func(p fsm.TopicPermissions) *api.TopicPermissions {
			return &api.TopicPermissions{Vhost: p.VHost, Exchange: p.Exchange, Write: p.Write, Read: p.Read}
		}),
	}
}
