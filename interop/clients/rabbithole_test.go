//go:build interop

package clients

import (
	"errors"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"testing"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
	amqp "github.com/rabbitmq/amqp091-go"
)

// A resource is one kind of object, handled as Terraform's provider does: written through one node, read back through another
// and compared with what was written, then deleted until it is not found.
type resource struct {
	name           string
	create, delete func(*rabbithole.Client) (*http.Response, error)
	read           func(*rabbithole.Client) (any, error)
	want           any
	count          func(*rabbithole.Client) (int, error)
	listed         int
}

func counted[T any](list []T, err error) (int, error) { return len(list), err }

// notFound is what the provider makes of an empty list.
func notFound[T any](list []T, err error) (any, error) {
	if err == nil && len(list) == 0 {
		return nil, rabbithole.ErrorResponse{StatusCode: http.StatusNotFound}
	}
	return list, err
}

func resources() []resource {
	type (
		client = *rabbithole.Client
		table  = map[string]any
	)
	const v, u = "shop/staging", "app"
	arguments := table{"x-queue-type": "quorum", "x-delivery-limit": 5.0, "x-quorum-initial-group-size": 3.0}
	policy := rabbithole.Policy{Vhost: v, Name: "p", Pattern: "^orders", ApplyTo: "queues", Priority: 2, Definition: table{"message-ttl": 1e9, "queue-mode": "lazy"}}
	operator := rabbithole.OperatorPolicy{Vhost: v, Name: "p", Pattern: ".*", ApplyTo: "quorum_queues", Definition: table{"max-length": 100.0}}
	hash := rabbithole.Base64EncodedSaltedPasswordHashSHA256("secret")
	return []resource{
		{
			name: "vhost", want: []any{"staging", rabbithole.VhostTags{"a", "b"}, "quorum", false}, listed: 2,
			create: func(c client) (*http.Response, error) {
				return c.PutVhost(v, rabbithole.VhostSettings{Description: "staging", Tags: []string{"a", "b"}, DefaultQueueType: "quorum"})
			},
			read: func(c client) (any, error) {
				got, err := c.GetVhost(v)
				if err != nil {
					return nil, err
				}
				return []any{got.Description, got.Tags, got.DefaultQueueType, got.Tracing}, nil
			},
			count:  func(c client) (int, error) { return counted(c.ListVhosts()) },
			delete: func(c client) (*http.Response, error) { return c.DeleteVhost(v) },
		},
		{
			name: "vhost limits", want: []rabbithole.VhostLimitsInfo{{Vhost: v, Value: rabbithole.VhostLimitsValues{"max-queues": 9}}}, listed: 1,
			create: func(c client) (*http.Response, error) {
				return c.PutVhostLimits(v, rabbithole.VhostLimitsValues{"max-queues": 9})
			},
			read:  func(c client) (any, error) { return notFound(c.GetVhostLimits(v)) },
			count: func(c client) (int, error) { return counted(c.GetAllVhostLimits()) },
			delete: func(c client) (*http.Response, error) {
				return c.DeleteVhostLimits(v, rabbithole.VhostLimits{"max-queues"})
			},
		},
		{
			name: "user", listed: 3,
			want: &rabbithole.UserInfo{Name: u, PasswordHash: hash, HashingAlgorithm: rabbithole.HashingAlgorithmSHA256, Tags: []string{"management", "mine"}},
			create: func(c client) (*http.Response, error) {
				return c.PutUser(u, rabbithole.UserSettings{PasswordHash: hash, Tags: []string{"management", "mine"}})
			},
			read:   func(c client) (any, error) { return c.GetUser(u) },
			count:  func(c client) (int, error) { return counted(c.ListUsers()) },
			delete: func(c client) (*http.Response, error) { return c.DeleteUser(u) },
		},
		{
			name: "user limits", want: []rabbithole.UserLimitsInfo{{User: u, Value: rabbithole.UserLimitsValues{"max-channels": 9}}}, listed: 1,
			create: func(c client) (*http.Response, error) {
				return c.PutUserLimits(u, rabbithole.UserLimitsValues{"max-channels": 9})
			},
			read:  func(c client) (any, error) { return notFound(c.GetUserLimits(u)) },
			count: func(c client) (int, error) { return counted(c.GetAllUserLimits()) },
			delete: func(c client) (*http.Response, error) {
				return c.DeleteUserLimits(u, rabbithole.UserLimits{"max-channels"})
			},
		},
		{
			name: "permissions", want: rabbithole.PermissionInfo{User: u, Vhost: v, Write: "^orders$", Read: ".*"}, listed: 1,
			create: func(c client) (*http.Response, error) {
				return c.UpdatePermissionsIn(v, u, rabbithole.Permissions{Write: "^orders$", Read: ".*"})
			},
			read:   func(c client) (any, error) { return c.GetPermissionsIn(v, u) },
			count:  func(c client) (int, error) { return counted(c.ListPermissionsOf(u)) },
			delete: func(c client) (*http.Response, error) { return c.ClearPermissionsIn(v, u) },
		},
		{
			name: "topic permissions", want: []rabbithole.TopicPermissionInfo{{User: u, Vhost: v, Exchange: "orders", Write: "^order", Read: ".*"}}, listed: 1,
			create: func(c client) (*http.Response, error) {
				return c.UpdateTopicPermissionsIn(v, u, rabbithole.TopicPermissions{Exchange: "orders", Write: "^order", Read: ".*"})
			},
			read:   func(c client) (any, error) { return c.GetTopicPermissionsIn(v, u) },
			count:  func(c client) (int, error) { return counted(c.ListTopicPermissions()) },
			delete: func(c client) (*http.Response, error) { return c.ClearTopicPermissionsIn(v, u) },
		},
		{
			name: "policy", want: &policy, listed: 1,
			create: func(c client) (*http.Response, error) { return c.PutPolicy(v, "p", policy) },
			read:   func(c client) (any, error) { return c.GetPolicy(v, "p") },
			count:  func(c client) (int, error) { return counted(c.ListPolicies()) },
			delete: func(c client) (*http.Response, error) { return c.DeletePolicy(v, "p") },
		},
		{
			name: "operator policy", want: &operator, listed: 1,
			create: func(c client) (*http.Response, error) { return c.PutOperatorPolicy(v, "p", operator) },
			read:   func(c client) (any, error) { return c.GetOperatorPolicy(v, "p") },
			count:  func(c client) (int, error) { return counted(c.ListOperatorPoliciesIn(v)) },
			delete: func(c client) (*http.Response, error) { return c.DeleteOperatorPolicy(v, "p") },
		},
		{
			name: "exchange", want: []any{"topic", true, false, table{"alternate-exchange": "spare"}}, listed: 7,
			create: func(c client) (*http.Response, error) {
				return c.DeclareExchange(v, "orders", rabbithole.ExchangeSettings{Type: "topic", Durable: true, Arguments: table{"alternate-exchange": "spare"}})
			},
			read: func(c client) (any, error) {
				got, err := c.GetExchange(v, "orders")
				if err != nil {
					return nil, err
				}
				return []any{got.Type, got.Durable, got.AutoDelete, got.Arguments}, nil
			},
			count:  func(c client) (int, error) { return counted(c.ListExchangesIn(v)) },
			delete: func(c client) (*http.Response, error) { return c.DeleteExchange(v, "orders") },
		},
		queueResource(v, "orders", "quorum", arguments, 1),
		queueResource(v, "bare", "quorum", table{}, 2),
		queueResource(v, "log", "stream", table{"x-queue-type": "stream", "x-max-age": "7D"}, 3),
		bindingResource(rabbithole.BindingInfo{
			Vhost: v, Source: "orders", Destination: "orders", DestinationType: "queue", RoutingKey: "order.# /", Arguments: table{"region": "eu"},
		}, 4),
		bindingResource(rabbithole.BindingInfo{Vhost: v, Source: "orders", Destination: "amq.fanout", DestinationType: "exchange", Arguments: table{}}, 5),
	}
}

