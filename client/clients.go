package client

import (
	"context"
	"time"

	"github.com/ferrymq/ferry/api"
)

// A ConnectionSearch finds connections, or their channels or consumers, on every node. Its text is looked for in the connection's name,
// its client's name and its user, and in a consumer's queue, group and tag. Pages reach the first 100,000.
//
// Administrators and users tagged monitoring see all. Others see their own connections and channels, and the consumers
// of the virtual hosts on which they have permissions.
type ConnectionSearch struct {
	Search
	// Each of these that is given must match exactly. Protocol is "grpc", "amqp" or "rocketmq", and Queue is for consumers.
	User, Node, Protocol, Connection, Queue string
	// Order is empty for the oldest connection first, or "connection", "client", "node", "protocol", "user" or "vhost".
	// Each list names its further ones.
	Order   string
	Reverse bool
}

func (s ConnectionSearch) filter() *api.ClientFilter {
	return &api.ClientFilter{User: s.User, Node: s.Node, Protocol: s.Protocol, Connection: s.Connection, Queue: s.Queue}
}

// An Origin is the connection that an item of a list belongs to.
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

// SearchConnections lists a page of connections. Its further orders are "began", "channels" and "consumers".
func (c *Conn) SearchConnections(ctx context.Context, s ConnectionSearch) (Listing[ConnectionInfo], error) {
	search, err := s.toAPI()
	if err != nil {
		return Listing[ConnectionInfo]{}, err
	}
	response, err := call(ctx, c, readOnly, (*link).SearchConnections, &api.SearchConnectionsRequest{Search: search, Filter: s.filter(), Order: s.Order, Reverse: s.Reverse})
	return listingOf(response.GetConnections(), response.GetFound(), func(c *api.ConnectionInfo) ConnectionInfo {
		return ConnectionInfo{
			Origin: originFromAPI(c.GetOrigin()), Peer: c.GetPeer(), Local: c.GetLocal(), TLS: c.GetTls(), Began: c.GetBegan().AsTime(),
			Held: c.GetHeld(), Properties: tableFromAPI(c.GetProperties()), Channels: int(c.GetChannels()), Consumers: int(c.GetConsumers()),
		}
	}), err
}

// SearchChannels lists a page of AMQP channels. Its further orders are "prefetch", "unacked", "unconfirmed" and "consumers".
func (c *Conn) SearchChannels(ctx context.Context, s ConnectionSearch) (Listing[ChannelInfo], error) {
	search, err := s.toAPI()
	if err != nil {
		return Listing[ChannelInfo]{}, err
	}
	response, err := call(ctx, c, readOnly, (*link).SearchChannels, &api.SearchChannelsRequest{Search: search, Filter: s.filter(), Order: s.Order, Reverse: s.Reverse})
	return listingOf(response.GetChannels(), response.GetFound(), func(c *api.ChannelInfo) ChannelInfo {
		return ChannelInfo{
			Origin: originFromAPI(c.GetOrigin()), Number: int(c.GetNumber()), Prefetch: int(c.GetPrefetch()), GlobalPrefetch: int(c.GetGlobalPrefetch()),
			Unacked: int(c.GetUnacked()), Unconfirmed: int(c.GetUnconfirmed()), Confirms: c.GetConfirms(), Transactional: c.GetTransactional(),
			Consumers: int(c.GetConsumers()),
		}
	}), err
}

// SearchConsumers lists a page of consumers. Its further orders are "queue", "tag", "prefetch" and "unacked".
func (c *Conn) SearchConsumers(ctx context.Context, s ConnectionSearch) (Listing[ConsumerInfo], error) {
	search, err := s.toAPI()
	if err != nil {
		return Listing[ConsumerInfo]{}, err
	}
	response, err := call(ctx, c, readOnly, (*link).SearchConsumers, &api.SearchConsumersRequest{Search: search, Filter: s.filter(), Order: s.Order, Reverse: s.Reverse})
	return listingOf(response.GetConsumers(), response.GetFound(), func(c *api.ConsumerInfo) ConsumerInfo {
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
