package grpc

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/node"
)

func (a *admin) GetCluster(ctx context.Context, _ *api.GetClusterRequest) (*api.GetClusterResponse, error) {
	if err := a.node.CheckTag(ctx, callerOf(ctx).User, fsm.Monitoring); err != nil {
		return nil, err
	}
	cluster := a.node.Status(ctx)
	if cluster.Alarm != "" {
		cluster.Alarm = a.node.Held(callerOf(ctx)) // With the queues that this caller may know of.
	}
	return &api.GetClusterResponse{
		Leader: cluster.Leader, Version: uint32(cluster.Version), Alarm: asText(cluster.Alarm), AmqpPort: uint32(a.node.AMQPPort()),
		Nodes: lists.Map(cluster.Nodes, func(m node.Member) *api.Node {
			return &api.Node{
				Name: m.Name, Id: string(m.ID), Address: m.ClientAddress, Voter: m.Voter, Alive: m.Alive,
				Leads: m.Leads, Drained: m.Drained, Lag: m.Lag, Report: toReport(m.Report),
			}
		}),
	}, nil
}

func toReport(r *node.Report) *api.NodeReport {
	if r == nil {
		return nil
	}
	return &api.NodeReport{
		State: string(r.State), Applied: r.Applied, SnapshotBytes: r.Snapshot.Bytes, SnapshotTotalBytes: r.Snapshot.TotalBytes,
		Release: r.Release, OldestVersion: uint32(r.OldestVersion), NewestVersion: uint32(r.NewestVersion),
		DataBytes: r.DataBytes, DiskFreeBytes: r.DiskFreeBytes, DiskTotalBytes: r.DiskTotalBytes,
		Repairs: r.Repairs, Warnings: lists.Map(r.Warnings, asText),
	}
}

// operatorOf leaves out the caller's connection, which ends if it is on the node in question.
func operatorOf(ctx context.Context) fsm.Caller { return fsm.Caller{User: callerOf(ctx).User} }

func (a *admin) RemoveNode(ctx context.Context, req *api.RemoveNodeRequest) (*api.RemoveNodeResponse, error) {
	return &api.RemoveNodeResponse{}, a.node.RemoveNode(ctx, operatorOf(ctx), req.GetName())
}

func (a *admin) DrainNode(ctx context.Context, req *api.DrainNodeRequest) (*api.DrainNodeResponse, error) {
	return &api.DrainNodeResponse{}, a.node.DrainNode(ctx, operatorOf(ctx), req.GetName())
}

func (a *admin) UndrainNode(ctx context.Context, req *api.UndrainNodeRequest) (*api.UndrainNodeResponse, error) {
	return &api.UndrainNodeResponse{}, a.node.UndrainNode(ctx, operatorOf(ctx), req.GetName())
}

func (a *admin) FinalizeCluster(ctx context.Context, _ *api.FinalizeClusterRequest) (*api.FinalizeClusterResponse, error) {
	version, err := a.node.Finalize(ctx, operatorOf(ctx))
	return &api.FinalizeClusterResponse{Version: uint32(version)}, err
}
