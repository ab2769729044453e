package grpc

import (
	"context"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/node"
)

// clients implements the service of that name.
type clients struct {
	api.UnimplementedClientsServer
	node *node.Node
}

func listClients[Row, Out any](ctx context.Context, n *node.Node, q *api.ClientQuery,
	list func(*node.Session, context.Context, fsm.Caller, node.ClientQuery) (node.Page[Row], error), convert func(Row) Out,
) ([]Out, *api.ClientListing, error) {
	c, err := begin(ctx, n)
	if err != nil {
		return nil, nil, err
	}
	page, err := list(c.session, ctx, c.caller, node.ClientQuery{
		VHost: q.GetVhost(), User: q.GetUser(), Node: q.GetNode(), Protocol: node.Protocol(q.GetProtocol()),
		Connection: q.GetConnection(), Queue: q.GetQueue(), Text: q.GetText(), Regex: q.GetRegex(),
		Sort: q.GetSort(), Reverse: q.GetReverse(), Offset: int(q.GetOffset()), Limit: int(q.GetLimit()),
	})
	return lists.Map(page.Rows, convert), &api.ClientListing{Matched: uint32(page.Matched), Total: uint32(page.Total), SilentNodes: page.Silent}, err
}

func toOrigin(o node.Origin) *api.ClientOrigin {
	return &api.ClientOrigin{Connection: o.Connection, ClientName: o.ClientName, Node: o.Node, Protocol: string(o.Protocol), User: o.User, Vhost: o.VHost}
}

func (s *clients) ListConnections(ctx context.Context, req *api.ListConnectionsRequest) (*api.ListConnectionsResponse, error) {
	rows, listing, err := listClients(ctx, s.node, req.GetQuery(), (*node.Session).ListConnections, func(c node.ConnectionInfo) *api.ConnectionInfo {
		return &api.ConnectionInfo{
			Origin: toOrigin(c.Origin), Peer: c.Peer, Local: c.Local, Tls: c.TLS, Began: timestamppb.New(c.Began), Held: c.Held,
			Properties: toTable(c.Properties.Decode()), Channels: uint32(c.Channels), Consumers: uint32(c.Consumers),
		}
	})
	return &api.ListConnectionsResponse{Connections: rows, Listing: listing}, err
}

func (s *clients) ListChannels(ctx context.Context, req *api.ListChannelsRequest) (*api.ListChannelsResponse, error) {
	rows, listing, err := listClients(ctx, s.node, req.GetQuery(), (*node.Session).ListChannels, func(c node.ChannelInfo) *api.ChannelInfo {
		return &api.ChannelInfo{
			Origin: toOrigin(c.Origin), Number: uint32(c.Number), Prefetch: uint32(c.Prefetch), GlobalPrefetch: uint32(c.GlobalPrefetch),
			Unacked: uint32(c.Unacked), Unconfirmed: uint32(c.Unconfirmed), Confirms: c.Confirms, Transactional: c.Transactional,
			Consumers: uint32(c.Consumers),
		}
	})
	return &api.ListChannelsResponse{Channels: rows, Listing: listing}, err
}

func (s *clients) ListConsumers(ctx context.Context, req *api.ListConsumersRequest) (*api.ListConsumersResponse, error) {
	rows, listing, err := listClients(ctx, s.node, req.GetQuery(), (*node.Session).ListConsumers, func(c node.ConsumerInfo) *api.ConsumerInfo {
		return &api.ConsumerInfo{
			Origin: toOrigin(c.Origin), Queue: c.Queue, Stream: c.Stream, Group: c.Group, Tag: c.Tag, Channel: uint32(c.Channel),
			Prefetch: c.Prefetch, Unacked: uint32(c.Unacked), Active: c.Active, Exclusive: c.Exclusive, Acknowledges: c.Acknowledges,
		}
	})
	return &api.ListConsumersResponse{Consumers: rows, Listing: listing}, err
}

func (s *clients) CloseConnections(ctx context.Context, req *api.CloseConnectionsRequest) (*api.CloseConnectionsResponse, error) {
	result, err := do(ctx, s.node, &fsm.CloseConnections{Name: req.GetConnection(), User: req.GetUser(), Reason: req.GetReason()})
	return &api.CloseConnectionsResponse{Closed: uint32(result.Count)}, err
}