func queueResource(vhost, name, kind string, arguments map[string]any, listed int) resource {
	return resource{
		name: "queue " + name, want: []any{kind, true, arguments}, listed: listed,
		create: func(c *rabbithole.Client) (*http.Response, error) {
			return c.DeclareQueue(vhost, name, rabbithole.QueueSettings{Durable: true, Arguments: arguments})
		},
		read: func(c *rabbithole.Client) (any, error) {
			got, err := c.GetQueue(vhost, name)
			if err != nil {
				return nil, err
			}
			return []any{got.Type, got.Durable, got.Arguments}, nil
		},
		count: func(c *rabbithole.Client) (int, error) {
			page, err := c.PagedListQueuesWithParametersIn(vhost, url.Values{"page": {"1"}})
			return len(page.Items), err
		},
		delete: func(c *rabbithole.Client) (*http.Response, error) { return c.DeleteQueue(vhost, name) },
	}
}

// bindingResource knows its binding by the Location of its creation.
func bindingResource(b rabbithole.BindingInfo, listed int) resource {
	return resource{
		name: "binding to " + b.Destination, want: &b, listed: listed,
		create: func(c *rabbithole.Client) (*http.Response, error) {
			response, err := c.DeclareBinding(b.Vhost, b)
			if err == nil {
				b.PropertiesKey, err = url.PathUnescape(path.Base(response.Header.Get("Location")))
			}
			return response, err
		},
		read: func(c *rabbithole.Client) (any, error) {
			between := c.ListQueueBindingsBetween
			if b.DestinationType == "exchange" {
				between = c.ListExchangeBindingsBetween
			}
			found, err := between(b.Vhost, b.Source, b.Destination)
			if len(found) == 1 {
				return &found[0], err
			}
			return notFound(found, err)
		},
		count:  func(c *rabbithole.Client) (int, error) { return counted(c.ListBindingsIn(b.Vhost)) },
		delete: func(c *rabbithole.Client) (*http.Response, error) { return c.DeleteBinding(b.Vhost, b) },
	}
}

