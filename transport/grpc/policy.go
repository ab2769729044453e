package grpc

import (
	"context"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/lists"
)

type policyScope struct {
	scope  fsm.Scope
	flavor fsm.Flavor
}

var policyScopes = map[api.PolicyScope]policyScope{
	api.PolicyScope_POLICY_SCOPE_UNSPECIFIED:        {scope: fsm.Everything},
	api.PolicyScope_POLICY_SCOPE_QUEUES:             {scope: fsm.Queues},
	api.PolicyScope_POLICY_SCOPE_STREAMS:            {scope: fsm.Streams},
	api.PolicyScope_POLICY_SCOPE_EXCHANGES:          {scope: fsm.Exchanges},
	api.PolicyScope_POLICY_SCOPE_CLASSIC_QUEUES:     {fsm.Queues, fsm.Classic},
	api.PolicyScope_POLICY_SCOPE_QUORUM_QUEUES:      {fsm.Queues, fsm.Quorum},
	api.PolicyScope_POLICY_SCOPE_QUEUES_AND_STREAMS: {scope: fsm.Queues | fsm.Streams},
}

func (a *admin) SetPolicy(ctx context.Context, req *api.SetPolicyRequest) (*api.SetPolicyResponse, error) {
	p := req.GetPolicy()
	to := policyScopes[p.GetApplyTo()]
	_, err := do(ctx, a.node, &fsm.SetPolicy{Policy: fsm.Policy{
		Name: p.GetName(), Pattern: p.GetPattern(), Scope: to.scope, Flavor: to.flavor, Operator: p.GetOperator(),
		Priority: int(p.GetPriority()), Settings: fromSettings(p.GetSettings()), AtLeastOnce: p.GetAtLeastOnce(),
	}})
	return &api.SetPolicyResponse{}, err
}

func (a *admin) DeletePolicy(ctx context.Context, req *api.DeletePolicyRequest) (*api.DeletePolicyResponse, error) {
	_, err := do(ctx, a.node, &fsm.DeletePolicy{Name: req.GetName(), Operator: req.GetOperator()})
	return &api.DeletePolicyResponse{}, err
}

func (a *admin) ListPolicies(ctx context.Context, _ *api.ListPoliciesRequest) (*api.ListPoliciesResponse, error) {
	policies, err := query(ctx, a.node, (*fsm.State).ListPolicies)
	return &api.ListPoliciesResponse{Policies: lists.Map(policies, func(p fsm.Policy) *api.Policy {
		converted := &api.Policy{
			Name: p.Name, Pattern: p.Pattern, Priority: int32(p.Priority), Settings: toSettings(p.Settings), Operator: p.Operator, AtLeastOnce: p.AtLeastOnce,
		}
		for named, scope := range policyScopes {
			if scope == (policyScope{p.Scope, p.Flavor}) {
				converted.ApplyTo = named
			}
		}
		return converted
	})}, err
}
