package fsm

import (
	"cmp"
	"reflect"
)

// An importPlan judges each step of an Import by the state and the steps before it. What they make stays out of the state until
// all have passed, but for bindings, which only their routers can judge.
type importPlan struct {
	*call
	step    int
	current string // The step's virtual host.

	plannedVHosts map[string]*vhostPlan
	plannedUsers  map[string]UserTags
	newStreams    int
	bound         []*binding
	regranted     map[string]*user
	// ifNoAdministrator blames the last step that demotes one. It waits for the end, since a later step may make another.
	ifNoAdministrator *Refusal
}

// A vhostPlan is a virtual host, which may be yet to exist, and what is to be added to it.
type vhostPlan struct {
	*vhost
	newExchanges map[string]*exchange
	newQueues    map[string]*queue
	policyNames  map[policyName]bool
	maxQueues    int64 // Negative for none.
}

type policyName struct {
	name     string
	operator bool
}

func (p *importPlan) addVHostPlan(v *vhost) *vhostPlan {
	planned := &vhostPlan{vhost: v, maxQueues: -1}
	if limit, set := v.limits[MaxQueues]; set {
		planned.maxQueues = limit
	}
	for _, policy := range v.policies {
		put(&planned.policyNames, policyName{policy.Name, policy.Operator}, true)
	}
	put(&p.plannedVHosts, v.name, planned)
	return planned
}

func errUndefined(what, name string) error {
	return Refuse(NotFound, "%s %q is neither in the definitions nor in the cluster; add it, or leave this out", what, name)
}

func (p *importPlan) needVHost(name string) (*vhostPlan, error) {
	if planned := p.plannedVHosts[name]; planned != nil {
		return planned, nil
	}
	if v := p.vhosts[name]; v != nil {
		return p.addVHostPlan(v), nil
	}
	return nil, errUndefined("virtual host", name)
}

func (p *importPlan) needUser(name string) error {
	if _, planned := p.plannedUsers[name]; !planned && p.users[name] == nil {
		return errUndefined("user", name)
	}
	return nil
}

func (v *vhostPlan) exchange(name string) *exchange {
	return cmp.Or(v.newExchanges[name], v.exchanges[name])
}

func (v *vhostPlan) queue(name string) *queue { return cmp.Or(v.newQueues[name], v.queues[name]) }

// refuse leaves the state as it was, and blames a step.
func (p *importPlan) refuse(refusal Refusal) error {
	p.abandon()
	p.Refusals = []Refusal{refusal}
	return refusal.Err
}

// abandon leaves the state as it was.
func (p *importPlan) abandon() {
	for i := range p.bound {
		p.bound[len(p.bound)-1-i].unlink()
	}
}

// finish does once what each step would do by itself.
func (p *importPlan) finish() {
	for _, u := range inOrder(p.regranted) {
		p.enforceGrants(u)
	}
	for _, v := range inOrder(p.plannedVHosts) {
		p.retryDeadLetters(v.vhost)
	}
}

// asItIs is for a command that the plan has left no reason to refuse.
func (p *importPlan) asItIs(cmd Command) func() { return func() { _ = cmd.apply(p.call) } }

func (cmd *CreateVHost) plan(p *importPlan) (bool, func(), error) {
	if _, err := p.needVHost(cmd.Name); err == nil {
		return false, nil, nil
	}
	v := p.addVHostPlan(newVHost(cmd.Name)).vhost
	return true, func() { p.createVHost(v) }, nil
}

func (cmd *PutVHost) plan(p *importPlan) (bool, func(), error) {
	isNew, create, err := (&CreateVHost{cmd.Name}).plan(p)
	return isNew, func() {
		if isNew {
			create()
		}
		p.vhosts[cmd.Name].VHostMetadata = cmd.VHostMetadata
	}, err
}

func (cmd *PutUser) plan(p *importPlan) (bool, func(), error) {
	isNew := p.needUser(cmd.Name) != nil
	put(&p.plannedUsers, cmd.Name, cmd.Tags)
	if u := p.users[cmd.Name]; u != nil && u.is(Administrator) && !cmd.Tags.Grants(Administrator) {
		p.ifNoAdministrator = &Refusal{p.step, errOnlyAdministrator(u)}
	}
	return isNew, func() { p.setUser(cmd.Name, cmd.Hash, cmd.Tags) }, nil
}

func (p *importPlan) hasAdministrator() bool {
	for _, tags := range p.plannedUsers {
		if tags.Grants(Administrator) {
			return true
		}
	}
	for name, u := range p.users {
		if _, planned := p.plannedUsers[name]; !planned && u.is(Administrator) {
			return true
		}
	}
	return false
}

func (cmd *Grant) plan(p *importPlan) (bool, func(), error) {
	return p.planGrant(cmd.User, cmd.VHost, func(u *user) bool { return u.grants[cmd.VHost] != nil }, func() {
		if u := p.users[cmd.User]; p.permit(u, cmd.Permissions) {
			put(&p.regranted, u.name, u)
		}
	})
}

