package fsm

import (
	"cmp"
	"maps"
	"math/bits"
	"time"

	"github.com/ferrymq/ferry/wire"
)

// A configuration is where a queue's, stream's or exchange's settings come from, and what they come to.
type configuration struct {
	defaults Settings
	declared Settings
	changed  Settings      // Live, outranking the rest.
	wording  sharedWording // Of the declaration.
	flavor   Flavor

	policy, operatorPolicy *policy
	rules                  *rules // Nil if nothing is set.
}

// rules are the settings in force, in a form that is small and quick to read.
type rules struct {
	set    uint64  // A bit for each setting that has a value.
	values []Value // In the settings' order.
}

func (r *rules) has(setting Setting) bool { return r != nil && r.set&(1<<setting) != 0 }

func (r *rules) value(setting Setting) Value {
	if !r.has(setting) {
		return Value{Off: true}
	}
	return r.values[bits.OnesCount64(r.set&(1<<setting-1))]
}

// number gives zero for a setting that is not set.
func (r *rules) number(setting Setting) (_ uint64, set bool) {
	if !r.has(setting) {
		return 0, false
	}
	return uint64(r.value(setting).Number), true
}

func (r *rules) duration(setting Setting) (_ time.Duration, set bool) {
	n, set := r.number(setting)
	return time.Duration(n), set
}

func (r *rules) text(setting Setting) (_ string, set bool) {
	return r.value(setting).Text, r.has(setting)
}

// resolve finds the policies, and works out the rules again.
func (c *configuration) resolve(v *vhost, name string, scope Scope) {
	c.policy, c.operatorPolicy = v.policyFor(false, name, scope, c.flavor), v.policyFor(true, name, scope, c.flavor)
	c.combine(scope)
}

func (c *configuration) combine(scope Scope) {
	if c.rules = nil; c.policy == nil && c.operatorPolicy == nil && len(c.defaults)+len(c.declared)+len(c.changed) == 0 {
		return
	}
	c.rules = new(rules)
	for setting := range settingCount {
		lowerWins := settingInfos[setting].lowerWins
		value, live := c.changed[setting]
		if !live {
			value = c.declared.get(setting)
			if given := c.policy.setting(setting, scope); value.Off || !given.Off && lowerWins && given.Number < value.Number {
				value = given
			}
		}
		if limit := c.operatorPolicy.setting(setting, scope); !limit.Off && (value.Off || !lowerWins || limit.Number < value.Number) {
			value = limit
		}
		if value.Off && !live {
			value = c.defaults.get(setting)
		}
		if !value.Off {
			c.rules.set, c.rules.values = c.rules.set|1<<setting, append(c.rules.values, value)
		}
	}
}

// differences compares a declaration with the first one. A live change does not break it, and it may follow one.
func (c *configuration) differences(asked Settings) (found []comparison) {
	for setting := range settingCount {
		value := asked.get(setting)
		if changed, given := c.changed[setting]; value != c.declared.get(setting) && (!given || value != changed) {
			info := &settingInfos[setting]
			found = append(found, comparison{info.name, info.format(c.declared.get(setting)), info.format(value)})
		}
	}
	return found
}

// Configuration describes the settings in force, and where they come from.
type Configuration struct {
	Effective, Declared    Settings
	Wording                Wording // Of the declaration.
	Policy, OperatorPolicy string
	Capped                 []Setting // These have the operator policy's values.
	Changed                []Setting
}

func (c *configuration) describe() Configuration {
	described := Configuration{Declared: c.declared, Wording: c.wording.get(), Changed: c.changed.inOrder()}
	if c.policy != nil {
		described.Policy = c.policy.Name
	}
	if c.operatorPolicy != nil {
		described.OperatorPolicy = c.operatorPolicy.Name
	}
	for setting := range settingCount {
		if c.rules.has(setting) {
			put(&described.Effective, setting, c.rules.value(setting))
			if c.operatorPolicy.setting(setting, Everything) == c.rules.value(setting) {
				described.Capped = append(described.Capped, setting)
			}
		}
	}
	return described
}

func (c *configuration) code(coder *wire.Coder) {
	c.declared.code(coder)
	c.changed.code(coder)
}

// UpdateQueue changes the settings of a queue or a stream while it runs.
type UpdateQueue struct {
	Name    string
	Set     Settings
	Restore []Setting // These follow the declaration and the policy again.
	Only    Scope     // Queues or Streams, or zero for either.
}

// Validate implements Command.
func (cmd *UpdateQueue) Validate() error {
	for _, setting := range cmd.Restore {
		if _, set := cmd.Set[setting]; set {
			return Refuse(Invalid, "the setting %s is both changed and restored; do one", setting)
		}
	}
	return cmp.Or(checkName("queue name", cmd.Name), cmd.Set.validate(Queues|Streams),
		checkCount("number of settings to restore", len(cmd.Restore), PageSize))
}

func (cmd *UpdateQueue) code(c *wire.Coder) {
	wire.String(c, &cmd.Name)
	cmd.Set.code(c)
	wire.List(c, &cmd.Restore, codeSetting)
	wire.Uint(c, &cmd.Only)
}

func (cmd *UpdateQueue) apply(c *call) error {
	q, err := c.useOnly(cmd.Only, cmd.Name, configure)
	if err != nil {
		return err
	}
	changed := Settings{}
	maps.Copy(changed, q.changed)
	maps.Copy(changed, cmd.Set)
	for _, setting := range cmd.Restore {
		delete(changed, setting)
	}
	after := configuration{declared: q.declared, changed: changed, flavor: q.flavor}
	if err := cmp.Or(cmd.Set.checkScope(q.scope()), c.mayDivert(q.name, q.scope(), cmd.Set, after), c.mayAim(q, after)); err != nil {
		return err
	}
	q.changed = changed
	before := q.rules
	q.combine(q.scope())
	c.followRules(q, before)
	c.retryDeadLetters(q.vhost)
	return nil
}

// followRules brings a running queue in line with its settings. The clocks of those that changed start again.
func (s *State) followRules(q *queue, before *rules) {
	if q.rules.value(Expires) != before.value(Expires) {
		q.lastUsed = s.latest
	}
	if q.rules.value(ConsumerTimeout) != before.value(ConsumerTimeout) {
		for _, holder := range inOrder(q.holders) {
			if holder.connection != nil {
				s.extend(holder)
			}
		}
	}
	if !q.rules.has(DedupeWindow) {
		q.seen = nil
	}
	if d := s.deadLetters[q.id]; d != nil {
		d.aimBy(q.rules)
		d.mayDrop = d.mayDrop && q.dropsDeadLetters()
	}
	s.touch(q)
}
