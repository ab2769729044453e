package http

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// A policyKind serves one of the two lists of policies.
type policyKind bool

const policies, operatorPolicies policyKind = false, true

// policiesIn reads this node's state, which the caller has brought up to date.
func (c *call) policiesIn(vhost string, kind policyKind) ([]rabbitmq.Policy, error) {
	all, err := node.Glance(c.session, func(state *fsm.State) ([]fsm.Policy, error) {
		return state.ListPolicies(fsm.Caller{User: c.caller.User, VHost: vhost})
	})
	all = slices.DeleteFunc(all, func(p fsm.Policy) bool { return p.Operator != bool(kind) })
	return lists.Map(all, func(p fsm.Policy) rabbitmq.Policy { return rabbitmq.DescribePolicy(vhost, p) }), err
}

func (kind policyKind) all(c *call) (all []rabbitmq.Policy, err error) {
	vhosts, err := c.findVHosts()
	for i := 0; i < len(vhosts) && err == nil; i++ {
		var some []rabbitmq.Policy
		if some, err = c.policiesIn(vhosts[i].Name, kind); c.caller.VHost == "" && (fsm.CodeOf(err) == fsm.NotFound || fsm.CodeOf(err) == fsm.Forbidden) {
			err = nil // It has gone meanwhile.
		}
		all = append(all, some...)
	}
	return all, err
}

func (kind policyKind) list(c *call) error {
	all, err := kind.all(c)
	if err != nil {
		return err
	}
	return sendAll(c, all, func(p rabbitmq.Policy) string { return p.Name })
}

func (kind policyKind) find(c *call) (rabbitmq.Policy, error) {
	all, err := kind.all(c)
	if i := slices.IndexFunc(all, func(p rabbitmq.Policy) bool { return p.Name == c.names["policy"] }); i >= 0 {
		return all[i], nil
	}
	return rabbitmq.Policy{}, cmp.Or(err, fsm.Refuse(fsm.NotFound, "virtual host %q has no such policy as %.300q; list them to find it", c.caller.VHost, c.names["policy"]))
}

func (kind policyKind) get(c *call) error {
	p, err := kind.find(c)
	if err != nil {
		return err
	}
	return c.send(p)
}

func (kind policyKind) put(c *call) error {
	var p rabbitmq.Policy
	if err := c.read(&p); err != nil {
		return err
	}
	p.Name = c.names["policy"]
	cmd, err := p.Command(bool(kind))
	if err != nil {
		return err
	}
	return c.put(cmd, errorOf(kind.find(c)))
}

func (kind policyKind) delete(c *call) error {
	return c.change(&fsm.DeletePolicy{Name: c.names["policy"], Operator: bool(kind)}, errorOf(kind.find(c)))
}

type policyName struct {
	vhost, name string
	kind        policyKind
}

// definitionFinder reads each virtual host's policies when they are first needed. One that has gone meanwhile has no definition.
func (c *call) definitionFinder() func(policyName) rabbitmq.Table {
	known := map[policyName]rabbitmq.Table{}
	return func(wanted policyName) rabbitmq.Table {
		if _, looked := known[wanted]; !looked && wanted.name != "" {
			known[wanted] = nil
			all, _ := c.policiesIn(wanted.vhost, wanted.kind)
			for _, p := range all {
				known[policyName{p.VHost, p.Name, wanted.kind}] = p.Definition
			}
		}
		return known[wanted]
	}
}
