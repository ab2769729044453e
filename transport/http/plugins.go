package http

import (
	"cmp"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// This file answers for what Ferry does not have, such as shovels and federation. Tools that list such things find none.

func (c *call) listNothing() error {
	if err := c.checkVHost(); err != nil {
		return err
	}
	return sendAll(c, []string{}, func(name string) string { return name })
}

func (c *call) putParameter() error { return cmp.Or(c.checkVHost(), c.errParameter()) }

func (c *call) findParameter() error {
	return cmp.Or(c.checkVHost(), fsm.Refuse(fsm.NotFound, "%v", c.errParameter()))
}

func (c *call) errParameter() error {
	switch component := c.names["component"]; component {
	case rabbitmq.OperatorPolicyComponent, rabbitmq.VHostLimitsComponent:
		return fsm.Refuse(fsm.Invalid, "%s has a path of its own; use /api/operator-policies or /api/vhost-limits", component)
	default:
		return rabbitmq.ErrComponent(component)
	}
}
