package rabbitmq

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// An export is what is to be written. It is read a little at a time, so a binding may have come after its ends were listed.
type export struct {
	whole       bool
	vhosts      []fsm.VHostInfo
	users       []fsm.UserInfo
	policies    map[string][]fsm.Policy
	hasEnd      map[objectName]bool
	out         *bufio.Writer
	punctuation string // What goes before the next item.
}

// Export writes the cluster's definitions, or those of one virtual host, with an object on each line. It is for administrators.
// A refusal comes before anything is written.
func Export(ctx context.Context, n *node.Node, s *node.Session, user, vhost string, w io.Writer) error {
	caller := fsm.Caller{User: user, VHost: vhost}
	e, err := node.Query(ctx, s, func(state *fsm.State) (*export, error) { return beginExport(state, caller) })
	if err != nil {
		return err
	}
	e.out = bufio.NewWriterSize(w, 64<<10)
	e.writeHeading(vhost)
	if e.whole {
		e.writeAccess()
	}
	e.writePolicies()
	if err := e.writeTopology(n.Survey(ctx), caller); err != nil {
		return err
	}
	_, _ = e.out.WriteString("\n  ]\n}\n") // Flush has any error.
	if err := e.out.Flush(); err != nil {
		return err
	}
	n.Audit(caller, fsm.Changed("exported definitions", "vhost", vhost))
	return nil
}

func beginExport(state *fsm.State, caller fsm.Caller) (e *export, err error) {
	e = &export{whole: caller.VHost == "", policies: map[string][]fsm.Policy{}, hasEnd: map[objectName]bool{}, punctuation: "{"}
	if e.users, err = state.ListUsers(caller); err != nil {
		return nil, err
	}
	if e.whole {
		e.vhosts, err = state.ListVHosts(caller)
	} else {
		e.vhosts = make([]fsm.VHostInfo, 1)
		e.vhosts[0], err = state.DescribeVHost(caller)
	}
	for i := 0; i < len(e.vhosts) && err == nil; i++ {
		e.policies[e.vhosts[i].Name], err = state.ListPolicies(fsm.Caller{User: caller.User, VHost: e.vhosts[i].Name})
	}
	return e, err
}

func (e *export) write(before string, value any) {
	encoded, _ := json.Marshal(value)                  // These all have a JSON form.
	_, _ = e.out.WriteString(before + string(encoded)) // Flush has any error.
}

func (e *export) field(key string, value any) {
	e.write(e.punctuation+"\n  \""+key+"\": ", value)
	e.punctuation = ","
}

// list ends the list or field before it.
func (e *export) list(key string) (add func(item any)) {
	_, _ = e.out.WriteString(e.punctuation + "\n  \"" + key + "\": [") // Flush has any error.
	e.punctuation = "\n  ],"
	comma := ""
	return func(item any) {
		e.write(comma+"\n    ", item)
		comma = ","
	}
}

// named leaves the name out of an export of one virtual host, which can then go into another.
func (e *export) named(vhost string) string {
	if e.whole {
		return vhost
	}
	return ""
}

func (e *export) writeHeading(vhost string) {
	e.field("rabbit_version", Version)
	e.field("rabbitmq_version", Version)
	e.field("product_name", "Ferry")
	if e.whole {
		e.field("rabbitmq_definition_format", "cluster")
		return
	}
	e.field("rabbitmq_definition_format", "single_virtual_host")
	e.field("original_vhost_name", vhost)
	e.field("metadata", DescribeVHost(e.vhosts[0]).Metadata)
}

func (e *export) writeAccess() {
	add := e.list("vhosts")
	for _, v := range e.vhosts {
		add(DescribeVHost(v))
	}
	add = e.list("users")
	for _, u := range e.users {
		add(DescribeUser(u))
	}
	e.writeGrants("permissions", DescribePermissions)
	e.writeGrants("topic_permissions", DescribeTopicPermissions)
	e.list("global_parameters")
}

func (e *export) writeGrants(key string, of func(fsm.UserInfo) []Grant) {
	add := e.list(key)
	for _, u := range e.users {
		for _, g := range of(u) {
			add(g)
		}
	}
}

