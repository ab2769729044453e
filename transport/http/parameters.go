package http

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// findParameters returns the operator policies and limits that fit the path.
func (c *call) findParameters() ([]rabbitmq.Parameter, error) {
	vhosts, err := c.findVHosts()
	if err != nil {
		return nil, err
	}
	vhosts = slices.DeleteFunc(vhosts, func(v fsm.VHostInfo) bool { return len(v.Limits) == 0 })
	rules, err := operatorPolicies.all(c)
	all := append(lists.Map(vhosts, rabbitmq.LimitsParameter), lists.Map(rules, rabbitmq.Policy.Parameter)...)
	return slices.DeleteFunc(all, func(p rabbitmq.Parameter) bool {
		return !c.fits("component", p.Component) || !c.fits("parameter", p.Name)
	}), err
}

func (c *call) listParameters() error {
	all, err := c.findParameters()
	if err != nil {
		return err
	}
	return sendAll(c, all, func(p rabbitmq.Parameter) string { return p.Name })
}

func (c *call) findParameter() (rabbitmq.Parameter, error) {
	found, err := c.findParameters()
	if err != nil || len(found) == 0 {
		return rabbitmq.Parameter{}, cmp.Or(err, fsm.Refuse(fsm.NotFound, "there is no such parameter: %v", c.errParameter()))
	}
	return found[0], nil
}

func (c *call) getParameter() error {
	p, err := c.findParameter()
	if err != nil {
		return err
	}
	return c.send(p)
}

func (c *call) putParameter() error { return cmp.Or(c.checkVHost(), c.errParameter()) }

func (c *call) deleteParameter() error { return cmp.Or(errorOf(c.findParameter()), c.errParameter()) }

func (c *call) errParameter() error {
	switch component := c.names["component"]; component {
	case rabbitmq.OperatorPolicyComponent, rabbitmq.VHostLimitsComponent:
		return fsm.Refuse(fsm.Invalid, "%s has a path of its own; use /api/operator-policies or /api/vhost-limits", component)
	default:
		return rabbitmq.ErrComponent(component)
	}
}

// A global parameter is one of the whole cluster.
type global struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

const clusterNameGlobal = "cluster_name"

func (c *call) checkGlobal(code fsm.Code) error {
	if c.fits("global", clusterNameGlobal) {
		return nil
	}
	return fsm.Refuse(code, "Ferry has no global parameter %.64q; it has only %s", c.names["global"], clusterNameGlobal)
}

func (c *call) listGlobalParameters() error {
	name, err := c.clusterName()
	if err != nil {
		return err
	}
	return sendAll(c, []global{{clusterNameGlobal, name}}, func(g global) string { return g.Name })
}

func (c *call) getGlobalParameter() error {
	name, err := c.clusterName()
	if err := cmp.Or(err, c.checkGlobal(fsm.NotFound)); err != nil {
		return err
	}
	return c.send(global{clusterNameGlobal, name})
}

func (c *call) putGlobalParameter() error {
	var given global
	err := cmp.Or(c.checkGlobal(fsm.Invalid), c.read(&given))
	return c.change(&fsm.SetClusterName{Name: given.Value}, err)
}
