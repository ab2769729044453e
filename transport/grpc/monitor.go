package grpc

import (
	"context"
	"math"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/node"
)

// monitor implements the service of that name.
type monitor struct {
	api.UnimplementedMonitorServer
	node *node.Node
}

func fromSearch(s *api.Search) fsm.Search {
	search := fsm.Search{AllVHosts: s.GetAllVhosts(), Text: s.GetText(), Offset: int(s.GetOffset()), Limit: int(s.GetLimit())}
	if s.GetRegex() {
		search.Text, search.Pattern = "", "(?i)"+search.Text
	}
	return search
}

func toFound[T any](l fsm.Listing[T]) *api.Found {
	return &api.Found{Matched: uint64(l.Matched), Total: uint64(l.Total)}
}

func toTotals(t fsm.Totals) *api.Totals {
	return &api.Totals{Published: t.Published, Delivered: t.Delivered, Redelivered: t.Redelivered, Acknowledged: t.Acknowledged}
}

func toRates(r fsm.Rates) *api.Rates {
	return &api.Rates{Published: r.Published, Delivered: r.Delivered, Redelivered: r.Redelivered, Acknowledged: r.Acknowledged}
}

func toQueueStatus(q fsm.QueueInfo) *api.QueueStatus {
	status := &api.QueueStatus{
		Vhost: q.VHost, Queue: toQueue(q), Stream: q.Stream, Partitions: q.Partitions, Groups: q.Groups,
		Totals: toTotals(q.Totals), Rates: toRates(q.Rates), Oldest: durationpb.New(q.Oldest),
	}
	if q.Stuck.Reason != fsm.NotStuck {
		status.Stuck = &api.Stuck{Reason: q.Stuck.Reason.String(), Words: q.Stuck.Words}
	}
	return status
}

func (m *monitor) GetQueueStatus(ctx context.Context, req *api.GetQueueStatusRequest) (*api.GetQueueStatusResponse, error) {
	q, err := query(ctx, m.node, func(state *fsm.State, caller fsm.Caller) (fsm.QueueInfo, error) {
		return state.DescribeQueueOrStream(caller, req.GetName())
	})
	return &api.GetQueueStatusResponse{Status: toQueueStatus(q)}, err
}

var queueKinds = map[api.QueueKind]fsm.Scope{api.QueueKind_QUEUE_KIND_QUEUE: fsm.Queues, api.QueueKind_QUEUE_KIND_STREAM: fsm.Streams}

func (m *monitor) SearchQueues(ctx context.Context, req *api.SearchQueuesRequest) (*api.SearchQueuesResponse, error) {
	found, err := survey(ctx, m.node, fsm.Survey.Queues, fsm.QueueSearch{
		Search: fromSearch(req.GetSearch()), Only: queueKinds[req.GetOnly()], OnlyStuck: req.GetOnlyStuck(),
		Order: fsm.QueueOrder(min(uint32(req.GetOrder()), math.MaxUint8)), Reverse: req.GetReverse(),
	})
	return &api.SearchQueuesResponse{Queues: lists.Map(found.Items, toQueueStatus), Found: toFound(found)}, err
}

func (m *monitor) SearchExchanges(ctx context.Context, req *api.SearchExchangesRequest) (*api.SearchExchangesResponse, error) {
	found, err := survey(ctx, m.node, fsm.Survey.Exchanges, fromSearch(req.GetSearch()))
	return &api.SearchExchangesResponse{Found: toFound(found), Exchanges: lists.Map(found.Items, func(x fsm.ExchangeInfo) *api.FoundExchange {
		return &api.FoundExchange{Vhost: x.VHost, Exchange: toExchange(x), Bindings: x.Bindings}
	})}, err
}

