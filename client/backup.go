package client

import (
	"context"
	"errors"
	"io"

	"google.golang.org/grpc"

	"github.com/ferrymq/ferry/api"
)

// Backup writes a consistent copy of the running cluster, messages included, for `ferry restore`.
// It has all that was confirmed before the call. After an error, what has been written is of no use.
func (a Admin) Backup(ctx context.Context, w io.Writer) error {
	var begun bool
	var interrupted error // No other node can carry on from there.
	_, err := call(ctx, a.conn, readOnly, func(l *link, ctx context.Context, request *api.BackupRequest, _ ...grpc.CallOption) (struct{}, error) {
		stream, err := l.Backup(ctx, request)
		for err == nil && interrupted == nil {
			var part *api.BackupResponse
			if part, err = stream.Recv(); err == nil {
				begun = true
				_, interrupted = w.Write(part.GetData())
			}
		}
		if errors.Is(err, io.EOF) {
			err = nil
		} else if begun && err != nil {
			interrupted, err = failf(ErrUnavailable, "the backup broke off: %v", errorFromRPC(err)), nil
		}
		return struct{}{}, err
	}, &api.BackupRequest{})
	if interrupted != nil && ctx.Err() != nil {
		return ctx.Err()
	}
	return errors.Join(err, interrupted)
}
