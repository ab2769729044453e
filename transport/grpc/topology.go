package grpc

import (
	"context"
	"crypto/rand"
	"math"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/routing"
)

var exchangeTypes = map[routing.Type]api.ExchangeType{
	routing.Direct:  api.ExchangeType_EXCHANGE_TYPE_DIRECT,
	routing.Fanout:  api.ExchangeType_EXCHANGE_TYPE_FANOUT,
	routing.Topic:   api.ExchangeType_EXCHANGE_TYPE_TOPIC,
	routing.Headers: api.ExchangeType_EXCHANGE_TYPE_HEADERS,

	routing.ConsistentHash: api.ExchangeType_EXCHANGE_TYPE_CONSISTENT_HASH,
}

// fromExchangeType gives an invalid type for one that it does not know.
func fromExchangeType(given api.ExchangeType) routing.Type {
	for t, named := range exchangeTypes {
		if named == given {
			return t
		}
	}
	if given == api.ExchangeType_EXCHANGE_TYPE_UNSPECIFIED {
		return routing.Direct
	}
	return math.MaxUint8
}

func (b *broker) DeclareExchange(ctx context.Context, req *api.DeclareExchangeRequest) (*api.DeclareExchangeResponse, error) {
	_, err := do(ctx, b.node, &fsm.DeclareExchange{Name: req.GetName(), Settings: fromSettings(req.GetSettings()), ExchangeKind: fsm.ExchangeKind{
		Type: fromExchangeType(req.GetType()), AutoDelete: req.GetAutoDelete(), Internal: req.GetInternal(), Native: true,
		HashOn: routing.HashInput{Header: req.GetHashHeader(), Property: routing.Property(min(uint32(req.GetHashProperty()), math.MaxUint8))},
	}})
	return &api.DeclareExchangeResponse{}, err
}

func (b *broker) DeleteExchange(ctx context.Context, req *api.DeleteExchangeRequest) (*api.DeleteExchangeResponse, error) {
	_, err := do(ctx, b.node, &fsm.DeleteExchange{Name: req.GetName(), IfUnused: req.GetIfUnused()})
	return &api.DeleteExchangeResponse{}, err
}

func (b *broker) ListExchanges(ctx context.Context, _ *api.ListExchangesRequest) (*api.ListExchangesResponse, error) {
	exchanges, err := survey(ctx, b.node, fsm.Survey.Exchanges, fsm.Search{})
	return &api.ListExchangesResponse{Exchanges: lists.Map(exchanges.Items, toExchange)}, err
}

func toExchange(x fsm.ExchangeInfo) *api.Exchange {
	return &api.Exchange{
		Name: x.Name, Type: exchangeTypes[x.Type], AutoDelete: x.AutoDelete, Internal: x.Internal, Configuration: toConfiguration(x.Configuration),
		HashHeader: x.HashOn.Header, HashProperty: api.HashProperty(x.HashOn.Property), Transient: x.Transient, Delaying: x.Delaying,
	}
}

func toQueue(q fsm.QueueInfo) *api.Queue {
	return &api.Queue{
		Name: q.Name, Exclusive: q.Exclusive, AutoDelete: q.AutoDelete, Paused: q.Paused, Configuration: toConfiguration(q.Configuration),
		Ready: q.Ready, Retrying: q.Retrying, Unacked: q.Unacked, Parked: q.Parked, DeadLetters: q.DeadLetters, Bytes: q.Bytes, Consumers: q.Consumers,
		Dialect: toDialect(q.Dialect),
	}
}

func toDialect(d fsm.Dialect) *api.Dialect {
	if d.Flavor == fsm.Native {
		return nil
	}
	return &api.Dialect{Type: d.Flavor.String(), Transient: d.Transient, AtLeastOnce: d.AtLeastOnce}
}