func (m *monitor) SearchBindings(ctx context.Context, req *api.SearchBindingsRequest) (*api.SearchBindingsResponse, error) {
	found, err := survey(ctx, m.node, fsm.Survey.Bindings, fsm.BindingSearch{
		Search: fromSearch(req.GetSearch()), Exchange: req.GetExchange(), Queue: req.GetQueue(), ToExchange: req.GetToExchange(),
	})
	return &api.SearchBindingsResponse{Found: toFound(found), Bindings: lists.Map(found.Items, func(b fsm.BindingInfo) *api.FoundBinding {
		return &api.FoundBinding{Vhost: b.VHost, Binding: toBinding(b.Binding)}
	})}, err
}

func (m *monitor) SearchGroups(ctx context.Context, req *api.SearchGroupsRequest) (*api.SearchGroupsResponse, error) {
	found, err := survey(ctx, m.node, fsm.Survey.Groups, fsm.GroupSearch{Search: fromSearch(req.GetSearch()), ByLag: req.GetByLag()})
	return &api.SearchGroupsResponse{Found: toFound(found), Groups: lists.Map(found.Items, func(g fsm.GroupInfo) *api.FoundGroup {
		return &api.FoundGroup{Vhost: g.VHost, Group: toGroup(g)}
	})}, err
}

func (m *monitor) GetOverview(ctx context.Context, req *api.GetOverviewRequest) (*api.GetOverviewResponse, error) {
	c, err := begin(ctx, m.node)
	if err != nil {
		return nil, err
	}
	o, err := survey(ctx, m.node, fsm.Survey.Overview, req.GetAllVhosts())
	if err != nil {
		return nil, err
	}
	clients, err := c.session.CountClients(ctx, c.caller, c.vhostUnless(req.GetAllVhosts()))
	return &api.GetOverviewResponse{
		Summary: toSummary(o.Summary), Vhosts: lists.Map(o.VHosts, toSummary), Connections: uint64(clients.Connections), Channels: uint64(clients.Channels),
		History: lists.Map(o.History[max(len(o.History)-int(req.GetHistorySeconds()), 0):], func(s fsm.Sample) *api.Sample {
			return &api.Sample{Time: toTimestamp(s.Time), Rates: toRates(s.Rates), Ready: s.Ready, Unacked: s.Unacked}
		}),
	}, err
}

func toSummary(s fsm.Summary) *api.Summary {
	stuck := map[string]uint64{}
	for reason := fsm.NotStuck + 1; reason < fsm.StuckReasons; reason++ {
		if s.Stuck[reason] > 0 {
			stuck[reason.String()] = s.Stuck[reason]
		}
	}
	return &api.Summary{
		Vhost: s.VHost, Queues: s.Queues, Streams: s.Streams, Exchanges: s.Exchanges, Bindings: s.Bindings, Consumers: s.Consumers,
		Ready: s.Ready, Retrying: s.Retrying, Unacked: s.Unacked, Kept: s.Kept, Delayed: s.Delayed, Undecided: s.Undecided,
		Parked: s.Parked, DeadLetters: s.DeadLetters, StoredBytes: s.Stored, Oldest: durationpb.New(s.Oldest),
		Stuck: stuck, Totals: toTotals(s.Totals), Rates: toRates(s.Rates), Discarded: s.Discarded,
	}
}

func (m *monitor) TraceRoute(ctx context.Context, req *api.TraceRouteRequest) (*api.TraceRouteResponse, error) {
	c, err := begin(ctx, m.node)
	if err != nil {
		return nil, err
	}
	traced := fromMessage(req.GetMessage())
	traced.Exchange, traced.Key = req.GetExchange(), req.GetKey()
	route, err := c.session.Trace(ctx, c.caller, &traced)
	return &api.TraceRouteResponse{
		Exchanges: route.Exchanges, Queues: route.Queues, QueueCount: uint64(route.QueueCount), Truncated: route.Truncated,
		Hops: lists.Map(route.Hops, func(h fsm.Hop) *api.Hop { return &api.Hop{Binding: toBinding(h.Binding), Alternate: h.Alternate} }),
	}, err
}