func TestRabbitHole(t *testing.T) {
	b := startBroker(t)
	var nodes [3]*rabbithole.Client
	for i := range nodes {
		nodes[i] = succeeds(rabbithole.NewClient("http://"+b.HTTPAddress(i), "guest", "guest"))(t)
	}
	change := func(r resource, do func(*rabbithole.Client) (*http.Response, error)) {
		response, err := do(nodes[0])
		if err != nil || response.StatusCode >= http.StatusMultipleChoices {
			t.Fatalf("changing the %s gave %v, %v", r.name, response, err)
		}
		_ = response.Body.Close()
	}
	all := resources()
	for _, r := range all {
		change(r, r.create)
		change(r, r.create)
		if got, err := r.read(nodes[1]); err != nil || !reflect.DeepEqual(got, r.want) {
			t.Errorf("the %s reads back as %+v (%v), want %+v", r.name, got, err, r.want)
		}
		if got, err := r.count(nodes[2]); err != nil || got != r.listed {
			t.Errorf("with the %s, its list has %d (%v), want %d", r.name, got, err, r.listed)
		}
	}
	watchWithRabbitHole(t, b, nodes[1])
	for i := range all {
		r := all[len(all)-1-i]
		change(r, r.delete)
		_, err := r.read(nodes[2])
		if refusal, _ := errors.AsType[rabbithole.ErrorResponse](err); refusal.StatusCode != http.StatusNotFound {
			t.Errorf("reading the deleted %s gave %v", r.name, err)
		}
	}
}

func succeeds[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

// watchWithRabbitHole reads what monitoring tools do, while a client of another node consumes.
func watchWithRabbitHole(t *testing.T, b broker, c *rabbithole.Client) {
	conn := succeeds(amqp.Dial("amqp://app:secret@" + b.AMQPAddress(0) + "/shop%2Fstaging"))(t)
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	deliveries := succeeds(succeeds(conn.Channel())(t).Consume("bare", "tag", false, false, false, false, nil))(t)
	routed := succeeds(c.PublishToExchange("shop/staging", "amq.default", rabbithole.PublishOptions{RoutingKey: "bare", Payload: "hello", PayloadEncoding: "string"}))(t)
	body := string((<-deliveries).Body)

	overview, queue := succeeds(c.Overview())(t), succeeds(c.GetQueue("shop/staging", "bare"))(t)
	connections, channels := succeeds(c.ListConnectionsOfUser("app"))(t), succeeds(c.ListChannels())(t)
	if len(connections) != 1 || len(channels) != 1 {
		t.Fatalf("there are the connections %v and the channels %v", connections, channels)
	}
	got := []any{
		routed.Routed, body, overview.QueueTotals.MessagesUnacknowledged, overview.ObjectTotals.Queues, queue.MessagesUnacknowledged,
		succeeds(c.GetConnection(connections[0].Name))(t).Channels, succeeds(c.GetChannel(channels[0].Name))(t).ConsumerCount,
		len(succeeds(c.ListConsumers())(t)), len(succeeds(c.ListNodes())(t)), succeeds(c.GetNode(queue.Node))(t).Name == queue.Leader,
		succeeds(c.Whoami())(t).Name, succeeds(c.GetClusterName())(t).Name, len(succeeds(c.ListShovels())(t)), len(succeeds(c.ListFederationUpstreams())(t)),
		succeeds(c.HealthCheckAlarms())(t).Status, succeeds(c.HealthCheckProtocolListener(rabbithole.AMQP091))(t).Status,
		succeeds(c.HealthCheckPortListener(uint(succeeds(c.ProtocolPorts())(t)["amqp"])))(t).Status,
	}
	if want := []any{true, "hello", 1, 3, 1, 1, 1, 1, 3, true, "guest", "ferry", 0, 0, "ok", "ok", "ok"}; !reflect.DeepEqual(got, want) {
		t.Errorf("rabbit-hole read %v, want %v", got, want)
	}
	response, err := c.CloseConnection(connections[0].Name)
	if err != nil {
		t.Fatal(err)
	}
	_ = response.Body.Close()
	if why := <-closed; why.Code != amqp.ConnectionForced {
		t.Errorf("the connection closed with %v", why)
	}
}
