package client

import (
	"context"
	"io"
	"slices"

	"google.golang.org/grpc"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// ImportOptions say how to import definitions.
type ImportOptions struct {
	// VHost, if set, takes a file of one virtual host, whatever that was called, and is created if need be. Users and permissions
	// are then ignored. Otherwise what names no virtual host goes into the one that it was exported from, or else the Conn's.
	VHost string
	// DryRun gives the same report or error, and changes nothing.
	DryRun bool
}

// An ImportReport says what an import did, or would do.
type ImportReport struct {
	Counts  []DefinitionCount    `json:"counts"`
	Ignored []IgnoredDefinitions `json:"ignored"`
}

// A DefinitionCount says how many of one kind of thing, such as "queues", the file has.
type DefinitionCount struct {
	Kind  string `json:"kind"`
	Total int    `json:"total"`
	// New counts those that the cluster did not have.
	New int `json:"new"`
}

// IgnoredDefinitions are all that was not taken as written for one reason.
type IgnoredDefinitions struct {
	Reason string `json:"reason"`
	Count  int    `json:"count"`
	// Names has the first 1,000.
	Names []string `json:"names"`
}

const definitionsPartBytes = 1 << 20

// ImportDefinitions takes a file that RabbitMQ or [Admin.ExportDefinitions] has exported, and applies all of it or none.
// It deletes nothing, and may be repeated. A queue or exchange that exists with other settings is [ErrConflict].
func (a Admin) ImportDefinitions(ctx context.Context, file []byte, options ImportOptions) (ImportReport, error) {
	response, err := call(ctx, a.conn, idempotent,
		func(l *link, ctx context.Context, first *api.ImportDefinitionsRequest, _ ...grpc.CallOption) (*api.ImportDefinitionsResponse, error) {
			stream, err := l.ImportDefinitions(ctx)
			if err != nil {
				return nil, err
			}
			_ = stream.Send(first) // If a send fails, the answer says why.
			for part := range slices.Chunk(file, definitionsPartBytes) {
				if err := stream.Send(&api.ImportDefinitionsRequest{Data: part}); err != nil {
					break
				}
			}
			return stream.CloseAndRecv()
		}, &api.ImportDefinitionsRequest{Vhost: options.VHost, DryRun: options.DryRun})
	return ImportReport{
		Counts: lists.Map(response.GetCounts(), func(c *api.DefinitionCount) DefinitionCount {
			return DefinitionCount{c.GetKind(), int(c.GetTotal()), int(c.GetNew())}
		}),
		Ignored: lists.Map(response.GetIgnored(), func(i *api.IgnoredDefinitions) IgnoredDefinitions {
			return IgnoredDefinitions{i.GetReason(), int(i.GetCount()), i.GetNames()}
		}),
	}, err
}

// ExportDefinitions writes the cluster's definitions in RabbitMQ's format, password hashes included, or those of one virtual
// host if that is named. After an error, what has been written is of no use.
func (a Admin) ExportDefinitions(ctx context.Context, w io.Writer, vhost string) error {
	return download(ctx, a.conn, "export", (*link).ExportDefinitions, &api.ExportDefinitionsRequest{Vhost: vhost}, w)
}
