package http

import (
	"cmp"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

type exchange struct {
	rabbitmq.Exchange
	Policy string `json:"policy,omitempty"`
}

func describeExchange(info fsm.ExchangeInfo) exchange {
	return exchange{rabbitmq.DescribeExchange(info), info.Configuration.Policy}
}

// exchangeName returns the path's {exchange}, where amq.default stands for "".
func (c *call) exchangeName() string {
	if name := c.names["exchange"]; name != "amq.default" {
		return name
	}
	return ""
}

func (c *call) listExchanges() error {
	survey, err := c.survey()
	if err != nil {
		return err
	}
	return sendFound(c, func(search fsm.Search) (fsm.Listing[fsm.ExchangeInfo], error) {
		return survey.Exchanges(c.caller, search)
	}, describeExchange)
}

func (c *call) findExchange() (fsm.ExchangeInfo, error) {
	return query(c, func(state *fsm.State, caller fsm.Caller) (fsm.ExchangeInfo, error) {
		return state.DescribeExchange(caller, c.exchangeName())
	})
}

func (c *call) getExchange() error {
	info, err := c.findExchange()
	if err != nil {
		return err
	}
	return c.send(describeExchange(info))
}

func (c *call) putExchange() error {
	var x rabbitmq.Exchange
	if err := c.read(&x); err != nil {
		return err
	}
	x.Name, x.Type = c.exchangeName(), cmp.Or(x.Type, "direct")
	cmd, err := x.Command()
	if err != nil {
		return err
	}
	return c.put(cmd, errorOf(c.findExchange()))
}

func (c *call) deleteExchange() error {
	cmd := &fsm.DeleteExchange{Name: c.exchangeName()}
	if err := cmp.Or(c.readFlag("if-unused", &cmd.IfUnused), rabbitmq.CheckDeletion(cmd.Name)); err != nil {
		return err
	}
	return c.change(cmd, errorOf(c.findExchange()))
}
