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

// A clientSearch is the request for any of the three lists.
type clientSearch interface {
	GetSearch() *api.Search
	GetFilter() *api.ClientFilter
	GetOrder() string
	GetReverse() bool
}

func searchClients[Row, Out any](ctx context.Context, n *node.Node, req clientSearch,
	list func(*node.Session, context.Context, fsm.Caller, node.ClientQuery) (node.Page[Row], error), convert func(Row) Out,
) ([]Out, *api.Found, error) {
	c, err := begin(ctx, n)
	if err != nil {
		return nil, nil, err
	}
	search, only := req.GetSearch(), req.GetFilter()
	page, err := list(c.session, ctx, c.caller, node.ClientQuery{
		VHost: c.vhostUnless(search.GetAllVhosts()), Text: search.GetText(), Regex: search.GetRegex(),
		User: only.GetUser(), Node: only.GetNode(), Protocol: node.Protocol(only.GetProtocol()), Connection: only.GetConnection(), Queue: only.GetQueue(),
		Sort: req.GetOrder(), Reverse: req.GetReverse(), Offset: int(search.GetOffset()), Limit: int(search.GetLimit()),
	})
	return lists.Map(page.Rows, convert), &api.Found{Matched: uint64(page.Matched), Total: uint64(page.Total), SilentNodes: page.Silent}, err
}

// vhostUnless is the caller's virtual host, or the "" by which lists of clients mean all.
func (c call) vhostUnless(all bool) string {
	if all {
		return ""
	}
	return c.caller.VHost
}

func toOrigin(o node.Origin) *api.ClientOrigin {
	return &api.ClientOrigin{Connection: o.Connection, ClientName: o.ClientName, Node: o.Node, Protocol: string(o.Protocol), User: o.User, Vhost: o.VHost}
}

func (s *clients) SearchConnections(ctx context.Context, req *api.SearchConnectionsRequest) (*api.SearchConnectionsResponse, error) {
	rows, found, err := searchClients(ctx, s.node, req, (*node.Session).ListConnections, func(c node.ConnectionInfo) *api.ConnectionInfo {
		return &api.ConnectionInfo{
			Origin: toOrigin(c.Origin), Peer: c.Peer, Local: c.Local, Tls: c.TLS, Began: timestamppb.New(c.Began), Held: c.Held,
			Properties: toTable(c.Properties.Decode()), Channels: uint32(c.Channels), Consumers: uint32(c.Consumers),
		}
	})
	return &api.SearchConnectionsResponse{Connections: rows, Found: found}, err
}

func (s *clients) SearchChannels(ctx context.Context, req *api.SearchChannelsRequest) (*api.SearchChannelsResponse, error) {
	rows, found, err := searchClients(ctx, s.node, req, (*node.Session).ListChannels, func(c node.ChannelInfo) *api.ChannelInfo {
		return &api.ChannelInfo{
			Origin: toOrigin(c.Origin), Number: uint32(c.Number), Prefetch: uint32(c.Prefetch), GlobalPrefetch: uint32(c.GlobalPrefetch),
			Unacked: uint32(c.Unacked), Unconfirmed: uint32(c.Unconfirmed), Confirms: c.Confirms, Transactional: c.Transactional,
			Consumers: uint32(c.Consumers),
		}
	})
	return &api.SearchChannelsResponse{Channels: rows, Found: found}, err
}

func (s *clients) SearchConsumers(ctx context.Context, req *api.SearchConsumersRequest) (*api.SearchConsumersResponse, error) {
	rows, found, err := searchClients(ctx, s.node, req, (*node.Session).ListConsumers, func(c node.ConsumerInfo) *api.ConsumerInfo {
		return &api.ConsumerInfo{
			Origin: toOrigin(c.Origin), Queue: c.Queue, Stream: c.Stream, Group: c.Group, Tag: c.Tag, Channel: uint32(c.Channel),
			Prefetch: c.Prefetch, Unacked: uint32(c.Unacked), Active: c.Active, Exclusive: c.Exclusive, Acknowledges: c.Acknowledges,
		}
	})
	return &api.SearchConsumersResponse{Consumers: rows, Found: found}, err
}

func (s *clients) CloseConnections(ctx context.Context, req *api.CloseConnectionsRequest) (*api.CloseConnectionsResponse, error) {
	result, err := do(ctx, s.node, &fsm.CloseConnections{Name: req.GetConnection(), User: req.GetUser(), Reason: req.GetReason()})
	return &api.CloseConnectionsResponse{Closed: uint32(result.Count)}, err
}
