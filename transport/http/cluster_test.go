package http_test

import (
	"net/url"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/ferrytest"
)

func TestClientsAreListedAndClosedThroughAnyNode(t *testing.T) {
	o := newOperator(t)
	o.run(`
		PUT queues/$V/q => 201
		POST exchanges/$V/amq.default/publish {"routing_key": "q", "payload": ""} => 200`)
	conn, ch := o.dial()
	o.must(ch.Qos(7, 0, false))
	deliveries, err := ch.Consume("q", "tag", false, false, false, false, nil)
	o.must(err)
	<-deliveries
	name := conn.LocalAddr().String() + " -> " + conn.RemoteAddr().String()
	o.run(strings.NewReplacer("$PATH", url.PathEscape(name), "$NAME", name).Replace(`
		GET vhosts/$V/connections => 200 [{"name": "$NAME", "node": "n1", "user": "guest", "protocol": "AMQP 0-9-1", "channels": 1, "peer_host": "127.0.0.1"}]
		GET connections/$PATH => 200 {"vhost": "$V", "state": "running", "client_properties": {"connection_name": "worker"}}
		GET connections/$PATH/channels => 200 [{"name": "$NAME (1)", "connection_details": {"name": "$NAME"}}]
		GET channels/$PATH%20(1) => 200 {"number": 1, "prefetch_count": 7, "consumer_count": 1, "messages_unacknowledged": 1}
		GET channels/$PATH%20(2) => 404
		GET channels/nonsense => 404
		GET consumers/$V => 200 [{"consumer_tag": "tag", "ack_required": true, "queue": {"name": "q"}, "channel_details": {"connection_name": "$NAME"}}]
		GET queues/$V/q => 200 {"consumers": 1, "messages": 1, "messages_ready": 0, "messages_unacknowledged": 1, "consumer_details": [{"consumer_tag": "tag"}]}
		PUT users/$V {"password": "secret", "tags": "management"} => 201
		PUT permissions/$V/$V {"configure": "", "write": "", "read": ""} => 201`))
	o.as("$V:secret").run(`
		GET connections => 200 []
		GET overview => 200 {"object_totals": {"connections": 0, "queues": 1, "exchanges": 6}, "queue_totals": {"messages": 1}, "message_stats": {"deliver_get": 1}}`)

	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	o.with("X-Reason", "maintenance").run(`DELETE connections/` + url.PathEscape(name) + ` => 204`)
	if why := <-closed; why.Code != amqp.ConnectionForced || !strings.Contains(why.Reason, "maintenance") {
		t.Errorf("the connection closed with %v", why)
	}
	o.run(`DELETE connections/` + url.PathEscape(name) + ` => 404`)
}

func TestNodesAndHealth(t *testing.T) {
	o := newOperator(t)
	o.run(`
		GET nodes?columns=name,mem_alarm,disk_free_alarm,partitions&page=1&page_size=1 => 200 {"items": [{"name": "n1", "mem_alarm": false, "disk_free_alarm": false, "partitions": []}], "total_count": 3}
		GET nodes/n4 => 404
		PUT cluster-name {"name": "shop"} => 204
		GET cluster-name/ => 200 ={"name": "shop"}
		GET overview => 200 {"cluster_name": "shop", "product_name": "Ferry", "rabbitmq_version": "3.13.0"}
		GET global-parameters => 200 =[{"name": "cluster_name", "value": "shop"}]
		PUT global-parameters/cluster_name {"name": "cluster_name", "value": "store"} => 204
		GET global-parameters/cluster_name => 200 {"value": "store"}
		PUT global-parameters/mine {"value": {}} => 400 {"reason": "...only cluster_name"}
		GET global-parameters/mine => 404
		GET version => 200 "3.13.0"
		GET health/checks/below-node-connection-limit => 200
		GET health/checks/certificate-expiration/9/years => 200
		GET health/checks/certificate-expiration/9/ages => 400
		GET health/checks/alarms => 200 ={"status": "ok"}
		GET health/checks/local-alarms => 200
		GET health/checks/virtual-hosts => 200
		GET health/checks/protocol-listener/amqp091 => 200
		GET health/checks/protocol-listener/amqp,mqtt => 503 {"status": "failed", "missing": "mqtt", "protocols": ["amqp", "grpc", "http", "rocketmq"]}
		GET health/checks/port-listener/1 => 503 {"status": "failed", "missing": 1}
		GET health/checks/port-listener/x => 400
		GET aliveness-test/$V => 200 ={"status": "ok"}
		GET aliveness-test/missing => 404
		GET /debug/pprof/ => 200
		GET /debug/pprof/heap => 200
		GET /debug/pprof/cmdline => 404`)
	o.await("vhosts/$V", `"cluster_state":{"n1":"running","n2":"running","n3":"running"}`)
	o.await("nodes/n3", `"running":true`)
	o.await("health/checks/node-is-quorum-critical", `"ok"`)
	if conn, _ := o.dial(); conn.Properties["cluster_name"] != "store" {
		t.Errorf("AMQP calls the cluster %v", conn.Properties["cluster_name"])
	}
}

func TestHealthFollowsTheMajority(t *testing.T) {
	t.Parallel()
	own := ferrytest.StartCluster(t, nodes)
	o := operator{T: t, login: "guest:guest", calls: new(int), only: own.HTTPAddress(0)}
	own.Stop(2)
	o.run(`
		GET health/checks/node-is-quorum-critical => 503 {"status": "failed", "reason": "...of 3 voters"}
		GET nodes/n3 => 200 {"running": false}`)
	own.Stop(1)
	o.await("health/checks/ready-to-serve-clients", `"failed"`)
	o.run(`GET aliveness-test/%2F => 503 {"status": "failed"}`)
	o.run(`GET queues => 503`)
}