func (cmd *GrantTopic) plan(p *importPlan) (bool, func(), error) {
	return p.planGrant(cmd.User, cmd.VHost, func(u *user) bool { return u.topics[exchangeName{cmd.VHost, cmd.Exchange}] != nil }, p.asItIs(cmd))
}

// planGrant is for permissions of either kind. They are new unless the user exists and has some in their place.
func (p *importPlan) planGrant(name, vhost string, has func(*user) bool, carryOut func()) (bool, func(), error) {
	_, noVHost := p.needVHost(vhost)
	return p.users[name] == nil || !has(p.users[name]), carryOut, cmp.Or(p.needUser(name), noVHost)
}

func (cmd *SetLimit) plan(p *importPlan) (bool, func(), error) {
	var limits Limits
	if cmd.User == "" {
		v, err := p.needVHost(cmd.VHost)
		if err != nil {
			return false, nil, err
		}
		if limits = v.limits; cmd.Limit == MaxQueues {
			v.maxQueues = cmd.Value
		}
	} else if err := p.needUser(cmd.User); err != nil {
		return false, nil, err
	} else if u := p.users[cmd.User]; u != nil {
		limits = u.limits
	}
	_, had := limits[cmd.Limit]
	return !had && cmd.Value >= 0, p.asItIs(cmd), nil
}

func (cmd *SetPolicy) plan(p *importPlan) (bool, func(), error) {
	v, err := p.needVHost(p.current)
	if err != nil {
		return false, nil, err
	}
	name := policyName{cmd.Name, cmd.Operator}
	isNew := !v.policyNames[name]
	if put(&v.policyNames, name, true); len(v.policyNames) > maxPolicies {
		return false, nil, errTooManyPolicies(v.vhost)
	}
	return isNew, func() {
		// Setting the same again would visit every queue.
		if had := v.findPolicy(cmd.Name, cmd.Operator); had == nil || !reflect.DeepEqual(had.Policy, cmd.Policy) {
			p.setPolicy(v.vhost, cmd.Policy)
		}
	}, nil
}

func (cmd *DeclareExchange) plan(p *importPlan) (bool, func(), error) {
	v, err := p.needVHost(p.current)
	if err != nil {
		return false, nil, err
	}
	if x := v.exchange(cmd.Name); x != nil {
		return false, nil, x.checkDeclaredAs(cmd)
	}
	x, err := cmd.newExchange()
	if err != nil {
		return false, nil, err
	}
	put(&v.newExchanges, x.name, x)
	return true, func() { v.addExchange(x) }, nil
}

func (cmd *DeclareQueue) plan(p *importPlan) (bool, func(), error) { return p.planQueue(cmd.queue()) }

func (cmd *DeclareStream) plan(p *importPlan) (bool, func(), error) {
	if err := cmd.checkPartitions(); err != nil {
		return false, nil, err
	}
	return p.planQueue(cmd.queue())
}

func (p *importPlan) planQueue(asked *queue) (bool, func(), error) {
	v, err := p.needVHost(p.current)
	if err != nil {
		return false, nil, err
	}
	if q := v.queue(asked.name); q != nil {
		return false, nil, q.checkDeclaredAs(asked)
	}
	if asked.stream != nil {
		p.newStreams++
	}
	switch {
	case asked.Exclusive:
		return false, nil, Refuse(Invalid, "an exclusive queue belongs to a connection; leave it out")
	case v.maxQueues >= 0 && int64(v.listed.len()+len(v.newQueues)) >= v.maxQueues:
		return false, nil, v.errQueueLimit(asked.name, v.maxQueues)
	case len(p.labelled)+p.newStreams > maxStreams:
		return false, nil, errTooManyStreams
	}
	put(&v.newQueues, asked.name, asked)
	return true, func() {
		_ = p.openQueue(v.vhost, asked) // There is room for its stream.
		p.noteUse(asked)
	}, asked.checkUnreserved()
}

func (cmd *Bind) plan(p *importPlan) (bool, func(), error) {
	v, err := p.needVHost(p.current)
	if err != nil {
		return false, nil, err
	}
	b := &binding{from: v.exchange(cmd.Exchange), rule: cmd.rule()}
	if b.from == nil {
		return false, nil, errUndefined("exchange", cmd.Exchange)
	}
	if cmd.Queue == "" {
		if b.to.exchange = v.exchange(cmd.ToExchange); b.to.exchange == nil {
			return false, nil, errUndefined("exchange", cmd.ToExchange)
		}
	} else if b.to.queue = v.queue(cmd.Queue); b.to.queue == nil {
		return false, nil, errUndefined("queue", cmd.Queue)
	} else if err := p.mayTouch(b.to.queue); err != nil {
		return false, nil, err
	}
	if err := b.checkRule(); err != nil || b.exists() {
		return false, nil, err
	}
	if err := b.admit(); err != nil {
		return false, nil, err
	}
	p.bound = append(p.bound, b)
	return true, nil, nil
}
