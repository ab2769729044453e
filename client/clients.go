package client

import (
	"context"
	"math"
	"time"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A ListQuery picks a page of the cluster's connections, channels or consumers. Fields that are empty pick everything.
//
// Administrators and users tagged monitoring see all. Others see their own connections and channels, and the consumers
// of the virtual hosts on which they have permissions.
type ListQuery struct {
	VHost, User, Node string
	Protocol          string // "grpc", "amqp" or "rocketmq".
	Connection        string // A whole name.
	Queue             string // The queue or stream of consumers.
	// Text is looked for, whatever its case, in the connection's name, its client's name and its user, and in a consumer's queue, group and tag.
	Text  string
	Regex bool // Text is a regular expression.

	// Sort is empty for the oldest connection first, or "connection", "client", "node", "protocol", "user" or "vhost".
	// Each list names its further ones.
	Sort    string
	Reverse bool
	// Pages reach the first 100,000 rows, and no limit stands for all of those.
	Offset, Limit int
}

func (q ListQuery) toAPI() *api.ClientQuery {
	bounded := func(n int) uint32 { return uint32(min(uint(n), math.MaxInt32)) } // A negative one is refused as too large.
	return &api.ClientQuery{
		Vhost: q.VHost, User: q.User, Node: q.Node, Protocol: q.Protocol, Connection: q.Connection, Queue: q.Queue,
		Text: q.Text, Regex: q.Regex, Sort: q.Sort, Reverse: q.Reverse, Offset: bounded(q.Offset), Limit: bounded(q.Limit),
	}
}

// A Page is what a [ListQuery] picks.
type Page[Row any] struct {
	Rows        []Row
	Matched     int      // In all pages.
	Total       int      // Those that would match without the query's Text.
	SilentNodes []string // Those that did not answer in time, whose rows are missing.
}

func clientPage[From, Row any](rows []From, listing *api.ClientListing, one func(From) Row) Page[Row] {
	return Page[Row]{lists.Map(rows, one), int(listing.GetMatched()), int(listing.GetTotal()), listing.GetSilentNodes()}
}

// An Origin is the connection that a row of a list belongs to.
type Origin struct {
	// Connection is its name: "peer -> local", and a number after that if the name was taken. It is unique in the cluster.
	Connection string `json:"connection"`
	// ClientName is the one that its client gave it, as with [ConnectionName].
	ClientName string `json:"client_name"`
	Node       string `json:"node"`
	Protocol   string `json:"protocol"`
	User       string `json:"user"`
	VHost      string `json:"vhost"`
}

func originFromAPI(o *api.ClientOrigin) Origin {
	return Origin{o.GetConnection(), o.GetClientName(), o.GetNode(), o.GetProtocol(), o.GetUser(), o.GetVhost()}
}

// ConnectionInfo describes a connection of any protocol.
type ConnectionInfo struct {
	Origin
	Peer  string    `json:"peer"`
	Local string    `json:"local"`
	TLS   bool      `json:"tls"`
	Began time.Time `json:"began"`
	// Held says that one of its publishes waits for an alarm or a quota.
	Held bool `json:"held"`
	// Properties are what its client said of itself, up to 2 KiB.
	Properties Table `json:"properties,omitempty"`
	Channels   int   `json:"channels"`
	Consumers  int   `json:"consumers"`
}

// ChannelInfo describes an AMQP channel.
type ChannelInfo struct {
	Origin
	Number int `json:"number"`
	// Prefetch is for each consumer that starts from now on, and GlobalPrefetch for all together. Zero is no limit.
	Prefetch       int  `json:"prefetch"`
	GlobalPrefetch int  `json:"global_prefetch"`
	Unacked        int  `json:"unacked"`
	Unconfirmed    int  `json:"unconfirmed"`
	Confirms       bool `json:"confirms"`
	Transactional  bool `json:"transactional"`
	Consumers      int  `json:"consumers"`
}

// ConsumerInfo describes a queue's consumer, or a stream's reader or group member.
type ConsumerInfo struct {
	Origin
	Queue  string `json:"queue"`
	Stream bool   `json:"stream"`
	Group  string `json:"group"`
	// Tag is AMQP's consumer tag, RocketMQ's client id, or the number of a gRPC consumer or member.
	Tag      string `json:"tag"`
	Channel  int    `json:"channel"`  // Zero but for AMQP.
	Prefetch int    `json:"prefetch"` // Zero for no limit.
	Unacked  int    `json:"unacked"`  // Zero for those that commit offsets; see their group's lag.
	// Active is false if it has stopped, waits behind a single active consumer, or is a member of a Ferry group with no partition.
	Active       bool `json:"active"`
	Exclusive    bool `json:"exclusive"`
	Acknowledges bool `json:"acknowledges"`
}

// Connections lists connections. They also sort by "began", "channels" and "consumers".
func (a Admin) Connections(ctx context.Context, q ListQuery) (Page[ConnectionInfo], error) {
	response, err := call(ctx, a.conn, readOnly, (*link).ListConnections, &api.ListConnectionsRequest{Query: q.toAPI()})
	return clientPage(response.GetConnections(), response.GetListing(), func(c *api.ConnectionInfo) ConnectionInfo {
		return ConnectionInfo{
			Origin: originFromAPI(c.GetOrigin()), Peer: c.GetPeer(), Local: c.GetLocal(), TLS: c.GetTls(), Began: c.GetBegan().AsTime(),
			Held: c.GetHeld(), Properties: tableFromAPI(c.GetProperties()), Channels: int(c.GetChannels()), Consumers: int(c.GetConsumers()),
		}
	}), err
}

// Channels lists AMQP channels. They also sort by "prefetch", "unacked", "unconfirmed" and "consumers".
func (a Admin) Channels(ctx context.Context, q ListQuery) (Page[ChannelInfo], error) {
	response, err := call(ctx, a.conn, readOnly, (*link).ListChannels, &api.ListChannelsRequest{Query: q.toAPI()})
	return clientPage(response.GetChannels(), response.GetListing(), func(c *api.ChannelInfo) ChannelInfo {
		return ChannelInfo{
			Origin: originFromAPI(c.GetOrigin()), Number: int(c.GetNumber()), Prefetch: int(c.GetPrefetch()), GlobalPrefetch: int(c.GetGlobalPrefetch()),
			Unacked: int(c.GetUnacked()), Unconfirmed: int(c.GetUnconfirmed()), Confirms: c.GetConfirms(), Transactional: c.GetTransactional(),
			Consumers: int(c.GetConsumers()),
		}
	}), err
}

// Consumers lists consumers. They also sort by "queue", "tag", "prefetch" and "unacked".
func (a Admin) Consumers(ctx context.Context, q ListQuery) (Page[ConsumerInfo], error) {
	response, err := call(ctx, a.conn, readOnly, (*link).ListConsumers, &api.ListConsumersRequest{Query: q.toAPI()})
	return clientPage(response.GetConsumers(), response.GetListing(), func(c *api.ConsumerInfo) ConsumerInfo {
		return ConsumerInfo{
			Origin: originFromAPI(c.GetOrigin()), Queue: c.GetQueue(), Stream: c.GetStream(), Group: c.GetGroup(), Tag: c.GetTag(),
			Channel: int(c.GetChannel()), Prefetch: int(c.GetPrefetch()), Unacked: int(c.GetUnacked()),
			Active: c.GetActive(), Exclusive: c.GetExclusive(), Acknowledges: c.GetAcknowledges(),
		}
	}), err
}

// CloseConnection closes a connection on any node, and tells its client the reason, which may be empty. Its unacknowledged
// messages go back, and its exclusive queues are deleted. Only an administrator may close another user's.
// Most clients then connect again, a [Conn] included.
func (a Admin) CloseConnection(ctx context.Context, name, reason string) error {
	_, err := call(ctx, a.conn, unrepeatable, (*link).CloseConnections, &api.CloseConnectionsRequest{Connection: name, Reason: reason})
	return err
}

// CloseUserConnections does the same to all of a user's but this one, and counts them.
func (a Admin) CloseUserConnections(ctx context.Context, user, reason string) (int, error) {
	response, err := call(ctx, a.conn, unrepeatable, (*link).CloseConnections, &api.CloseConnectionsRequest{User: user, Reason: reason})
	return int(response.GetClosed()), err
}
