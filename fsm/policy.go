package fsm

import (
	"cmp"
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

	// Operator policies are chosen among themselves, and have names of their own. Nothing lifts their limits.
	Operator    bool
	Flavor      Flavor // Narrows Queues to the Quorum ones, or with Classic, to the rest.
	AtLeastOnce bool   // As in a Dialect.
	Wording     Wording
}

func (p *Policy) code(c *wire.Coder) {
	wire.String(c, &p.Name)
	wire.String(c, &p.Pattern)
	wire.Uint(c, &p.Scope)
	wire.Int(c, &p.Priority)
	p.Settings.code(c)
	wire.Bool(c, &p.Operator)
	wire.Uint(c, &p.Flavor)
	wire.Bool(c, &p.AtLeastOnce)
	wire.String(c, &p.Wording)
}

// A policy is a Policy, compiled.
type policy struct {
	Policy
	compiled *Pattern
}

func (p *policy) matches(name string, scope Scope, flavor Flavor) bool {
	fits := p.Scope&scope != 0 && (p.Flavor == Native || (p.Flavor == Quorum) == (flavor == Quorum))
	return fits && name != "" && !isInbox(name) && p.compiled != nil && p.compiled.MatchString(name)
}

// compareRanks puts the policy that wins first.
func (p *policy) compareRanks(other *policy) int {
	return cmp.Or(cmp.Compare(other.Priority, p.Priority), cmp.Compare(p.Name, other.Name))
}

// setting gives a Value that is Off unless the policy, which may be nil, has the setting for the scope.
func (p *policy) setting(setting Setting, scope Scope) Value {
	if p == nil || !setting.IsFor(scope) {
		return Value{Off: true}
	}
	return p.Settings.get(setting)
}

func (v *vhost) policyFor(operator bool, name string, scope Scope, flavor Flavor) *policy {
	for _, p := range v.policies {
		if p.Operator == operator && p.matches(name, scope, flavor) {
			return p
		}
	}
	return nil
}

func (v *vhost) addPolicy(given Policy) *policy {
	added := &policy{Policy: given}
	added.compiled, _ = compilePattern(given.Pattern) // One that got past Validate and fails here matches nothing.
	i, _ := slices.BinarySearchFunc(v.policies, added, (*policy).compareRanks)
	v.policies = slices.Insert(v.policies, i, added)
	return added
}

// findPolicy returns nil if there is none.
func (v *vhost) findPolicy(name string, operator bool) *policy {
	for _, p := range v.policies {
		if p.Name == name && p.Operator == operator {
			return p
		}
	}
	return nil
}

func (v *vhost) removePolicy(name string, operator bool) *policy {
	removed := v.findPolicy(name, operator)
	v.policies = slices.DeleteFunc(v.policies, func(p *policy) bool { return p == removed })
	return removed
}

func (s *State) setPolicy(v *vhost, given Policy) {
	removed := v.removePolicy(given.Name, given.Operator)
	s.applyPolicies(policyChange{v, removed, v.addPolicy(given)})
}

// A policyChange has removed a policy, added one, or both.
type policyChange struct {
	vhost          *vhost
	removed, added *policy
}

// reaches gives a configuration the policy that it has from now on, and reports whether that is another.
// It tries the other policies only on what has lost its own.
func (change policyChange) reaches(c *configuration, name string, scope Scope) bool {
	operator, slot := cmp.Or(change.added, change.removed).Operator, &c.policy
	if operator {
		slot = &c.operatorPolicy
	}
	switch added, had := change.added, *slot; {
	case added != nil && (had == nil || added.compareRanks(had) <= 0) && added.matches(name, scope, c.flavor):
		*slot = added
	case had != nil && had == change.removed:
		*slot = change.vhost.policyFor(operator, name, scope, c.flavor)
	default:
		return false
	}
	return true
}

