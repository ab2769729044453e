package client

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Policy gives settings to all the queues, streams and exchanges that match it, now or later. Of several that match,
// only the one with the highest priority applies, or among equals the first by name.
type Policy struct {
	Name string `json:"name"`
	// Pattern is a regular expression (RE2, not anchored) on names.
	Pattern  string      `json:"pattern"`
	ApplyTo  PolicyScope `json:"apply_to"`
	Priority int32       `json:"priority"`
	// Each queue, stream and exchange takes those of the Settings that are for its kind.
	Settings Settings `json:"settings"`
	// Operator policies have names of their own, and one of them applies beside the ordinary policy.
	// They give only limits, which nothing else can lift, and overflow. Only administrators set them.
	Operator bool `json:"operator,omitempty"`
	// AtLeastOnce is RabbitMQ's dead-letter-strategy: the queues that its clients declared park a dead letter with nowhere to go, as others always do.
	AtLeastOnce bool `json:"at_least_once,omitempty"`
}

// A PolicyScope says what a policy may match.
type PolicyScope int

// The scopes.
const (
	ScopeAll       = PolicyScope(api.PolicyScope_POLICY_SCOPE_UNSPECIFIED)
	ScopeQueues    = PolicyScope(api.PolicyScope_POLICY_SCOPE_QUEUES)
	ScopeStreams   = PolicyScope(api.PolicyScope_POLICY_SCOPE_STREAMS)
	ScopeExchanges = PolicyScope(api.PolicyScope_POLICY_SCOPE_EXCHANGES)
	// ScopeQuorumQueues is for those that a RabbitMQ client declared as such, and ScopeClassicQueues for all other queues.
	ScopeQuorumQueues  = PolicyScope(api.PolicyScope_POLICY_SCOPE_QUORUM_QUEUES)
	ScopeClassicQueues = PolicyScope(api.PolicyScope_POLICY_SCOPE_CLASSIC_QUEUES)
	// ScopeQueuesAndStreams is what RabbitMQ's tools mean by "queues".
	ScopeQueuesAndStreams = PolicyScope(api.PolicyScope_POLICY_SCOPE_QUEUES_AND_STREAMS)
)

var scopeNames = enum[PolicyScope]{
	ScopeAll: "all", ScopeQueues: "queues", ScopeStreams: "streams", ScopeExchanges: "exchanges",
	ScopeClassicQueues: "classic_queues", ScopeQuorumQueues: "quorum_queues", ScopeQueuesAndStreams: "queues_and_streams",
}

// String gives the scope's name, such as "all" or "quorum_queues".
func (s PolicyScope) String() string { return scopeNames.name(s) }

// MarshalText gives the scope's name.
func (s PolicyScope) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText reads a scope's name.
func (s *PolicyScope) UnmarshalText(name []byte) (err error) {
	*s, err = scopeNames.parse(string(name), "a policy's scope")
	return err
}

// SetPolicy creates or replaces a policy of the Conn's virtual host. The tag [Policymaker] suffices, but for an operator policy.
func (a Admin) SetPolicy(ctx context.Context, p Policy) error {
	settings, err := p.Settings.toAPI()
	if err != nil {
		return err
	}
	_, err = call(ctx, a.conn, idempotent, (*link).SetPolicy, &api.SetPolicyRequest{Policy: &api.Policy{
		Name: p.Name, Pattern: p.Pattern, ApplyTo: api.PolicyScope(p.ApplyTo), Priority: p.Priority, Settings: settings, Operator: p.Operator,
		AtLeastOnce: p.AtLeastOnce,
	}})
	return err
}

// DeletePolicy deletes a policy. Deleting a missing one succeeds. The tag [Policymaker] suffices.
func (a Admin) DeletePolicy(ctx context.Context, name string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).DeletePolicy, &api.DeletePolicyRequest{Name: name})
	return err
}

// DeleteOperatorPolicy deletes an operator policy. Deleting a missing one succeeds.
func (a Admin) DeleteOperatorPolicy(ctx context.Context, name string) error {
	_, err := call(ctx, a.conn, idempotent, (*link).DeletePolicy, &api.DeletePolicyRequest{Name: name, Operator: true})
	return err
}

// Policies lists the policies of the Conn's virtual host by name, operator policies last.
// Anyone who may list its queues may call it.
func (a Admin) Policies(ctx context.Context) ([]Policy, error) {
	response, err := call(ctx, a.conn, readOnly, (*link).ListPolicies, &api.ListPoliciesRequest{})
	return lists.Map(response.GetPolicies(), func(p *api.Policy) Policy {
		return Policy{
			Name:        p.GetName(),
			Pattern:     p.GetPattern(),
			ApplyTo:     PolicyScope(p.GetApplyTo()),
			Priority:    p.GetPriority(),
			Settings:    settingsFromAPI(p.GetSettings()),
			Operator:    p.GetOperator(),
			AtLeastOnce: p.GetAtLeastOnce(),
		}
	}), err
}
