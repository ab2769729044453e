package grpc

import (
	"bytes"
	"slices"

	"github.com/ferrymq/ferry/api"
)

// partBytes is well within what gRPC clients take by default.
const partBytes = 1 << 20

func (a *admin) Backup(_ *api.BackupRequest, stream api.Admin_BackupServer) error {
	return a.node.Backup(stream.Context(), callerOf(stream.Context()), partWriter(func(part []byte) error {
		return stream.Send(&api.BackupResponse{Data: part})
	}))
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