// applyPolicies sorts and tends only the queues that have something for their new rules to act on.
func (s *State) applyPolicies(change policyChange) {
	for _, x := range change.vhost.exchanges {
		if change.reaches(&x.configuration, x.name, Exchanges) {
			x.combine(Exchanges)
		}
	}
	type reached struct {
		*queue
		before *rules
	}
	var busy []reached
	for _, q := range change.vhost.queues {
		if before := q.rules; change.reaches(&q.configuration, q.name, q.scope()) {
			if q.combine(q.scope()); !s.isIdle(q) || q.rules.value(Expires) != before.value(Expires) {
				busy = append(busy, reached{q, before})
			}
		}
	}
	slices.SortFunc(busy, func(a, b reached) int { return cmp.Compare(a.id, b.id) })
	for _, q := range busy {
		s.followRules(q.queue, q.before)
	}
	s.retryDeadLetters(change.vhost)
}

func (s *State) isIdle(q *queue) bool {
	return q.stream == nil && q.waiting.len == 0 && len(q.holders) == 0 && q.seen == nil && s.deadLetters[q.id] == nil
}

// SetPolicy creates or replaces a policy.
type SetPolicy struct{ Policy }

// Validate implements Command.
func (cmd *SetPolicy) Validate() error {
	if cmd.Pattern == "" && cmd.Wording == "" { // RabbitMQ lets it match everything.
		return Refuse(Invalid, "the policy has no pattern; to match every name, use \".*\"")
	}
	if cmd.Scope == 0 || cmd.Scope&^Everything != 0 || cmd.Flavor > Quorum || cmd.Flavor != Native && cmd.Scope != Queues {
		return Refuse(Invalid, "what the policy applies to is unknown; use queues, classic_queues, quorum_queues, streams, exchanges or all")
	}
	for _, setting := range cmd.Settings.inOrder() {
		if cmd.Operator && !settingInfos[setting].lowerWins && setting != Overflow {
			return Refuse(Invalid, "an operator policy has only limits and overflow; give %s in an ordinary policy", setting)
		}
	}
	return cmp.Or(checkName("policy name", cmd.Name), checkPattern("policy's pattern", cmd.Pattern),
		cmd.Settings.validate(cmd.Scope), cmd.Wording.validate())
}

func (cmd *SetPolicy) apply(c *call) error {
	if err := c.mayChangePolicy(cmd.Operator); err != nil {
		return err
	}
	if len(c.vhost.policies) >= maxPolicies && c.vhost.findPolicy(cmd.Name, cmd.Operator) == nil {
		return errTooManyPolicies(c.vhost)
	}
	c.setPolicy(c.vhost, cmd.Policy)
	return nil
}

func errTooManyPolicies(v *vhost) error {
	return Refuse(TooLarge, "virtual host %q has %d policies, which is the limit; delete or merge some", v.name, maxPolicies)
}

func (id identity) mayChangePolicy(operator bool) error {
	if operator {
		return id.needTag(Administrator)
	}
	return nil
}

// DeletePolicy removes a policy, if it is there.
type DeletePolicy struct {
	Name     string
	Operator bool
}

// Validate implements Command.
func (cmd *DeletePolicy) Validate() error { return checkName("policy name", cmd.Name) }

func (cmd *DeletePolicy) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	wire.Bool(c, &cmd.Operator)
}

func (cmd *DeletePolicy) apply(c *call) error {
	if err := c.mayChangePolicy(cmd.Operator); err != nil {
		return err
	}
	if removed := c.vhost.removePolicy(cmd.Name, cmd.Operator); removed != nil {
		c.applyPolicies(policyChange{c.vhost, removed, nil})
	}
	return nil
}

// ListPolicies lists a virtual host's policies by name, operator policies last.
func (s *State) ListPolicies(caller Caller) ([]Policy, error) {
	id, err := s.identify(caller, vhostObservers)
	if err != nil {
		return nil, err
	}
	return id.vhost.policiesByName(), nil
}

func (v *vhost) policiesByName() (list []Policy) {
	for _, p := range v.policies {
		list = append(list, p.Policy)
	}
	slices.SortFunc(list, func(a, b Policy) int {
		if a.Operator == b.Operator {
			return cmp.Compare(a.Name, b.Name)
		} else if a.Operator {
			return 1
		}
		return -1
	})
	return list
}

func (a *archive) policies(v *vhost) {
	codeValues(a, v.policiesByName(), func(p *Policy) { p.code(a.Coder) }, func(p Policy) { v.addPolicy(p) })
}
