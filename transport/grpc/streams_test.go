package grpc_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ferrymq/ferry/api"
)

func (d door) declareStream() api.StreamsClient {
	streams := api.NewStreamsClient(d.conn)
	_, err := streams.DeclareStream(d.guest, &api.DeclareStreamRequest{Name: "s"})
	d.check(err)
	return streams
}

// endOf reads a call to its end, and returns why it was refused.
func endOf[T any](recv func() (T, error)) api.ErrorCode {
	for {
		if _, err := recv(); err != nil {
			return refusalOf(err).GetCode()
		}
	}
}

func TestMemberGetsLittleBeyondItsCommits(t *testing.T) {
	const size, total = 256 << 10, 40
	d := open(t)
	streams := d.declareStream()
	for range total {
		_, err := d.Publish(d.guest, &api.PublishRequest{Queue: "s", Message: &api.Message{Body: make([]byte, size)}})
		d.check(err)
	}
	member, err := streams.JoinGroup(d.guest)
	d.check(err)
	d.check(member.Send(&api.JoinGroupRequest{Join: &api.Join{Stream: "s", Group: "g"}}))
	var epoch, next uint64
	for next*size < 4<<20 {
		response, err := member.Recv()
		d.check(err)
		for _, claim := range response.GetAssignment().GetClaims() {
			epoch = claim.GetEpoch()
		}
		for _, run := range response.GetRuns() {
			next = run.GetNext()
		}
	}
	// Only a message that was never sent makes this commit wrong.
	d.check(member.Send(&api.JoinGroupRequest{Commits: []*api.OffsetCommit{{Epoch: epoch, Offset: next + 1}}}))
	if code := endOf(member.Recv); code != api.ErrorCode_ERROR_CODE_INVALID {
		t.Fatalf("a commit past the window ended the call with %v", code)
	}
}

func TestBadStreamCallsAreRefused(t *testing.T) {
	d := open(t)
	streams := d.declareStream()
	join := &api.JoinGroupRequest{Join: &api.Join{Stream: "s", Group: "g"}}
	for _, requests := range [][]*api.JoinGroupRequest{{{}}, {join, join}} {
		member, err := streams.JoinGroup(d.guest)
		d.check(err)
		for _, request := range requests {
			d.check(member.Send(request))
		}
		if code := endOf(member.Recv); code != api.ErrorCode_ERROR_CODE_INVALID {
			t.Errorf("%v ended with %v", requests, code)
		}
	}

	earlier, err := streams.ReadStream(d.guest, &api.ReadStreamRequest{Stream: "s"})
	d.check(err)
	first, err := earlier.Recv()
	d.check(err)
	_, err = d.DeleteQueue(d.guest, &api.DeleteQueueRequest{Name: "s", Stream: true})
	d.check(err)
	d.declareStream()
	for want, request := range map[api.ErrorCode]*api.ReadStreamRequest{
		api.ErrorCode_ERROR_CODE_NOT_FOUND: {Stream: "s", StreamId: first.GetStreamId()},
		api.ErrorCode_ERROR_CODE_TOO_LARGE: {Stream: "s", Partitions: slices.Repeat([]uint32{0}, 2000)},
		api.ErrorCode_ERROR_CODE_INVALID:   {Stream: "s", Start: &api.Start{From: &api.Start_Time{Time: &timestamppb.Timestamp{Seconds: 1 << 60}}}},
	} {
		reader, err := streams.ReadStream(d.guest, request)
		d.check(err)
		if code := endOf(reader.Recv); code != want {
			t.Errorf("a read ended with %v; want %v", code, want)
		}
	}
}
