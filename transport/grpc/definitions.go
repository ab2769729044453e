package grpc

import (
	"io"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

func (a *admin) ImportDefinitions(stream api.Admin_ImportDefinitionsServer) error {
	ctx := stream.Context()
	c, err := begin(ctx, a.node)
	if err == nil {
		err = a.node.CheckTag(ctx, c.caller.User, fsm.Administrator) // So that nobody else's file is read.
	}
	if err != nil {
		return err
	}
	file := &upload{stream: stream}
	definitions, err := rabbitmq.ReadDefinitions(file, rabbitmq.DefinitionsLimit(a.node.Memory()))
	if err != nil {
		return err
	}
	report, err := definitions.Import(ctx, a.node, c.session, c.caller, *file.options)
	if err != nil {
		return err
	}
	return stream.SendAndClose(&api.ImportDefinitionsResponse{
		Counts: lists.Map(report.Counts, func(c rabbitmq.Count) *api.DefinitionCount {
			return &api.DefinitionCount{Kind: c.Kind, Total: uint64(c.Total), New: uint64(c.New)}
		}),
		Ignored: lists.Map(report.Ignored, func(i rabbitmq.Ignored) *api.IgnoredDefinitions {
			return &api.IgnoredDefinitions{Reason: i.Reason, Count: uint64(i.Count), Names: i.Names}
		}),
	})
}

// An upload joins the parts of a file.
type upload struct {
	stream  api.Admin_ImportDefinitionsServer
	options *rabbitmq.ImportOptions // Nil before the first part.
	unread  []byte
}

func (u *upload) Read(into []byte) (int, error) {
	for len(u.unread) == 0 {
		part, err := u.stream.Recv()
		if err != nil {
			return 0, err
		}
		if u.unread = part.GetData(); u.options == nil {
			u.options = &rabbitmq.ImportOptions{VHost: part.GetVhost(), DryRun: part.GetDryRun()}
		}
	}
	n := copy(into, u.unread)
	u.unread = u.unread[n:]
	return n, nil
}

func (a *admin) ExportDefinitions(req *api.ExportDefinitionsRequest, stream api.Admin_ExportDefinitionsServer) error {
	c, err := begin(stream.Context(), a.node)
	if err != nil {
		return err
	}
	export := func(w io.Writer) error {
		return rabbitmq.Export(stream.Context(), a.node, c.session, c.caller.User, req.GetVhost(), w)
	}
	return a.download(stream.Context(), export, func(part []byte) error { return stream.Send(&api.ExportDefinitionsResponse{Data: part}) })
}
