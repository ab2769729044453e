package grpc

import (
	"bytes"
	"slices"

	"github.com/ferrymq/ferry/api"
)

// backupPartBytes is well within what gRPC clients take by default.
const backupPartBytes = 1 << 20

func (a *admin) Backup(_ *api.BackupRequest, stream api.Admin_BackupServer) error {
	return a.node.Backup(stream.Context(), callerOf(stream.Context()), backupWriter{stream})
}

type backupWriter struct{ stream api.Admin_BackupServer }

func (w backupWriter) Write(data []byte) (int, error) {
	for part := range slices.Chunk(data, backupPartBytes) {
		if err := w.stream.Send(&api.BackupResponse{Data: bytes.Clone(part)}); err != nil {
			return 0, err
		}
	}
	return len(data), nil
}
