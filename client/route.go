package client

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Route is where a message would go. Each list has at most 1,000 items.
type Route struct {
	// Exchanges are in the order reached.
	Exchanges []string `json:"exchanges"`
	Hops      []Hop    `json:"hops"`
	// Queues has streams too, by name.
	Queues []string `json:"queues"`
	// QueueCount is zero if the message is unroutable.
	QueueCount int  `json:"queue_count"`
	Truncated  bool `json:"truncated"`
}

// A Hop is a binding that a message would follow. The default exchange's is implied.
type Hop struct {
	Binding
	// Alternate says that no binding matched, and ToExchange is the alternate exchange.
	Alternate bool `json:"alternate,omitempty"`
}

// Trace says where [Exchange.Publish] would send a message now, and stores nothing.
func (x Exchange) Trace(ctx context.Context, key string, opts ...PublishOption) (Route, error) {
	publish := x.route(key).request(nil)
	for _, opt := range opts {
		opt.apply(publish)
	}
	if err := checkPublish(publish); err != nil {
		return Route{}, err
	}
	response, err := call(ctx, x.conn, readOnly, (*link).TraceRoute, &api.TraceRouteRequest{Exchange: x.name, Key: key, Message: publish.GetMessage()})
	return Route{
		Exchanges: response.GetExchanges(), Queues: append([]string{}, response.GetQueues()...),
		QueueCount: int(response.GetQueueCount()), Truncated: response.GetTruncated(),
		Hops: lists.Map(response.GetHops(), func(h *api.Hop) Hop { return Hop{bindingFromAPI(h.GetBinding()), h.GetAlternate()} }),
	}, err
}
