package grpc

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"slices"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
)

// partBytes is well within what gRPC clients take by default.
const partBytes = 1 << 20

func (a *admin) Backup(_ *api.BackupRequest, stream api.Admin_BackupServer) error {
	ctx := stream.Context()
	return a.download(ctx, func(w io.Writer) error { return a.node.Backup(ctx, callerOf(ctx), w) },
		func(part []byte) error { return stream.Send(&api.BackupResponse{Data: part}) })
}

// download sends a file for only as long as its caller stays an administrator.
func (a *admin) download(ctx context.Context, write func(io.Writer) error, send partWriter) error {
	var revoked error
	err := write(partWriter(func(part []byte) error {
		if revoked = a.node.CheckTag(ctx, callerOf(ctx).User, fsm.Administrator); revoked != nil {
			return revoked
		}
		return send(part)
	}))
	return cmp.Or(revoked, err)
}

// A partWriter sends a file in parts, each of which it may keep.
type partWriter func(part []byte) error

func (send partWriter) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, partBytes) {
		if err := send(bytes.Clone(part)); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