func (e *export) writePolicies() {
	add := e.list("parameters")
	for _, v := range e.vhosts {
		for _, p := range e.policies[v.Name] {
			if p.Operator {
				add(exportPolicy(e.named(v.Name), p).parameter())
			}
		}
		if limits := LimitsParameter(v); len(v.Limits) > 0 {
			limits.VHost = e.named(v.Name)
			add(limits)
		}
	}
	add = e.list("policies")
	for _, v := range e.vhosts {
		for _, p := range e.policies[v.Name] {
			if !p.Operator {
				add(exportPolicy(e.named(v.Name), p))
			}
		}
	}
}

// The keys that RabbitMQ refuses in a policy, and those that it also refuses in an operator policy.
var (
	ownPolicyKeys   = []string{"max-priority", "single-active-consumer", "retry-delay", "retry-max-delay", "dedupe-window", "dedupe-max-ids"}
	ownOperatorKeys = []string{"consumer-timeout", "max-age"}
)

func exportPolicy(vhost string, policy fsm.Policy) policyEntry {
	p := policyEntry{Policy: DescribePolicy(vhost, policy)}
	p.Definition = slices.DeleteFunc(p.Definition, func(f message.Field) bool {
		own := slices.Contains(ownPolicyKeys, f.Name) || policy.Operator && slices.Contains(ownOperatorKeys, f.Name)
		if own {
			p.Own = append(p.Own, f)
		}
		return own
	})
	if len(p.Definition) == 0 { // RabbitMQ refuses that, and this is its default.
		p.Definition = Table{IntegerField("queue-version", 2)}
	}
	return p
}

func (p policyEntry) parameter() Parameter {
	value, _ := json.Marshal(struct { // Every rule has a JSON form.
		Rule
		Own Table `json:"ferry_definition,omitempty"`
	}{p.Rule, p.Own})
	return Parameter{p.VHost, OperatorPolicyComponent, p.Name, value}
}

func (e *export) writeTopology(survey fsm.Survey, caller fsm.Caller) error {
	search, defaults := fsm.Search{AllVHosts: e.whole}, map[string]string{}
	for _, v := range e.vhosts {
		defaults[v.Name] = cmp.Or(v.DefaultQueueType, "classic")
	}
	exchanges, err := survey.Exchanges(caller, search)
	add := e.list("exchanges")
	for _, info := range exchanges.Items {
		if x := DescribeExchange(info); defaults[x.VHost] != "" {
			if e.hasEnd[objectName{ToExchange, x.VHost, x.Name}] = true; !fsm.IsBuiltInExchange(x.Name) {
				x.VHost = e.named(x.VHost)
				add(x)
			}
		}
	}
	add = e.list("queues")
	_, _, queuesErr := survey.EachQueue(caller, fsm.QueueSearch{Search: search}, func(info fsm.QueueInfo) error {
		if !info.Exclusive && defaults[info.VHost] != "" {
			e.hasEnd[objectName{ToQueue, info.VHost, info.Name}] = true
			q := exportQueue(info, defaults[info.VHost])
			q.VHost = e.named(q.VHost)
			add(q)
		}
		return nil
	})
	bindings, bindingsErr := survey.Bindings(caller, fsm.BindingSearch{Search: search})
	add = e.list("bindings")
	for _, info := range bindings.Items {
		b := DescribeBinding(e.named(info.VHost), info.Binding)
		if e.hasEnd[objectName{ToExchange, info.VHost, b.Source}] && e.hasEnd[objectName{b.DestinationType, info.VHost, b.Destination}] {
			add(b)
		}
	}
	return cmp.Or(err, queuesErr, bindingsErr)
}

// exportQueue names the type where the virtual host's default would be wrong.
func exportQueue(info fsm.QueueInfo, defaultType string) Queue {
	q, kind := DescribeQueue(info), TypeOf(info)
	given := NewArguments(message.Table(q.Arguments))
	if q.Native && !info.AutoDelete && given.Has(nameOf(fsm.DeliveryLimit, argumentPrefix)) {
		kind = "quorum" // RabbitMQ's classic queues refuse that argument.
	}
	if kind != defaultType && !given.Has(typeArgument) {
		q.Arguments = append(q.Arguments, TextField(typeArgument, kind))
	}
	return q
}