func (b *broker) DeclareQueue(ctx context.Context, req *api.DeclareQueueRequest) (*api.DeclareQueueResponse, error) {
	cmd := &fsm.DeclareQueue{
		Name: req.GetName(), Lifetime: fsm.Lifetime{Exclusive: req.GetExclusive(), AutoDelete: req.GetAutoDelete()},
		Settings: fromSettings(req.GetSettings()),
	}
	if cmd.Name == "" {
		cmd.Name = fsm.GeneratedPrefix + rand.Text()
	}
	result, err := do(ctx, b.node, cmd)
	if err != nil {
		return nil, err
	}
	return &api.DeclareQueueResponse{Queue: toQueue(*result.Queue)}, nil
}

func (b *broker) GetQueue(ctx context.Context, req *api.GetQueueRequest) (*api.GetQueueResponse, error) {
	q, err := query(ctx, b.node, func(state *fsm.State, caller fsm.Caller) (fsm.QueueInfo, error) {
		return state.DescribeQueue(caller, req.GetName())
	})
	return &api.GetQueueResponse{Queue: toQueue(q)}, err
}

func (b *broker) ListQueues(ctx context.Context, _ *api.ListQueuesRequest) (*api.ListQueuesResponse, error) {
	queues, err := survey(ctx, b.node, fsm.Survey.Queues, fsm.QueueSearch{Only: fsm.Queues})
	return &api.ListQueuesResponse{Queues: lists.Map(queues.Items, toQueue)}, err
}

func (b *broker) PauseQueue(ctx context.Context, req *api.PauseQueueRequest) (*api.PauseQueueResponse, error) {
	_, err := do(ctx, b.node, &fsm.PauseQueue{Name: req.GetName(), Paused: req.GetPaused()})
	return &api.PauseQueueResponse{}, err
}

func (b *broker) PurgeQueue(ctx context.Context, req *api.PurgeQueueRequest) (*api.PurgeQueueResponse, error) {
	result, err := do(ctx, b.node, &fsm.PurgeQueue{Name: req.GetName()})
	return &api.PurgeQueueResponse{Discarded: result.Count}, err
}

func (b *broker) DeleteQueue(ctx context.Context, req *api.DeleteQueueRequest) (*api.DeleteQueueResponse, error) {
	result, err := do(ctx, b.node, &fsm.DeleteQueue{
		Name: req.GetName(), IfUnused: req.GetIfUnused(), IfEmpty: req.GetIfEmpty(), Only: queueOrStream[req.GetStream()],
	})
	return &api.DeleteQueueResponse{Discarded: result.Count}, err
}

func fromBinding(b *api.Binding) fsm.Binding {
	return fsm.Binding{
		Exchange: b.GetExchange(), Queue: b.GetQueue(), ToExchange: b.GetToExchange(),
		Key: b.GetKey(), Headers: fromTable(b.GetHeaders()), Selector: fromSelector(b.GetSelector()),
	}
}

func (b *broker) Bind(ctx context.Context, req *api.BindRequest) (*api.BindResponse, error) {
	_, err := do(ctx, b.node, &fsm.Bind{Binding: fromBinding(req.GetBinding())})
	return &api.BindResponse{}, err
}

func (b *broker) Unbind(ctx context.Context, req *api.UnbindRequest) (*api.UnbindResponse, error) {
	_, err := do(ctx, b.node, &fsm.Unbind{Binding: fromBinding(req.GetBinding())})
	return &api.UnbindResponse{}, err
}

func (b *broker) ListBindings(ctx context.Context, _ *api.ListBindingsRequest) (*api.ListBindingsResponse, error) {
	bindings, err := survey(ctx, b.node, fsm.Survey.Bindings, fsm.BindingSearch{})
	return &api.ListBindingsResponse{Bindings: lists.Map(bindings.Items, func(b fsm.BindingInfo) *api.Binding { return toBinding(b.Binding) })}, err
}

func toBinding(b fsm.Binding) *api.Binding {
	return &api.Binding{
		Exchange: b.Exchange, Queue: b.Queue, ToExchange: b.ToExchange, Key: b.Key, Headers: toTable(b.Headers), Selector: toSelector(b.Selector),
	}
}
