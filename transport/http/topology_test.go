package http_test

import (
	"fmt"
	"net/url"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
)

func TestQueuesReadBackAsTheyWereWritten(t *testing.T) {
	o := newOperator(t)
	o.run(`
		PUT queues/$V/plain => 201
		PUT queues/$V/plain {"durable": "false", "arguments": []} => 204
		PUT queues/$V/plain {"durable": true} => 400 {"error": "bad_request", "reason": "...durable=false"}
		GET queues/$V/plain?columns=type,arguments,messages,message_stats.publish_details.rate,nonsense => 200 ={"type": "classic", "arguments": {}, "messages": 0, "message_stats": {"publish_details": {"rate": 0}}}

		PUT queues/$V/tuned {"durable": true, "arguments": {"x-queue-mode": "lazy", "x-message-ttl": 6e4, "mine": [1.5, null, {"a": true}]}} => 201
		GET queues/$V/tuned?columns=arguments => 200 ={"arguments": {"x-queue-mode": "lazy", "x-message-ttl": 60000, "mine": [1.5, null, {"a": true}]}}
		PUT queues/$V/log {"durable": true, "arguments": {"x-queue-type": "stream", "x-max-age": "7D"}} => 201
		GET queues/$V/log?columns=type,arguments => 200 ={"type": "stream", "arguments": {"x-queue-type": "stream", "x-max-age": "7D"}}

		PUT queues/$V/%2F => 201
		PUT queues/$V/%2E%2E => 201
		PUT queues/$V/a%2Fb%20é+%25 => 201
		GET queues/$V?columns=name => 200 =[{"name": ".."}, {"name": "/"}, {"name": "a/b é+%"}, {"name": "log"}, {"name": "plain"}, {"name": "tuned"}]
		GET queues/%2F/missing => 404 {"error": "Object Not Found", "reason": "...virtual host \"/\""}

		PUT queues/$V/bad {"arguments": {"x-message-ttl": "1"}} => 400 {"reason": "...x-message-ttl"}
		PUT queues/$V/bad {"arguments": {"a": 1, "a": 2}} => 400 {"reason": "...twice"}
		PUT queues/$V/bad {"durable": 1} => 400 {"reason": "...true or false"}
		PUT queues/$V/bad {durable} => 400 {"reason": "...not JSON"}
		PUT queues/$V/amq.mine => 401 {"error": "not_authorised"}
		PUT queues/missing/q => 404 {"error": "not_found"}
		POST queues/$V/plain => 405
		DELETE queues/$V/plain?if-empty=yes => 400
		DELETE queues/$V/plain => 204
		DELETE queues/$V/plain => 404`)
	o.run(`PUT queues/$V/bad {"padding": "` + strings.Repeat("x", 300<<10) + `"} => 413`)

	_, ch := o.dial()
	_, err := ch.QueueDeclare("tuned", true, false, false, false, amqp.Table{"x-message-ttl": int32(60000)})
	o.must(err)
}

func TestDefaultQueueTypeCountsThroughBothDoors(t *testing.T) {
	o := newOperator(t)
	o.run(`
		PUT vhosts/$V {"default_queue_type": "quorum"} => 204
		PUT queues/$V/lasting {"durable": true} => 201
		PUT queues/$V/passing => 201`)
	_, ch := o.dial()
	_, err := ch.QueueDeclare("wired", true, false, false, false, nil)
	o.must(err)
	o.run(`GET queues/$V?columns=type,arguments => 200 =[{"type": "quorum", "arguments": {}}, {"type": "classic", "arguments": {}}, {"type": "quorum", "arguments": {}}]`)
}

func TestNativeSettingsShowAsArguments(t *testing.T) {
	o := newOperator(t)
	conn, err := client.Dial(t.Context(), cluster.URL()+t.Name())
	o.must(err)
	defer func() { _ = conn.Close() }()
	_, err = conn.DeclareQueue(t.Context(), "jobs", client.MessageTTL(time.Minute), client.DeliveryLimit(3))
	o.must(err)
	o.must(conn.Admin().SetPolicy(t.Context(), client.Policy{
		Name: "cap", Pattern: "jobs", ApplyTo: client.ScopeClassicQueues, Operator: true, Settings: client.Settings{client.DeliveryLimit(2)},
	}))
	o.run(`
		GET queues/$V/jobs?columns=arguments,native,operator_policy => 200 ={"arguments": {"x-message-ttl": 60000, "x-delivery-limit": 3}, "native": true, "operator_policy": "cap"}
		PUT queues/$V/copy {"native": true, "arguments": {"x-message-ttl": 60000, "x-delivery-limit": 3}} => 201
		GET operator-policies/$V => 200 =[{"vhost": "$V", "name": "cap", "pattern": "jobs", "apply-to": "classic_queues", "priority": 0, "definition": {"delivery-limit": 2}}]`)
	info, err := conn.Queue("jobs").Info(t.Context())
	if o.must(err); info.Configuration.Source("delivery_limit") != client.SourceOperatorPolicy {
		t.Errorf("the configuration is %+v", info.Configuration)
	}
	o.must(conn.Admin().DeleteOperatorPolicy(t.Context(), "cap"))
	o.run(`GET operator-policies/$V/cap => 404`)
}

