package grpc

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/node"
)

// streams implements the service of that name.
type streams struct {
	api.UnimplementedStreamsServer
	node *node.Node
}

func (s *streams) DeclareStream(ctx context.Context, req *api.DeclareStreamRequest) (*api.DeclareStreamResponse, error) {
	_, err := do(ctx, s.node, &fsm.DeclareStream{Name: req.GetName(), Partitions: req.GetPartitions(), Settings: fromSettings(req.GetSettings())})
	return &api.DeclareStreamResponse{}, err
}

func (s *streams) GetStream(ctx context.Context, req *api.GetStreamRequest) (*api.GetStreamResponse, error) {
	info, err := query(ctx, s.node, func(state *fsm.State, caller fsm.Caller) (fsm.StreamInfo, error) {
		return state.DescribeStream(caller, req.GetName())
	})
	return &api.GetStreamResponse{Stream: toStream(info)}, err
}

func (s *streams) ListStreams(ctx context.Context, _ *api.ListStreamsRequest) (*api.ListStreamsResponse, error) {
	list, err := query(ctx, s.node, (*fsm.State).ListStreams)
	return &api.ListStreamsResponse{Streams: lists.Map(list, toStream)}, err
}

func toStream(info fsm.StreamInfo) *api.Stream {
	return &api.Stream{
		Name: info.Name, Messages: info.Messages, Bytes: info.Bytes, Groups: info.Groups, Configuration: toConfiguration(info.Configuration),
		Partitions: lists.Map(info.Partitions, func(p fsm.PartitionInfo) *api.Partition { return &api.Partition{First: p.First, Next: p.Next} }),
	}
}

func (s *streams) GetGroup(ctx context.Context, req *api.GetGroupRequest) (*api.GetGroupResponse, error) {
	info, err := query(ctx, s.node, func(state *fsm.State, caller fsm.Caller) (fsm.GroupInfo, error) {
		return state.DescribeGroup(caller, fsm.GroupName{Stream: req.GetStream(), Group: req.GetGroup()})
	})
	return &api.GetGroupResponse{Group: toGroup(info)}, err
}

func (s *streams) ListGroups(ctx context.Context, req *api.ListGroupsRequest) (*api.ListGroupsResponse, error) {
	list, err := query(ctx, s.node, func(state *fsm.State, caller fsm.Caller) ([]fsm.GroupInfo, error) {
		return state.ListGroups(caller, req.GetStream())
	})
	return &api.ListGroupsResponse{Groups: lists.Map(list, toGroup)}, err
}

func toGroup(info fsm.GroupInfo) *api.Group {
	return &api.Group{
		Stream: info.Stream, Name: info.Group, Members: info.Members, Lag: info.Lag, Selector: toSelector(info.Selector),
		Partitions: lists.Map(info.Partitions, func(p fsm.GroupPartition) *api.GroupPartition {
			return &api.GroupPartition{Offset: p.Offset, Lag: p.Lag, Member: uint64(p.Owner)}
		}),
	}
}

func (s *streams) RewindGroup(ctx context.Context, req *api.RewindGroupRequest) (*api.RewindGroupResponse, error) {
	to, err := fromStart(req.GetTo())
	if err == nil {
		name := fsm.GroupName{Stream: req.GetStream(), Group: req.GetGroup()}
		_, err = do(ctx, s.node, &fsm.RewindGroup{GroupName: name, To: to, Partitions: req.GetPartitions()})
	}
	return &api.RewindGroupResponse{}, err
}

func (s *streams) DeleteGroup(ctx context.Context, req *api.DeleteGroupRequest) (*api.DeleteGroupResponse, error) {
	_, err := do(ctx, s.node, &fsm.DeleteGroup{GroupName: fsm.GroupName{Stream: req.GetStream(), Group: req.GetGroup()}})
	return &api.DeleteGroupResponse{}, err
}

func fromStart(start *api.Start) (fsm.Start, error) {
	converted := fsm.Start{Positions: lists.Map(start.GetPositions(), func(p *api.Position) fsm.Position {
		return fsm.Position{Partition: p.GetPartition(), Offset: p.GetOffset()}
	})}
	switch from := start.GetFrom().(type) {
	case *api.Start_Next:
		if from.Next {
			converted.From = fsm.FromNext
		}
	case *api.Start_Offset:
		converted.From, converted.Offset = fsm.FromOffset, from.Offset
	case *api.Start_Time:
		if !from.Time.IsValid() {
			return converted, fsm.Refuse(fsm.Invalid, "the time to start at is out of range; give one in the years 1 to 9999")
		}
		converted.From, converted.Time = fsm.FromTime, fsm.Ceil(from.Time.AsTime())
	}
	return converted, nil
}
