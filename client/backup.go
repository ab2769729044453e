package client

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/ferrymq/ferry/api"
)

// Backup writes a consistent copy of the running cluster, messages included, for `ferry restore`.
// It has all that was confirmed before the call. After an error, what has been written is of no use.
func (a Admin) Backup(ctx context.Context, w io.Writer) error {
	return download(ctx, a.conn, "backup", (*link).Backup, &api.BackupRequest{}, w)
}

// download writes a file that comes in parts.
func download[Request proto.Message, Part any, P interface {
	*Part
	GetData() []byte
}](ctx context.Context, c *Conn, what string, method rpc[Request, grpc.ServerStreamingClient[Part]], request Request, w io.Writer) error {
	var begun bool
	var interrupted error // No other node can carry on from there.
	_, err := call(ctx, c, readOnly, func(l *link, ctx context.Context, request Request, _ ...grpc.CallOption) (struct{}, error) {
		stream, err := method(l, ctx, request)
		for err == nil && interrupted == nil {
			var part P
			if part, err = stream.Recv(); err == nil {
				begun = true
				_, interrupted = w.Write(part.GetData())
			}
		}
		if errors.Is(err, io.EOF) {
			err = nil
		} else if begun && err != nil {
			interrupted, err = failf(ErrUnavailable, "the %s broke off: %v", what, errorFromRPC(err)), nil
		}
		return struct{}{}, err
	}, request)
	if interrupted != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(err, interrupted)
}
