package client

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Binding leads from an exchange to another, or to a queue or a stream, either of which Queue names.
type Binding struct {
	Exchange   string `json:"exchange"`
	Queue      string `json:"queue,omitempty"`
	ToExchange string `json:"to_exchange,omitempty"`
	Key        string `json:"key"`
	// Headers is what a headers exchange matches: all of them, or any if "x-match" is "any".
	Headers  Table    `json:"headers,omitempty"`
	Selector Selector `json:"selector,omitzero"`
}

// A BindOption narrows what a binding matches: [MatchAll] or [MatchAny] for a [Headers] exchange, or a [Selector] for any
// but a [ConsistentHash] one.
type BindOption interface {
	applyToBinding(*bindConditions)
}

type bindConditions struct {
	matches   []headerMatch
	selectors []Selector
}

type headerMatch map[string]*api.Value

func (m headerMatch) applyToBinding(c *bindConditions) { c.matches = append(c.matches, m) }
func (s Selector) applyToBinding(c *bindConditions)    { c.selectors = append(c.selectors, s) }

// MatchAll matches messages that have all of these headers, with equal values.
func MatchAll(headers Table) BindOption { return headerMatch(headers.toAPI()) }

// MatchAny matches messages that have any of these headers, with an equal value.
func MatchAny(headers Table) BindOption {
	match := headerMatch(headers.toAPI())
	match["x-match"] = Text("any").toAPI()
	return match
}

// Bind routes an exchange's messages that match key to the queue. Binding again changes nothing.
func (q Queue) Bind(ctx context.Context, exchange, key string, opts ...BindOption) error {
	return q.conn.bind(ctx, &api.Binding{Exchange: exchange, Queue: q.name, Key: key}, opts)
}

// Unbind removes what Bind added with the same arguments. Removing a missing binding succeeds.
func (q Queue) Unbind(ctx context.Context, exchange, key string, opts ...BindOption) error {
	return q.conn.unbind(ctx, &api.Binding{Exchange: exchange, Queue: q.name, Key: key}, opts)
}

// Bind routes the source exchange's messages that match key to this one. Binding again changes nothing.
func (x Exchange) Bind(ctx context.Context, source, key string, opts ...BindOption) error {
	return x.conn.bind(ctx, &api.Binding{Exchange: source, ToExchange: x.name, Key: key}, opts)
}

// Unbind removes what Bind added with the same arguments. Removing a missing binding succeeds.
func (x Exchange) Unbind(ctx context.Context, source, key string, opts ...BindOption) error {
	return x.conn.unbind(ctx, &api.Binding{Exchange: source, ToExchange: x.name, Key: key}, opts)
}

// Bindings lists the virtual host's bindings by exchange.
func (c *Conn) Bindings(ctx context.Context) ([]Binding, error) {
	response, err := call(ctx, c, readOnly, (*link).ListBindings, &api.ListBindingsRequest{})
	return lists.Map(response.GetBindings(), bindingFromAPI), err
}

func bindingFromAPI(b *api.Binding) Binding {
	return Binding{
		Exchange:   b.GetExchange(),
		Queue:      b.GetQueue(),
		ToExchange: b.GetToExchange(),
		Key:        b.GetKey(),
		Headers:    tableFromAPI(b.GetHeaders()),
		Selector:   selectorFromAPI(b.GetSelector()),
	}
}

func (c *Conn) bind(ctx context.Context, b *api.Binding, opts []BindOption) error {
	if err := setMatch(b, opts); err != nil {
		return err
	}
	_, err := call(ctx, c, idempotent, noted(c, (*link).Bind, func(*api.BindResponse) {
		c.temporary.addBinding(b)
	}), &api.BindRequest{Binding: b})
	return err
}

func (c *Conn) unbind(ctx context.Context, b *api.Binding, opts []BindOption) error {
	if err := setMatch(b, opts); err != nil {
		return err
	}
	_, err := call(ctx, c, idempotent, noted(c, (*link).Unbind, func(*api.UnbindResponse) {
		c.temporary.removeBinding(bindingKey(b))
	}), &api.UnbindRequest{Binding: b})
	return err
}

func setMatch(b *api.Binding, opts []BindOption) (err error) {
	var conditions bindConditions
	for _, opt := range opts {
		opt.applyToBinding(&conditions)
	}
	if len(conditions.matches) > 1 {
		return failf(ErrInvalid, "a binding takes one MatchAll or MatchAny; merge them, or bind once for each")
	}
	for _, match := range conditions.matches {
		b.Headers = match
	}
	if b.Selector, err = selectorToAPI(conditions.selectors); err != nil {
		return err
	}
	return checkHeaders(b.GetHeaders())
}
