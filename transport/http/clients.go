package http

import (
	"cmp"
	"context"
	"net/netip"
	"strconv"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// This file has the connections, channels and consumers of every protocol, on every node.

type peer struct {
	Host string `json:"peer_host"`
	Port uint16 `json:"peer_port"`
}

func peerAt(address string) peer {
	parsed, err := netip.ParseAddrPort(address)
	if err != nil {
		return peer{Host: address}
	}
	return peer{parsed.Addr().Unmap().String(), parsed.Port()}
}

type connection struct {
	Name     string `json:"name"`
	Node     string `json:"node"`
	User     string `json:"user"`
	VHost    string `json:"vhost"`
	Type     string `json:"type"`
	Protocol string `json:"protocol"`
	State    string `json:"state"`
	peer
	LocalHost   string         `json:"host"`
	LocalPort   uint16         `json:"port"`
	TLS         bool           `json:"ssl"`
	ConnectedAt int64          `json:"connected_at"`
	Channels    int            `json:"channels"`
	ClientName  string         `json:"user_provided_name,omitempty"`
	Properties  rabbitmq.Table `json:"client_properties"`
	Mechanism   string         `json:"auth_mechanism,omitempty"`
	Heartbeat   uint16         `json:"timeout"`
	ChannelMax  uint16         `json:"channel_max"`
	FrameMax    uint32         `json:"frame_max"`
}

var protocolNames = map[node.Protocol]string{node.AMQP: "AMQP 0-9-1", node.GRPC: "gRPC", node.RocketMQ: "RocketMQ"}

var stateNames = map[bool]string{false: "running", true: "blocked"}

func describeConnection(info node.ConnectionInfo) connection {
	local := peerAt(info.Local)
	return connection{
		Name: info.Connection, Node: info.Node, User: info.User, VHost: info.VHost, Type: "network", Protocol: protocolNames[info.Protocol],
		State: stateNames[info.Held], peer: peerAt(info.Peer), LocalHost: local.Host, LocalPort: local.Port, TLS: info.TLS,
		ConnectedAt: info.Began.UnixMilli(), Channels: info.Channels, ClientName: info.ClientName, Properties: rabbitmq.Table(info.Properties.Decode()),
		Mechanism: info.Tuning.Mechanism, Heartbeat: info.Tuning.HeartbeatSeconds, ChannelMax: info.Tuning.ChannelMax, FrameMax: info.Tuning.FrameMax,
	}
}

type channelName struct {
	Name   string `json:"name"`
	Number uint16 `json:"number"`
	Node   string `json:"node"`
	User   string `json:"user"`
}

func nameChannel(of node.Origin, number uint16) channelName {
	info := node.ChannelInfo{Origin: of, ChannelState: node.ChannelState{Number: number}}
	return channelName{info.Name(), number, of.Node, of.User}
}

type channel struct {
	channelName
	VHost      string `json:"vhost"`
	State      string `json:"state"`
	Connection struct {
		Name string `json:"name"`
		peer
	} `json:"connection_details"`
	Confirm        bool   `json:"confirm"`
	Transactional  bool   `json:"transactional"`
	Consumers      int    `json:"consumer_count"`
	Prefetch       uint16 `json:"prefetch_count"`
	GlobalPrefetch uint16 `json:"global_prefetch_count"`
	Unacked        int    `json:"messages_unacknowledged"`
	Unconfirmed    int    `json:"messages_unconfirmed"`
}

func describeChannel(info node.ChannelInfo) channel {
	ch := channel{
		channelName: nameChannel(info.Origin, info.Number), VHost: info.VHost, State: stateNames[info.Held],
		Confirm: info.Confirms, Transactional: info.Transactional, Consumers: info.Consumers,
		Prefetch: info.Prefetch, GlobalPrefetch: info.GlobalPrefetch, Unacked: info.Unacked, Unconfirmed: info.Unconfirmed,
	}
	ch.Connection.Name, ch.Connection.peer = info.Connection, peerAt(info.Peer)
	return ch
}

type consumer struct {
	Tag   string `json:"consumer_tag"`
	Queue struct {
		Name  string `json:"name"`
		VHost string `json:"vhost"`
	} `json:"queue"`
	Channel struct {
		channelName
		peer
		Connection string `json:"connection_name"`
	} `json:"channel_details"`
	AckRequired bool           `json:"ack_required"`
	Active      bool           `json:"active"`
	Activity    string         `json:"activity_status"`
	Exclusive   bool           `json:"exclusive"`
	Prefetch    uint32         `json:"prefetch_count"`
	Arguments   rabbitmq.Table `json:"arguments"`
	Unacked     int            `json:"messages_unacknowledged"`
}

func describeConsumer(info node.ConsumerInfo) consumer {
	c := consumer{
		Tag: info.Tag, AckRequired: info.Acknowledges, Active: info.Active, Activity: "waiting",
		Exclusive: info.Exclusive, Prefetch: info.Prefetch, Unacked: info.Unacked,
	}
	if info.Active {
		c.Activity = "up"
	}
	c.Queue.Name, c.Queue.VHost = info.Queue, info.VHost
	c.Channel.channelName, c.Channel.peer, c.Channel.Connection = nameChannel(info.Origin, info.Channel), peerAt(info.Peer), info.Connection
	return c
}

type clientLister[Row any] func(context.Context, fsm.Caller, node.ClientQuery) (node.Page[Row], error)

// silentHeader names the nodes that did not answer, whose clients a list lacks.
const silentHeader = "Ferry-Silent-Nodes"

func (c *call) noteSilent(nodes []string) {
	if len(nodes) > 0 {
		c.w.Header().Set(silentHeader, strings.Join(nodes, ", "))
	}
}

func sendClients[Row, Object any](c *call, list clientLister[Row], describe func(Row) Object) error {
	if err := c.checkVHost(); err != nil {
		return err
	}
	return sendFound(c, func(search fsm.Search) (fsm.Listing[Row], error) {
		page, err := list(c.ctx, c.caller, node.ClientQuery{
			VHost: c.caller.VHost, User: c.names["user"], Connection: c.names["connection"],
			Text: search.Text + search.Pattern, Regex: search.Pattern != "", Offset: search.Offset, Limit: search.Limit,
		})
		c.noteSilent(page.Silent)
		return fsm.Listing[Row]{Items: page.Rows, Matched: page.Matched, Total: page.Total}, err
	}, describe)
}

func (c *call) listConnections() error {
	return sendClients(c, c.session.ListConnections, describeConnection)
}
func (c *call) listChannels() error { return sendClients(c, c.session.ListChannels, describeChannel) }
func (c *call) listConsumers() error {
	return sendClients(c, c.session.ListConsumers, describeConsumer)
}

var errNoClient = fsm.Refuse(fsm.NotFound, "there is no connection or channel of that name that you may see; list them to find it")

func sendClient[Row, Object any](c *call, list clientLister[Row], q node.ClientQuery, describe func(Row) Object) error {
	switch page, err := list(c.ctx, c.caller, q); {
	case err != nil:
		return err
	case len(page.Rows) > 0:
		return c.send(describe(page.Rows[0]))
	case len(page.Silent) > 0:
		return fsm.Refuse(fsm.Unavailable, "it may be on node %s, which did not answer; try again", page.Silent[0])
	}
	return errNoClient
}

func (c *call) getConnection() error {
	return sendClient(c, c.session.ListConnections, node.ClientQuery{Connection: c.names["connection"]}, describeConnection)
}

// getChannel takes a name such as "10.0.0.9:51234 -> 10.0.0.1:5672 (1)".
func (c *call) getChannel() error {
	name := c.names["channel"]
	at := max(strings.LastIndex(name, " ("), 0)
	number, err := strconv.ParseUint(strings.Trim(name[at:], " ()"), 10, 16)
	if err != nil || at == 0 || number == 0 {
		return errNoClient
	}
	return sendClient(c, c.session.ListChannels, node.ClientQuery{Connection: name[:at], Channel: uint16(number)}, describeChannel)
}

func (c *call) closeConnections() error {
	reason := cmp.Or(c.r.Header.Get("X-Reason"), "Closed via management plugin")
	return c.change(&fsm.CloseConnections{Name: c.names["connection"], User: c.names["user"], Reason: reason}, nil)
}
