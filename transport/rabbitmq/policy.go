package rabbitmq

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// A Policy is a policy or an operator policy.
type Policy struct {
	VHost string `json:"vhost,omitempty"`
	Name  string `json:"name"`
	Rule
}

// A Rule is what a policy says.
type Rule struct {
	Pattern    *string `json:"pattern"` // An empty one matches everything, and none is an error.
	ApplyTo    string  `json:"apply-to"`
	Definition Table   `json:"definition"`
	Priority   int32   `json:"priority"`
}

type target struct {
	scope  fsm.Scope
	flavor fsm.Flavor
}

// In RabbitMQ a stream is a type of queue.
var targets = map[string]target{
	"all": {scope: fsm.Everything}, "exchanges": {scope: fsm.Exchanges}, "queues": {scope: fsm.Queues | fsm.Streams}, "streams": {scope: fsm.Streams},
	"classic_queues": {fsm.Queues, fsm.Classic}, "quorum_queues": {fsm.Queues, fsm.Quorum},
}

// tuningKeys are taken, and have no effect.
var tuningKeys = []string{
	"queue-mode", "queue-version", "queue-leader-locator", "queue-master-locator", "target-group-size", "initial-cluster-size",
	"max-in-memory-length", "max-in-memory-bytes", "stream-max-segment-size-bytes", "stream-filter-size-bytes",
}

// isSetting reports whether a policy's key, or a queue's argument without its prefix, has an effect.
func isSetting(key string) bool {
	setting, err := fsm.ParseSetting(key)
	return err == nil && nameOf(setting, "") == key || key == nameOf(fsm.DeadLetterKey, "") || key == "dead-letter-strategy"
}

func isPolicyKey(key string) bool { return isSetting(key) || slices.Contains(tuningKeys, key) }

// whyAbsent explains a key that is for a feature which Ferry does without. For any other it returns "".
func whyAbsent(key string) string {
	switch {
	case strings.HasPrefix(key, "ha-"):
		return "is for mirrored queues, and every queue is replicated here"
	case strings.HasPrefix(key, "federation-"):
		return "is for federation, which Ferry does not have"
	}
	return ""
}

func checkPolicyKey(key string) error {
	if isPolicyKey(key) {
		return nil
	}
	if why := whyAbsent(key); why != "" {
		return fsm.Refuse(fsm.Invalid, "the policy key %.64q %s; leave it out", key, why)
	}
	return fsm.Refuse(fsm.Invalid, "the policy key %.64q is unknown; check its spelling, and leave off any x-", key)
}

// Command returns the command that sets the policy. As in RabbitMQ, it may have keys that nothing which it matches has a use for.
func (p Policy) Command(operator bool) (*fsm.SetPolicy, error) {
	cmd, err := p.command(operator)
	if err == nil && len(p.Definition) == 0 {
		return nil, errNoDefinition
	}
	return cmd, err
}

var errNoDefinition = fsm.Refuse(fsm.Invalid, `the policy has no definition; give one such as {"max-length": 1000}`)

func (p Policy) command(operator bool) (*fsm.SetPolicy, error) {
	to, known := targets[cmp.Or(p.ApplyTo, "all")]
	switch {
	case !known:
		return nil, fsm.Refuse(fsm.Invalid, "apply-to %.64q is unknown; use one of %s", p.ApplyTo, strings.Join(slices.Sorted(maps.Keys(targets)), ", "))
	case p.Pattern == nil:
		return nil, fsm.Refuse(fsm.Invalid, "the policy has no pattern; to match every name, use \".*\"")
	}
	for _, field := range p.Definition {
		if err := checkPolicyKey(field.Name); err != nil {
			return nil, err
		}
	}
	given := &Arguments{table: message.Table(p.Definition), of: "policy key"}
	checkTuning(given, "")
	given.duration(fsm.ConsumerTimeout.String())
	settings := readAlternate(given, readSettings(given, ""))
	maps.DeleteFunc(settings, func(setting fsm.Setting, _ fsm.Value) bool { return !setting.IsFor(to.scope) })
	return &fsm.SetPolicy{Policy: fsm.Policy{
		Name: p.Name, Pattern: *p.Pattern, Scope: to.scope, Flavor: to.flavor, Priority: int(p.Priority), Operator: operator,
		Settings: settings, AtLeastOnce: atLeastOnce(given, ""), Wording: fsm.NewWording(given.table),
	}}, given.err
}

// DescribePolicy is the reverse of Command.
func DescribePolicy(vhost string, p fsm.Policy) Policy {
	definition, worded := p.Wording.Table()
	if !worded {
		if definition = tableOf(p.Settings, ""); p.AtLeastOnce {
			definition = append(definition, TextField("dead-letter-strategy", "at-least-once"))
		}
	}
	described := Policy{VHost: vhost, Name: p.Name, Rule: Rule{&p.Pattern, "queues", Table(definition), int32(p.Priority)}}
	for name, to := range targets {
		if to == (target{p.Scope, p.Flavor}) {
			described.ApplyTo = name
		}
	}
	return described
}

// EffectiveDefinition merges the definitions of a queue's policy and operator policy. The lower number wins, and otherwise the operator.
func EffectiveDefinition(policy, operator Table) Table {
	merged := slices.Clone(policy)
	for _, field := range operator {
		if i := slices.IndexFunc(merged, func(f message.Field) bool { return f.Name == field.Name }); i < 0 {
			merged = append(merged, field)
		} else if had := merged[i].Value; field.Value.Kind != message.KindInt || uint64(field.Value.Number) < uint64(had.Number) {
			merged[i] = field
		}
	}
	return merged
}
