package fsm

import (
	"cmp"
	"regexp"
	"slices"

	"github.com/ferrymq/ferry/wire"
)

// A Policy gives settings to whatever its pattern matches, unless one of a higher priority does too.
type Policy struct {
	Name     string
	Pattern  string
	Scope    Scope
	Priority int
	Settings Settings
}

func (p *Policy) code(c *wire.Coder) {
	wire.String(c, &p.Name)
	wire.String(c, &p.Pattern)
	wire.Uint(c, &p.Scope)
	wire.Int(c, &p.Priority)
	p.Settings.code(c)
}

// A policy is a Policy, compiled.
type policy struct {
	Policy
	compiled *regexp.Regexp
}

func (p *policy) matches(name string, scope Scope) bool {
	return p != nil && p.Scope&scope != 0 && p.compiled != nil && p.compiled.MatchString(name)
}

func (v *vhost) policyFor(name string, scope Scope) *policy {
	if name == "" || isInbox(name) {
		return nil
	}
	for _, p := range v.policies {
		if p.matches(name, scope) {
			return p
		}
	}
	return nil
}

func (v *vhost) addPolicy(given Policy) *policy {
	added := &policy{Policy: given}
	added.compiled, _ = regexp.Compile(given.Pattern) // One that got past Validate and fails here matches nothing.
	i, _ := slices.BinarySearchFunc(v.policies, added, func(a, b *policy) int {
		return cmp.Or(cmp.Compare(b.Priority, a.Priority), cmp.Compare(a.Name, b.Name))
	})
	v.policies = slices.Insert(v.policies, i, added)
	return added
}

func (v *vhost) removePolicy(name string) (removed *policy) {
	if i := slices.IndexFunc(v.policies, func(p *policy) bool { return p.Name == name }); i >= 0 {
		removed = v.policies[i]
		v.policies = slices.Delete(v.policies, i, i+1)
	}
	return removed
}

// applyPolicies reaches whatever had the removed policy or matches the added one. Either may be nil.
func (s *State) applyPolicies(v *vhost, removed, added *policy) {
	concerns := func(c *configuration, name string, scope Scope) bool {
		return removed != nil && c.policy == removed || added.matches(name, scope)
	}
	for _, x := range v.exchanges {
		if concerns(&x.configuration, x.name, Exchanges) {
			x.resolve(v, x.name, Exchanges)
		}
	}
	var concerned []*queue
	for _, q := range v.queues {
		if concerns(&q.configuration, q.name, q.scope()) {
			concerned = append(concerned, q)
		}
	}
	slices.SortFunc(concerned, (*queue).compareNames)
	for _, q := range concerned {
		s.reconfigure(q)
	}
	s.retryDeadLetters(v)
}

// SetPolicy creates or replaces a policy.
type SetPolicy struct{ Policy }

// Validate implements Command.
func (cmd *SetPolicy) Validate() error {
	if cmd.Pattern == "" {
		return Refuse(Invalid, "the policy has no pattern; to match every name, use \".*\"")
	}
	if cmd.Scope == 0 || cmd.Scope&^Everything != 0 {
		return Refuse(Invalid, "what the policy applies to is unknown; use queues, streams, exchanges or all")
	}
	return cmp.Or(checkName("policy name", cmd.Name), checkPattern("policy's pattern", cmd.Pattern), cmd.Settings.validate(cmd.Scope))
}

func (cmd *SetPolicy) apply(c *call) error {
	removed := c.vhost.removePolicy(cmd.Name)
	if removed == nil && len(c.vhost.policies) >= maxPolicies {
		return Refuse(TooLarge, "virtual host %q has %d policies, which is the limit; delete or merge some", c.vhost.name, maxPolicies)
	}
	c.applyPolicies(c.vhost, removed, c.vhost.addPolicy(cmd.Policy))
	return nil
}

// DeletePolicy removes a policy, if it is there.
type DeletePolicy struct{ Name string }

// Validate implements Command.
func (cmd *DeletePolicy) Validate() error { return checkName("policy name", cmd.Name) }

func (cmd *DeletePolicy) code(c *wire.Coder) { wire.String(c, &cmd.Name) }

func (cmd *DeletePolicy) apply(c *call) error {
	if removed := c.vhost.removePolicy(cmd.Name); removed != nil {
		c.applyPolicies(c.vhost, removed, nil)
	}
	return nil
}

// ListPolicies lists a virtual host's policies by name.
func (s *State) ListPolicies(caller Caller) ([]Policy, error) {
	id, err := s.identify(caller, vhostAdministrators)
	if err != nil {
		return nil, err
	}
	return id.vhost.policiesByName(), nil
}

func (v *vhost) policiesByName() (list []Policy) {
	for _, p := range v.policies {
		list = append(list, p.Policy)
	}
	slices.SortFunc(list, func(a, b Policy) int { return cmp.Compare(a.Name, b.Name) })
	return list
}

func (a *archive) policies(v *vhost) {
	codeValues(a, v.policiesByName(), func(p *Policy) { p.code(a.Coder) }, func(p Policy) { v.addPolicy(p) })
}
