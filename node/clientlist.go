package node

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node/folder"
)

// This file lists the whole cluster's connections, channels and consumers, by merging a census of each node.

const (
	// MaxListed is how far into a list its pages reach.
	MaxListed = 100_000
	// A node has statusTimeout to answer, and rowTime more for each row that it may have to send.
	rowTime = 50 * time.Microsecond
)

// An Origin is the connection that a row of any list belongs to.
type Origin struct {
	ID          fsm.ConnectionID
	Connection  string // Its name, which is unique in the cluster.
	Node        string
	Protocol    Protocol
	User, VHost string
	ClientName  string
	Peer, Local string // Each is host:port.
}

// ConnectionInfo describes a connection.
type ConnectionInfo struct {
	Origin
	TLS                 bool
	Began               time.Time
	Held                bool // One of its publishes waits for an alarm or a quota.
	Properties          message.EncodedTable
	Tuning              Tuning
	Channels, Consumers int
}

// ChannelInfo describes an AMQP channel.
type ChannelInfo struct {
	Origin
	ChannelState
	Held      bool // Its connection is.
	Consumers int
}

// Name has RabbitMQ's form.
func (c *ChannelInfo) Name() string { return fmt.Sprintf("%s (%d)", c.Connection, c.Number) }

// ConsumerInfo describes a queue's subscriber, or a stream's reader or group member. Its VHost is its queue's.
type ConsumerInfo struct {
	Origin
	fsm.ConsumerState // A member is active while it owns a partition.
	Stream            bool
	Group             string
	Tag               string
	Channel           uint16 // Zero but for AMQP.
	Prefetch          uint32 // Zero for no limit.
	Acknowledges      bool
	Place             int // Among its connection's consumers.
}

// A ClientQuery picks a page of a list. Fields that are empty pick everything.
type ClientQuery struct {
	VHost, User, Node string
	Protocol          Protocol
	Connection        string // A whole name.
	Channel           uint16
	Queue             string // Of consumers.
	// Text is looked for, whatever its case, in the connection's name, its client's name and its user, and in a consumer's queue, group and tag.
	Text  string
	Regex bool // Text is a regular expression.

	Sort          string // Empty for the oldest connection first. The refusal of a wrong one names the others.
	Reverse       bool
	Offset, Limit int // No limit stands for MaxListed.
}

// A Page is part of a list.
type Page[Row any] struct {
	Rows    []Row
	Matched int      // In all pages.
	Total   int      // Those that would match without the query's Text.
	Silent  []string // The nodes that did not answer in time, whose rows are missing.
}

// A ClientCount is how many of each a caller can see.
type ClientCount struct {
	Connections, Channels, Consumers int
	Silent                           []string
}

// ListConnections lists the cluster's connections that the caller may see.
func (s *Session) ListConnections(ctx context.Context, caller fsm.Caller, q ClientQuery) (Page[ConnectionInfo], error) {
	return listClients(ctx, s, caller, q, connectionList)
}

// ListChannels lists the cluster's channels that the caller may see.
func (s *Session) ListChannels(ctx context.Context, caller fsm.Caller, q ClientQuery) (Page[ChannelInfo], error) {
	return listClients(ctx, s, caller, q, channelList)
}

// ListConsumers lists the cluster's consumers that the caller may see.
func (s *Session) ListConsumers(ctx context.Context, caller fsm.Caller, q ClientQuery) (Page[ConsumerInfo], error) {
	return listClients(ctx, s, caller, q, consumerList)
}

// CountClients counts what the three lists would have for a virtual host, or with "", for all.
func (s *Session) CountClients(ctx context.Context, caller fsm.Caller, vhost string) (count ClientCount, err error) {
	answers, silent, err := s.gatherCensus(ctx, caller, CensusRequest{Query: ClientQuery{VHost: vhost}})
	for _, c := range answers {
		count.Connections += c.Connections.Total
		count.Channels += c.Channels.Total
		count.Consumers += c.Consumers.Total
	}
	count.Silent = silent
	return count, err
}

func listClients[Row any](ctx context.Context, s *Session, caller fsm.Caller, q ClientQuery, list rowKind[Row]) (page Page[Row], err error) {
	if q.Limit = cmp.Or(q.Limit, MaxListed-q.Offset); q.Offset < 0 || q.Limit <= 0 || q.Limit > MaxListed-q.Offset {
		return page, fsm.Refuse(fsm.Invalid, "a list reaches only its first %d rows; filter it, or reverse its order", MaxListed)
	}
	if q.Sort != "" && list.sorts[q.Sort] == nil {
		return page, fsm.Refuse(fsm.Invalid, "%s cannot be sorted by %.32q; give one of %s",
			list.name, q.Sort, strings.Join(slices.Sorted(maps.Keys(list.sorts)), ", "))
	}
	if !slices.Contains([]Protocol{"", GRPC, AMQP, RocketMQ}, q.Protocol) {
		return page, fsm.Refuse(fsm.Invalid, "the protocol %.32q is unknown; give %s, %s or %s", q.Protocol, GRPC, AMQP, RocketMQ)
	}
	if _, err := q.matcher(); err != nil {
		return page, err
	}
	var answers []Census
	answers, page.Silent, err = s.gatherCensus(ctx, caller, CensusRequest{Query: q, List: list.name})
	for i := range answers {
		part := list.of(&answers[i])
		page.Rows, page.Matched, page.Total = append(page.Rows, part.Rows...), page.Matched+part.Matched, page.Total+part.Total
	}
	page.Rows = list.best(page.Rows, &q)
	page.Rows = page.Rows[min(q.Offset, len(page.Rows)):]
	return page, err
}

// gatherCensus asks every node that has a session, and so may have clients.
func (s *Session) gatherCensus(ctx context.Context, caller fsm.Caller, request CensusRequest) (answers []Census, silent []string, err error) {
	var sessions []fsm.SessionInfo
	timeout := statusTimeout
	if request.Sight, err = Query(ctx, s, func(state *fsm.State) (fsm.Sight, error) {
		sessions, request.Applied = state.ListSessions(), s.node.machine.applied.Load()
		timeout += rowTime * time.Duration(min(request.Query.Offset+request.Query.Limit, state.CountClients()))
		return state.Sight(caller)
	}); err != nil {
		return nil, nil, err
	}
	var asking sync.WaitGroup
	var mu sync.Mutex
	for _, other := range sessions {
		id := other.ID.Node
		if !other.Open || !admits(request.Query.Node, folder.Name(id)) {
			continue
		}
		asking.Go(func() {
			census, err := s.node.askCensus(id, request, timeout)
			mu.Lock()
			defer mu.Unlock()
			if answers = append(answers, census); err != nil {
				silent = append(silent, folder.Name(id))
			}
		})
	}
	asking.Wait()
	slices.Sort(silent)
	return answers, silent, nil
}

func (n *Node) askCensus(id fsm.NodeID, request CensusRequest, timeout time.Duration) (Census, error) {
	if id == n.id {
		return n.Census(request)
	}
	return n.config.Link.Census(id, request, timeout)
}
