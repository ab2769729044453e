package rabbitmq

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/fsm"
)

// A Parameter is how operator policies and the limits of virtual hosts travel, and what plugins keep their settings in.
type Parameter struct {
	VHost     string          `json:"vhost,omitempty"`
	Component string          `json:"component"`
	Name      string          `json:"name"`
	Value     json.RawMessage `json:"value"`
}

// The components that Ferry has.
const (
	OperatorPolicyComponent = "operator_policy"
	VHostLimitsComponent    = "vhost-limits"
)

// ErrComponent refuses a parameter of any other component.
func ErrComponent(component string) error {
	switch component {
	case "shovel":
		return fsm.Refuse(fsm.Invalid, "Ferry has no shovels; move messages with `ferry queue move`, or in from RabbitMQ with `ferry migrate`")
	case "federation", "federation-upstream", "federation-upstream-set":
		return fsm.Refuse(fsm.Invalid, "Ferry has no federation; have a consumer of one cluster publish to the other")
	}
	return fsm.Refuse(fsm.Invalid, "Ferry has no component %.64q; it has %s and %s", component, OperatorPolicyComponent, VHostLimitsComponent)
}

// LimitCommands returns the commands that set the limits of either a user or a virtual host.
func LimitCommands(user, vhost string, limits fsm.Limits) (commands []fsm.Command) {
	for _, limit := range slices.Sorted(maps.Keys(limits)) {
		commands = append(commands, &fsm.SetLimit{User: user, VHost: vhost, Limit: limit, Value: limits[limit]})
	}
	return commands
}

// Parameter returns an operator policy as one.
func (p Policy) Parameter() Parameter { return policyEntry{Policy: p}.parameter() }

// LimitsParameter returns a virtual host's limits as one.
func LimitsParameter(info fsm.VHostInfo) Parameter {
	value, _ := json.Marshal(info.Limits) // They are numbers.
	return Parameter{info.Name, VHostLimitsComponent, "limits", value}
}
