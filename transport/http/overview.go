package http

import (
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

type overview struct {
	ProductName       string `json:"product_name"`
	ProductVersion    string `json:"product_version"`
	RabbitMQVersion   string `json:"rabbitmq_version"`
	ManagementVersion string `json:"management_version"`
	ClusterName       string `json:"cluster_name"`
	Node              string `json:"node"`
	RatesMode         string `json:"rates_mode"`

	ExchangeTypes []exchangeType `json:"exchange_types"`
	Objects       objectTotals   `json:"object_totals"`
	Depth         depth          `json:"queue_totals"`
	Stats         messageStats   `json:"message_stats"`
	Listeners     []listener     `json:"listeners"`
}

type exchangeType struct {
	Name    string `json:"name"`
	Enabled bool   `json:"enabled"`
}

type objectTotals struct {
	Connections int    `json:"connections"`
	Channels    int    `json:"channels"`
	Consumers   int    `json:"consumers"`
	Exchanges   uint64 `json:"exchanges"`
	Queues      uint64 `json:"queues"`
}

type listener struct {
	Node     string `json:"node"`
	Protocol string `json:"protocol"`
	Address  string `json:"ip_address"`
	Port     uint16 `json:"port"`
}

func (c *call) overview() error {
	clients, err := c.session.CountClients(c.ctx, c.caller, "")
	if err != nil {
		return err
	}
	c.noteSilent(clients.Silent)
	sum, err := c.node.Survey(c.ctx).Overview(c.caller, true)
	if err != nil {
		return err
	}
	return c.send(overview{
		ProductName: "Ferry", ProductVersion: node.Release(), RabbitMQVersion: rabbitmq.Version, ManagementVersion: rabbitmq.Version,
		ClusterName: c.node.ClusterName(), Node: c.Name, RatesMode: "basic",
		ExchangeTypes: lists.Map(rabbitmq.ExchangeTypes, func(name string) exchangeType { return exchangeType{name, true} }),
		Objects:       objectTotals{clients.Connections, clients.Channels, clients.Consumers, sum.Exchanges, sum.Queues + sum.Streams},
		Depth:         depthOf(sum.Summary), Stats: statsOf(sum.Totals, sum.Rates),
		Listeners: lists.Map(c.Listeners, func(l Listener) listener {
			return listener{c.Name, l.Protocol, l.Address.Addr().Unmap().String(), l.Address.Port()}
		}),
	})
}

type named struct {
	Name string `json:"name"`
}

func (c *call) version() error { return c.send(rabbitmq.Version) }

func (c *call) clusterName() (string, error) {
	return query(c, func(state *fsm.State, _ fsm.Caller) (string, error) { return state.ClusterName(), nil })
}

func (c *call) getClusterName() error {
	name, err := c.clusterName()
	if err != nil {
		return err
	}
	return c.send(named{name})
}

func (c *call) putClusterName() error {
	var given named
	if err := c.read(&given); err != nil {
		return err
	}
	return c.change(&fsm.SetClusterName{Name: given.Name}, nil)
}
