package grpc

import (
	"context"
	"errors"
	"io"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/node"
)

func (s *streams) ReadStream(req *api.ReadStreamRequest, stream api.Streams_ReadStreamServer) error {
	ctx := stream.Context()
	start, err := fromStart(req.GetStart())
	if err != nil {
		return err
	}
	c, release, err := beginStream(ctx, s.node)
	if err != nil {
		return err
	}
	defer release()
	reader, err := c.session.Read(ctx, c.caller, node.ReadRequest{
		Stream: req.GetStream(), ID: fsm.StreamID(req.GetStreamId()), Partitions: req.GetPartitions(),
		Start: start, Selector: fromSelector(req.GetSelector()),
	})
	if err != nil {
		return err
	}
	defer reader.Close()
	defer c.session.Show(c.caller, &node.Label{Stream: req.GetStream()})()
	out := newOutlet(ctx, s.node)
	defer out.close()
	reader.Pace(out.pace)
	response := &api.ReadStreamResponse{
		StreamId: uint64(reader.StreamID()),
		Positions: lists.Map(reader.Positions(), func(p fsm.Position) *api.Position {
			return &api.Position{Partition: p.Partition, Offset: p.Offset}
		}),
	}
	for {
		if err := out.send(stream, response); err != nil {
			return err
		}
		response = &api.ReadStreamResponse{}
		runs, err := reader.Next(ctx)
		if err != nil {
			return err
		}
		if response.Runs, err = toRuns(runs); err != nil {
			return err
		}
	}
}

func (s *streams) JoinGroup(stream api.Streams_JoinGroupServer) error {
	first, err := stream.Recv()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	join := first.GetJoin()
	if join == nil {
		return fsm.Refuse(fsm.Invalid, "the first request of JoinGroup must be a join")
	}
	start, err := fromStart(join.GetStart())
	if err != nil {
		return err
	}
	c, release, err := beginStream(stream.Context(), s.node)
	if err != nil {
		return err
	}
	defer release()
	member, err := c.session.Join(c.caller, &fsm.JoinGroup{
		GroupName: fsm.GroupName{Stream: join.GetStream(), Group: join.GetGroup()},
		Start:     start, Selector: fromSelector(join.GetSelector()), Handover: join.GetHandoverTimeout().AsDuration(),
	})
	if err != nil {
		return err
	}
	defer c.session.Show(c.caller, &node.Label{Member: member.ID, Stream: join.GetStream(), Group: join.GetGroup(), Acknowledges: true})()

	ctx, end := context.WithCancelCause(stream.Context())
	defer end(nil)
	go func() { end(takeCommits(stream, member)) }()
	err = serveMember(ctx, stream, member, newOutlet(ctx, s.node))
	if closed := member.Close(); errors.Is(err, io.EOF) {
		return closed
	}
	return err
}

// takeCommits returns io.EOF once the member has closed its side.
func takeCommits(stream api.Streams_JoinGroupServer, member *node.GroupMember) error {
	for {
		req, err := stream.Recv()
		if err != nil {
			return err
		}
		if req.GetJoin() != nil {
			return fsm.Refuse(fsm.Invalid, "after the first, a request of JoinGroup may have only commits")
		}
		if err := member.Commit(lists.Map(req.GetCommits(), func(c *api.OffsetCommit) fsm.OffsetCommit {
			return fsm.OffsetCommit{
				Position: fsm.Position{Partition: c.GetPartition(), Offset: c.GetOffset()}, Epoch: c.GetEpoch(), Release: c.GetRelease(),
			}
		})); err != nil {
			return err
		}
	}
}

func serveMember(ctx context.Context, stream api.Streams_JoinGroupServer, member *node.GroupMember, out *outlet) error {
	defer out.close()
	for member.Pace(out.pace); ; {
		assignment, runs, err := member.Next(ctx)
		if err != nil {
			return err
		}
		response := &api.JoinGroupResponse{}
		if assignment != nil {
			response.Assignment = &api.Assignment{Member: uint64(member.ID), Claims: lists.Map(assignment.Claims, func(c fsm.Claim) *api.Claim {
				return &api.Claim{Partition: c.Partition, Epoch: c.Epoch, Offset: c.Offset, Leaving: c.Leaving}
			})}
		}
		if response.Runs, err = toRuns(runs); err != nil {
			return err
		}
		if err := out.send(stream, response); err != nil {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// toRuns empties the runs, so that a reader that then stalls keeps nothing of the log in memory.
func toRuns(runs []node.Run) ([]*api.Run, error) {
	converted := make([]*api.Run, len(runs))
	for i, run := range runs {
		records, err := toRecords(run.Records)
		if err != nil {
			return nil, err
		}
		clear(run.Records)
		converted[i] = &api.Run{Partition: run.Partition, Missed: run.Missed, Records: records, Next: run.Next}
	}
	return converted, nil
}

func toRecords(records []node.Record) ([]*api.Record, error) {
	converted := make([]*api.Record, len(records))
	parts := make([]struct {
		record  api.Record
		message api.Message
	}, len(records))
	var entered *timestamppb.Timestamp
	for i, record := range records {
		m, err := record.Message.Decode()
		if err != nil {
			return nil, err
		}
		if i == 0 || record.Time != records[i-1].Time {
			entered = toTimestamp(record.Time)
		}
		out := &parts[i].record
		out.Offset, out.Time, out.Exchange, out.Key = record.Offset, entered, m.Exchange, m.Key
		out.Message, out.Deaths = toMessage(&m, &parts[i].message), toDeaths(m.Deaths)
		converted[i] = out
	}
	return converted, nil
}
