package client

import (
	"context"
	"math"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Search chooses a page of a list. The zero value is all of the Conn's virtual host.
type Search struct {
	// AllVHosts asks for all that the user may see.
	AllVHosts bool
	// Text is a part of the name, in either case.
	Text string
	// Regex makes Text a regular expression (RE2, not anchored).
	Regex bool
	// Limit is zero for all.
	Offset, Limit int
}

// A Listing is a page of what a [Search] found.
type Listing[T any] struct {
	Items []T `json:"items"`
	// Matched counts those on all pages.
	Matched int `json:"matched"`
	// Total also counts those that do not match the text, or are not stuck.
	Total int `json:"total"`
	// SilentNodes did not answer a [ConnectionSearch] in time, so their items are missing.
	SilentNodes []string `json:"silent_nodes,omitempty"`
}

func (s Search) toAPI() (*api.Search, error) {
	if s.Offset < 0 || s.Limit < 0 {
		return nil, failf(ErrInvalid, "the offset is %d and the limit is %d; give 0 or more for each", s.Offset, s.Limit)
	}
	return &api.Search{
		AllVhosts: s.AllVHosts, Text: s.Text, Regex: s.Regex, Offset: uint32(min(s.Offset, math.MaxInt32)), Limit: uint32(min(s.Limit, math.MaxInt32)),
	}, nil
}

func listingOf[From, To any](items []From, found *api.Found, fromAPI func(From) To) Listing[To] {
	return Listing[To]{lists.Map(items, fromAPI), int(found.GetMatched()), int(found.GetTotal()), found.GetSilentNodes()}
}

// A QueueOrder is a way to sort queues. All but ByName put the most first. Ties go by virtual host and name.
type QueueOrder int

// The orders.
const (
	ByName QueueOrder = iota
	// ByDepth counts the ready, retrying and unacknowledged together.
	ByDepth
	ByAge
	// ByRate counts the published and delivered together.
	ByRate
	// ByStuck puts those that are stuck first, and then goes by depth.
	ByStuck
	ByReady
	ByUnacked
	ByConsumers
)

var queueOrders = enum[QueueOrder]{
	ByName: "name", ByDepth: "depth", ByAge: "age", ByRate: "rate", ByStuck: "stuck", ByReady: "ready", ByUnacked: "unacked", ByConsumers: "consumers",
}

func (o QueueOrder) String() string { return queueOrders.name(o) }

// ParseQueueOrder reads what String wrote, in any case.
func ParseQueueOrder(name string) (QueueOrder, error) { return queueOrders.parse(name, "an order") }

// A QueueKind narrows a list to queues or to streams.
type QueueKind int

// The kinds.
const (
	QueuesAndStreams QueueKind = iota
	OnlyQueues
	OnlyStreams
)

// A QueueSearch finds queues and streams.
type QueueSearch struct {
	Search
	Kind      QueueKind
	OnlyStuck bool
	Order     QueueOrder
	Reverse   bool
}

// SearchQueues lists a page of queues and streams, which the node filters and sorts.
func (c *Conn) SearchQueues(ctx context.Context, s QueueSearch) (Listing[QueueStatus], error) {
	search, err := s.toAPI()
	if err != nil {
		return Listing[QueueStatus]{}, err
	}
	response, err := call(ctx, c, readOnly, (*link).SearchQueues, &api.SearchQueuesRequest{
		Search: search, Only: api.QueueKind(s.Kind), OnlyStuck: s.OnlyStuck, Order: api.QueueOrder(s.Order), Reverse: s.Reverse,
	})
	return listingOf(response.GetQueues(), response.GetFound(), statusFromAPI), err
}

// A FoundExchange is an exchange in a [Listing].
type FoundExchange struct {
	ExchangeInfo
	VHost string `json:"vhost"`
	// Bindings counts those that lead from it.
	Bindings int `json:"bindings"`
}

// SearchExchanges lists a page of exchanges, by virtual host and name.
func (c *Conn) SearchExchanges(ctx context.Context, s Search) (Listing[FoundExchange], error) {
	search, err := s.toAPI()
	if err != nil {
		return Listing[FoundExchange]{}, err
	}
	response, err := call(ctx, c, readOnly, (*link).SearchExchanges, &api.SearchExchangesRequest{Search: search})
	return listingOf(response.GetExchanges(), response.GetFound(), func(x *api.FoundExchange) FoundExchange {
		return FoundExchange{exchangeFromAPI(x.GetExchange()), x.GetVhost(), int(x.GetBindings())}
	}), err
}

// A BindingSearch finds bindings by their source, destination or key. Each name that it gives must match exactly.
type BindingSearch struct {
	Search
	Exchange, Queue, ToExchange string
}

// A FoundBinding is a binding in a [Listing].
type FoundBinding struct {
	Binding
	VHost string `json:"vhost"`
}

// SearchBindings lists a page of bindings, by virtual host, source and destination.
func (c *Conn) SearchBindings(ctx context.Context, s BindingSearch) (Listing[FoundBinding], error) {
	search, err := s.toAPI()
	if err != nil {
		return Listing[FoundBinding]{}, err
	}
	response, err := call(ctx, c, readOnly, (*link).SearchBindings, &api.SearchBindingsRequest{
		Search: search, Exchange: s.Exchange, Queue: s.Queue, ToExchange: s.ToExchange,
	})
	return listingOf(response.GetBindings(), response.GetFound(), func(b *api.FoundBinding) FoundBinding {
		return FoundBinding{bindingFromAPI(b.GetBinding()), b.GetVhost()}
	}), err
}

// A GroupSearch finds groups by their own names or their streams'.
type GroupSearch struct {
	Search
	// ByLag puts the furthest behind first. Otherwise they go by virtual host, stream and name.
	ByLag bool
}

// A FoundGroup is a group in a [Listing].
type FoundGroup struct {
	GroupInfo
	VHost string `json:"vhost"`
}

// SearchGroups lists a page of the groups of every stream.
func (c *Conn) SearchGroups(ctx context.Context, s GroupSearch) (Listing[FoundGroup], error) {
	search, err := s.toAPI()
	if err != nil {
		return Listing[FoundGroup]{}, err
	}
	response, err := call(ctx, c, readOnly, (*link).SearchGroups, &api.SearchGroupsRequest{Search: search, ByLag: s.ByLag})
	return listingOf(response.GetGroups(), response.GetFound(), func(g *api.FoundGroup) FoundGroup {
		return FoundGroup{groupFromAPI(g.GetGroup()), g.GetVhost()}
	}), err
}
