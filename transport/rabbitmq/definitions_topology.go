package rabbitmq

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// This file translates a file's parameters, policies, exchanges, queues and bindings.

func (t *translation) globalParameter() error {
	t.ignore("global parameters describe the cluster that they come from", t.currentName())
	return nil
}

func (t *translation) parameter() error {
	var p Parameter
	if err := cmp.Or(read(t, &p), t.place(&p.VHost)); err != nil {
		return err
	}
	switch p.Component {
	case OperatorPolicyComponent:
		var policy policyEntry
		err := Decode(p.Value, &policy)
		policy.VHost, policy.Name = p.VHost, p.Name
		return cmp.Or(err, t.setPolicy(policy, true))
	case VHostLimitsComponent:
		var limits Table
		return cmp.Or(Decode(p.Value, &limits), t.limits("", p.VHost, limits))
	}
	t.ignore(ErrComponent(p.Component).Error(), nameIn(fmt.Sprintf("%.64s", p.Component), p.Name, p.VHost))
	return nil
}

// A policyEntry has the keys that RabbitMQ would refuse apart, where it does not look.
type policyEntry struct {
	Policy
	Own Table `json:"ferry_definition,omitempty"`
}

func (t *translation) policy() error {
	var p policyEntry
	if err := cmp.Or(read(t, &p), t.place(&p.VHost)); err != nil {
		return err
	}
	return t.setPolicy(p, false)
}

// setPolicy keeps one that is left with no key, since it still stands between its queues and the policies below it.
func (t *translation) setPolicy(p policyEntry, operator bool) error {
	name := nameIn("policy", p.Name, p.VHost)
	if p.Definition = append(p.Definition, p.Own...); len(p.Definition) == 0 {
		return errNoDefinition
	}
	p.Definition = slices.DeleteFunc(p.Definition, func(f message.Field) bool {
		if !isSetting(f.Name) {
			t.ignore(whyIgnored("policy key", f.Name), name)
		}
		return !isPolicyKey(f.Name)
	})
	cmd, err := p.command(operator)
	if err != nil {
		return err
	}
	return t.add(p.VHost, cmd)
}

func whyIgnored(what, key string) string {
	bare := strings.TrimPrefix(key, argumentPrefix)
	why := cmp.Or(whyAbsent(bare), "means nothing to Ferry")
	if slices.Contains(tuningKeys, bare) || typesOfArgument[key] != 0 && what != "policy key" {
		why = "tunes RabbitMQ's insides, and has no effect here"
	}
	return fmt.Sprintf("the %s %.64q %s", what, key, why)
}

// purposeArgument marks the queues and exchanges that federation makes for itself.
const purposeArgument = "x-internal-purpose"

var exchangeArguments = []string{fsm.AlternateExchange.String(), delayedTypeArgument, hashHeaderArgument, hashPropertyArgument}

const reasonOwn = "RabbitMQ or one of its plugins made this for itself"

func (t *translation) exchange() error {
	x := Exchange{Durable: true}
	if err := cmp.Or(read(t, &x), t.place(&x.VHost)); err != nil {
		return err
	}
	_, own := message.Table(x.Arguments).Get(purposeArgument)
	switch {
	case x.Name == "":
		t.omit(ToExchange, x.Name, x.VHost, "an exchange with no name is the default one, which every virtual host has")
		return nil
	case fsm.IsBuiltInExchange(x.Name):
		return nil
	case own || fsm.IsReservedExchange(x.Name):
		t.omit(ToExchange, x.Name, x.VHost, reasonOwn)
		return nil
	case strings.HasPrefix(x.Type, "x-") && !slices.Contains(ExchangeTypes, x.Type):
		t.omit(ToExchange, x.Name, x.VHost, fmt.Sprintf("Ferry has no exchanges of the type %.64q", x.Type))
		return nil
	}
	for _, f := range x.Arguments {
		if !slices.Contains(exchangeArguments, f.Name) {
			t.ignore(whyIgnored("argument", f.Name), nameIn(ToExchange, x.Name, x.VHost))
		}
	}
	cmd, err := x.Command()
	if err != nil {
		return err
	}
	return t.add(x.VHost, cmd)
}

func (t *translation) queue() error {
	q := struct {
		Queue
		Type      string `json:"type"` // rabbitmqctl gives it.
		Exclusive Flag   `json:"exclusive"`
	}{Queue: Queue{Durable: true}}
	if err := cmp.Or(read(t, &q), t.place(&q.VHost)); err != nil {
		return err
	}
	_, own := message.Table(q.Arguments).Get(purposeArgument)
	switch {
	case own || fsm.IsReservedQueue(q.Name):
		t.omit(ToQueue, q.Name, q.VHost, reasonOwn)
		return nil
	case bool(q.Exclusive):
		t.omit(ToQueue, q.Name, q.VHost, "an exclusive queue belongs to its connection")
		return nil
	}
	for _, f := range q.Arguments {
		if key, prefixed := strings.CutPrefix(f.Name, argumentPrefix); !prefixed || !isSetting(key) && f.Name != typeArgument && f.Name != partitionsArgument {
			t.ignore(whyIgnored("argument", f.Name), nameIn(ToQueue, q.Name, q.VHost))
		}
	}
	if _, known := t.queueTypes[q.VHost]; !known {
		t.queueTypes[q.VHost] = t.cluster.defaultQueueType(q.VHost)
	}
	// The queue exists where the file comes from, and older versions let it have the arguments of any type.
	cmd, err := q.Command(cmp.Or(q.Type, t.queueTypes[q.VHost]), func(string) (fsm.QueueKind, error) {
		t.ignore("the arguments of another type of queue have no effect, as in RabbitMQ", nameIn(ToQueue, q.Name, q.VHost))
		return fsm.QueueKind{Flavor: fsm.Classic}, nil
	})
	if err != nil {
		return err
	}
	return t.add(q.VHost, cmd)
}

func (t *translation) binding() error {
	var b Binding
	if err := cmp.Or(read(t, &b), t.place(&b.VHost)); err != nil {
		return err
	}
	isOmitted := func(kind, name string) bool {
		return t.omitted[objectName{kind, b.VHost, name}] || kind == ToExchange && strings.HasPrefix(name, "amq.rabbitmq.")
	}
	if b.Source == "" && b.DestinationType == ToQueue && b.RoutingKey == b.Destination {
		return nil // Every queue has this one.
	}
	if isOmitted(ToExchange, b.Source) || isOmitted(b.DestinationType, b.Destination) {
		t.ignore("one end of the binding is not imported", nameIn(fmt.Sprintf("binding from %.255q to", b.Source), b.Destination, b.VHost))
		return nil
	}
	cmd, err := b.Command()
	if err != nil {
		return err
	}
	return t.add(b.VHost, cmd)
}
