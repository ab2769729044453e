package grpc

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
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
	return &api.ListVHostsResponse{Vhosts: mapped(vhosts, func(v fsm.VHostInfo) *api.VHost {
		return &api.VHost{
			Name: v.Name, Queues: v.Queues, Delayed: v.Delayed, Undecided: v.Undecided,
			Parked: v.Parked, DeadLetters: v.DeadLetters, Discarded: v.Discarded, StoredBytes: v.Stored, QuotaBytes: v.Quota,
		}
	})}, err
}

func (a *admin) CreateUser(ctx context.Context, req *api.CreateUserRequest) (*api.CreateUserResponse, error) {
	hash, err := a.node.HashPassword(ctx, req.GetPassword())
	if err == nil {
		_, err = do(ctx, a.node, &fsm.CreateUser{Name: req.GetName(), Hash: hash, Tags: adminTags(req.GetAdministrator())})
	}
	return &api.CreateUserResponse{}, err
}

func (a *admin) UpdateUser(ctx context.Context, req *api.UpdateUserRequest) (_ *api.UpdateUserResponse, err error) {
	cmd := &fsm.UpdateUser{Name: req.GetName(), SetTags: req.Administrator != nil, Tags: adminTags(req.GetAdministrator())}
	if req.Password != nil {
		cmd.Hash, err = a.node.HashPassword(ctx, req.GetPassword())
	}
	if err == nil {
		_, err = do(ctx, a.node, cmd)
	}
	return &api.UpdateUserResponse{}, err
}

func (a *admin) DeleteUser(ctx context.Context, req *api.DeleteUserRequest) (*api.DeleteUserResponse, error) {
	_, err := do(ctx, a.node, &fsm.DeleteUser{Name: req.GetName()})
	return &api.DeleteUserResponse{}, err
}

func (a *admin) ListUsers(ctx context.Context, _ *api.ListUsersRequest) (*api.ListUsersResponse, error) {
	users, err := query(ctx, a.node, (*fsm.State).ListUsers)
	return &api.ListUsersResponse{Users: mapped(users, func(u fsm.UserInfo) *api.User {
		return &api.User{Name: u.Name, Administrator: u.Tags.Grants(fsm.Administrator), Permissions: mapped(u.Permissions, func(p fsm.Permissions) *api.Permissions {
			return &api.Permissions{Vhost: p.VHost, Configure: p.Configure, Write: p.Write, Read: p.Read}
		})}
	})}, err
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

func adminTags(administrator bool) fsm.UserTags {
	if administrator {
		return fsm.UserTags{fsm.Administrator}
	}
	return nil
}