func TestListsArePagedFilteredAndSorted(t *testing.T) {
	o := newOperator(t)
	for i, name := range []string{"Apple", "banana", "cherry"} {
		o.run(fmt.Sprintf(`PUT queues/$V/%s {"arguments": {"x-max-length": %d}} => 201`, name, 10-i))
	}
	o.run(`
		POST exchanges/$V/amq.default/publish {"routing_key": "banana", "payload": ""} => 200
		GET queues/$V?page=2&page_size=2&columns=name => 200 ={"items": [{"name": "cherry"}], "item_count": 1, "filtered_count": 3, "total_count": 3, "page": 2, "page_size": 2, "page_count": 2}
		GET queues/$V?page=1&use_regex=true&pagination=false&name=%5E(a|c)&page_size=100 => 200 {"items": [{"name": "Apple"}, {"name": "cherry"}], "page_count": 1, "total_count": 3}
		GET queues/$V?page=1&use_regex=true&name=%5E(%3F!a) => 200 {"items": [{"name": "banana"}, {"name": "cherry"}]}
		GET queues/$V?page=1&name=NAN => 200 {"items": [{"name": "banana", "messages": 1, "messages_ready": 1, "message_stats": {"publish": 1}}]}
		GET queues/$V?page=1&name=none => 200 {"items": [], "page_count": 0}
		GET queues/$V?sort_reverse=true => 200 [{"name": "cherry"}, {"name": "banana"}, {"name": "Apple"}]
		GET queues/$V?sort=messages&sort_reverse=true&page=1&page_size=1 => 200 {"items": [{"name": "banana"}]}
		GET queues/$V?sort=messages&page=3&page_size=1 => 200 {"items": [{"name": "banana"}]}
		GET queues/$V?sort=arguments.x-max-length&page=1&page_size=2 => 200 {"items": [{"name": "cherry"}, {"name": "banana"}], "filtered_count": 3}
		GET exchanges/$V?page=1&name=amq.&page_size=1&sort=type&sort_reverse=true => 200 {"items": [{"name": "amq.topic"}], "filtered_count": 5, "total_count": 6}
		GET vhosts?page=1&name=$V => 200 {"items": [{"name": "$V", "messages": 1}]}
		GET queues/$V?page=3&page_size=2 => 400 {"error": "page_out_of_range"}
		GET queues/$V?page=0 => 400 {"error": "invalid_pagination_parameters"}
		GET queues/$V?page=1&page_size=501 => 400
		GET queues/$V?page=1&use_regex=true&name=( => 400 {"reason": "...regular expression"}
		GET users?page=1&use_regex=true&name=( => 400 {"reason": "...regular expression"}
		GET queues/missing => 404`)

	_, ch := o.dial()
	const many = 600 // More than are described at once.
	for i := range many {
		_, err := ch.QueueDeclare(fmt.Sprint("many-", i), false, false, false, i < many-1, nil)
		o.must(err)
	}
	o.run(`GET queues/$V => 200 [{}` + strings.Repeat(`, {}`, many+2) + `]`)
	o.run(`GET queues/$V?sort=arguments.x-max-length&sort_reverse=true&page=2&page_size=2&columns=name => 200 {"items": [{"name": "cherry"}, {"name": "many-99"}]}`)
}

