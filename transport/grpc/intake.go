package grpc

import (
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net/url"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/room"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

const (
	// smallRequest is what gRPC buffers for any call, read or not. So reading one costs little, and shows whether it only settles.
	smallRequest = 64 << 10
	// callBytes is what a call takes besides its request: a goroutine, its metadata, and gRPC's state.
	callBytes = 16 << 10
	// readPart is how much of a large request shows that its client is alive. gRPC widens the window to fit it.
	readPart = 1 << 20
)

// rawStream is gRPC's transport stream. RecvMsg would take a whole request before telling its size.
type rawStream interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
}

// An intake reads a call's requests that carry messages, each when the node has memory for it.
type intake struct {
	call
	unary   bool
	trace   message.Trace // The call's own.
	place   *room.Lease   // A unary call's, among those of the node.
	arrival *node.Arrival
	size    int // Of the last request.
}

func traceOf(ctx context.Context) message.Trace {
	return message.TraceOf(func(name string) []string { return metadata.ValueFromIncomingContext(ctx, name) })
}

type intakeKey struct{}

func intakeOf(ctx context.Context) *intake { return ctx.Value(intakeKey{}).(*intake) }

// context has the reason for a hold sent as the call's header, unless that has gone already.
func (in *intake) context(ctx context.Context) context.Context {
	return node.WithHoldNotice(context.WithValue(ctx, intakeKey{}, in), func(reason string) error {
		if in.unary && in.node.Memory().Calls.IsHalfFull() { // The rest is for virtual hosts that are not held.
			return node.ErrHeld(reason)
		}
		_ = grpc.SendHeader(ctx, metadata.Pairs(api.HeldKey, strings.ReplaceAll(url.PathEscape(reason), "%20", " ")))
		return nil
	})
}

var errTooManyCalls = node.ErrHeld("this node has as many publishing calls under way as it has memory for; try again, make fewer at once, or use PublishStream")

func (in *intake) receive(ctx context.Context, request any) (err error) {
	raw := grpc.ServerTransportStreamFromContext(ctx).(rawStream)
	if in.size, err = readSize(raw); err != nil {
		return in.readFailure(ctx, err)
	}
	if in.unary {
		if in.place = in.node.Memory().Calls.Try(callBytes + min(in.size, streamWindowOf(in.node))); in.place == nil {
			return errTooManyCalls
		}
	}
	if in.size > smallRequest {
		if in.arrival, err = in.session.Expect(ctx, in.caller, in.size, evictor(ctx, in.node)); err != nil {
			return err
		}
	}
	whole := buffers.Get(in.size)
	defer buffers.Put(whole)
	if err := in.readBody(raw, *whole); err != nil {
		return in.readFailure(ctx, err)
	}
	if err := unmarshal(*whole, request); err != nil {
		return status.Errorf(codes.Internal, "grpc: failed to unmarshal the received message: %v", err)
	}
	return nil
}

func readSize(raw rawStream) (int, error) {
	var header [5]byte
	if err := raw.ReadMessageHeader(header[:]); err != nil {
		return 0, err
	}
	switch size := binary.BigEndian.Uint32(header[1:]); {
	case header[0] != 0:
		return 0, status.Error(codes.Unimplemented, "the request is compressed; send it plain")
	case size > api.MaxRequestBytes:
		return 0, status.Errorf(codes.ResourceExhausted, "the request has %d bytes, and the limit is %d; send less at once", size, api.MaxRequestBytes)
	default:
		return int(size), nil
	}
}

func (in *intake) readBody(raw rawStream, rest []byte) error {
	for len(rest) > 0 {
		part, err := raw.Read(min(len(rest), readPart))
		if errors.Is(err, io.EOF) {
			return io.ErrUnexpectedEOF
		} else if err != nil {
			return err
		}
		rest = rest[part.CopyTo(rest):]
		if part.Free(); in.arrival != nil {
			in.arrival.AwaitClient()
		}
	}
	if in.arrival != nil {
		in.arrival.AwaitNode()
	}
	return nil
}

func (in *intake) readFailure(ctx context.Context, err error) error {
	switch _, isStatus := status.FromError(err); {
	case isStatus, errors.Is(err, io.EOF) && !in.unary:
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return status.Errorf(codes.Internal, "the request was cut short: %v", err)
}

func (in *intake) submit(ctx context.Context, cmd fsm.Command) (*node.Pending, error) {
	arrival := in.arrival
	in.arrival = nil
	return in.session.SubmitArrival(ctx, in.caller, cmd, arrival)
}

func (in *intake) close() {
	in.arrival.Close()
	in.place.Release()
}
