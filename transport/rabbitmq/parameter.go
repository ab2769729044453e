package rabbitmq

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// A Parameter is how operator policies and the limits of virtual hosts travel, and what plugins keep their settings in.
type Parameter struct {
	VHost     string          `json:"vhost"`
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

// Commands returns the commands that set the parameter, for a caller in its virtual host.
func (p Parameter) Commands() ([]fsm.Command, error) {
	switch p.Component {
	case OperatorPolicyComponent:
		var policy Policy
		if err := Decode(p.Value, &policy); err != nil {
			return nil, err
		}
		policy.Name = p.Name
		cmd, err := policy.Command(true)
		return []fsm.Command{cmd}, err
	case VHostLimitsComponent:
		var limits Table
		err := Decode(p.Value, &limits)
		given, values := NewArguments(message.Table(limits)), fsm.Limits{}
		for _, field := range limits {
			values[fsm.Limit(field.Name)], _ = given.Integer(field.Name)
		}
		return LimitCommands("", p.VHost, values), cmp.Or(err, given.err)
	}
	return nil, ErrComponent(p.Component)
}

// LimitCommands returns the commands that set the limits of either a user or a virtual host.
func LimitCommands(user, vhost string, limits fsm.Limits) (commands []fsm.Command) {
	for _, limit := range slices.Sorted(maps.Keys(limits)) {
		commands = append(commands, &fsm.SetLimit{User: user, VHost: vhost, Limit: limit, Value: limits[limit]})
	}
	return commands
}

// Parameter returns an operator policy as one.
func (p Policy) Parameter() Parameter {
	value, _ := json.Marshal(p.Rule) // Every rule has a JSON form.
	return Parameter{p.VHost, OperatorPolicyComponent, p.Name, value}
}

// LimitsParameter returns a virtual host's limits as one.
func LimitsParameter(info fsm.VHostInfo) Parameter {
	value, _ := json.Marshal(info.Limits) // They are numbers.
	return Parameter{info.Name, VHostLimitsComponent, "limits", value}
}