func TestExchangesAndBindings(t *testing.T) {
	o := newOperator(t)
	o.run(`
		PUT exchanges/$V/x {"type": "topic", "durable": true, "arguments": {"alternate-exchange": "spare", "mine": 1}} => 201
		PUT exchanges/$V/x {"type": "fanout"} => 400
		PUT exchanges/$V/later {"type": "x-delayed-message", "arguments": {"x-delayed-type": "direct"}} => 201
		PUT exchanges/$V/odd {"type": "x-random"} => 400 {"reason": "...use one of"}
		GET exchanges/$V/x => 200 ={"name": "x", "vhost": "$V", "type": "topic", "durable": true, "auto_delete": false, "internal": false, "arguments": {"alternate-exchange": "spare", "mine": 1}}
		GET exchanges/$V/later => 200 {"type": "x-delayed-message"}
		GET exchanges/$V/amq.default => 200 {"name": "", "type": "direct"}
		DELETE exchanges/$V/amq.direct => 401
		PUT queues/$V/q => 201
		POST bindings/$V/e/x/q/missing => 404
		POST bindings/$V/e/amq.default/q/q => 401
		DELETE bindings/$V/e/amq.default/q/q/q => 401
		POST bindings/$V/e/x/e/later {"routing_key": "order.#"} => 201
		GET exchanges/$V/later/bindings/destination => 200 =[{"source": "x", "vhost": "$V", "destination": "later", "destination_type": "exchange", "routing_key": "order.#", "arguments": {}, "properties_key": "order.%23"}]
		GET bindings/$V/e/x/e/later/order.%2523 => 200
		GET bindings/$V/e/x/e/later/order.%23 => 200
		GET exchanges/$V/amq.default/bindings/source => 200 [{"source": "", "destination": "q", "routing_key": "q"}]
		GET bindings/$V => 200 [{"source": ""}, {"source": "x"}]
		GET bindings/$V?page=1&page_size=1 => 200 {"items": [{"source": ""}], "page_count": 2, "total_count": 2}
		GET bindings/$V?page=2&page_size=1 => 200 {"items": [{"source": "x"}], "page_count": 2}
		GET bindings/$V?page=1&page_size=2 => 200 {"items": [{"source": ""}, {"source": "x"}]}
		GET bindings/$V?page=1&page_size=1&sort_reverse=true => 200 {"items": [{"source": "x"}]}
		DELETE exchanges/$V/x?if-unused=true => 400`)

	bodies := []string{`{}`, `{"routing_key": "~"}`, `{"routing_key": "a b/+é%"}`, `{"arguments": {"b": 1, "a": 2, "x-selector": "n > 1"}}`, `{"arguments": {"b": 2}}`}
	var keys []string
	for _, body := range bodies {
		_, _, header := o.call("POST", "bindings/$V/e/x/q/q", body)
		keys = append(keys, strings.TrimPrefix(header.Get("Location"), "q/"))
	}
	for i, escaped := range keys {
		key, err := url.PathUnescape(escaped)
		o.must(err)
		o.run(`GET bindings/$V/e/x/q/q/` + escaped + ` => 200 ` + bodies[i])
		o.run(`GET bindings/$V/e/x/q/q/` + escaped + ` => 200 {"properties_key": "` + key + `"}`)
		o.run(`DELETE bindings/$V/e/x/q/q/` + escaped + ` => 204`)
	}
	o.run(`
		DELETE bindings/$V/e/x/q/q/~ => 404
		GET queues/$V/q/bindings => 200 [{"source": ""}]
		DELETE exchanges/$V/x => 204
		GET exchanges/$V/x => 404`)
}

func TestPoliciesReachExistingQueues(t *testing.T) {
	o := newOperator(t)
	o.run(`
		PUT queues/$V/classic => 201
		PUT queues/$V/quorum {"durable": true, "arguments": {"x-queue-type": "quorum"}} => 201
		PUT policies/$V/p {"pattern": "^(?!quo).*", "definition": {"max-length": 9}} => 201
		GET queues/$V => 200 [{"policy": "p"}, {"policy": null}]
		PUT policies/$V/p {"pattern": "", "apply-to": "quorum_queues", "priority": 3, "definition": {"max-length": 9, "max-age": "1D", "target-group-size": 3}} => 204
		GET policies/$V/p => 200 ={"vhost": "$V", "name": "p", "pattern": "", "apply-to": "quorum_queues", "priority": 3, "definition": {"max-length": 9, "max-age": "1D", "target-group-size": 3}}`)
	o.run(strings.Repeat(`POST exchanges/$V//publish {"routing_key": "quorum", "payload": ""} => 200`+"\n", 3))
	o.run(`
		PUT operator-policies/$V/p {"pattern": "^q", "apply-to": "queues", "definition": {"max-length": 2}} => 201
		GET queues/$V => 200 [{"policy": null}, {"policy": "p", "operator_policy": "p", "messages": 2, "effective_policy_definition": {"max-length": 2, "max-age": "1D"}}]
		PUT operator-policies/$V/bad {"pattern": "q", "definition": {"dead-letter-exchange": "x"}} => 400 {"reason": "...only limits"}
		PUT policies/$V/bad {"pattern": "q", "definition": {"ha-mode": "all"}} => 400 {"reason": "...replicated"}
		PUT policies/$V/bad {"pattern": "q", "definition": {"x-max-length": 1}} => 400 {"reason": "...unknown"}
		PUT policies/$V/bad {"pattern": "q", "definition": {"max-length": -1}} => 400
		PUT policies/$V/bad {"pattern": "q", "definition": {}} => 400
		PUT policies/$V/bad {"definition": {"max-length": 1}} => 400 {"reason": "...no pattern"}
		PUT policies/$V/bad {"pattern": "q", "priority": "1", "definition": {"max-length": 1}} => 400 {"reason": "...priority has the wrong type"}
		DELETE policies/$V/p => 204
		DELETE policies/$V/p => 404
		GET policies/$V => 200 []
		GET operator-policies/$V => 200 [{"apply-to": "queues"}]

		GET parameters/operator_policy/$V => 200 [{"name": "p", "value": {"pattern": "^q", "definition": {"max-length": 2}}}]
		GET parameters/vhost-limits/$V/limits => 404
		PUT vhost-limits/$V/max-queues {"value": 9} => 204
		GET parameters/vhost-limits/$V/limits => 200 {"value": {"max-queues": 9}}
		DELETE parameters/vhost-limits/$V/limits => 400 {"reason": "...path of its own"}
		GET parameters/shovel => 200 []
		PUT parameters/shovel/$V/s {"value": {}} => 400 {"reason": "...no shovels"}
		PUT parameters/federation-upstream/$V/u {"value": {}} => 400 {"reason": "...no federation"}
		GET parameters/shovel/$V/s => 404
		GET shovels => 200 []`)
}
