package http_test

import (
	"encoding/base64"
	"net"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/message"
)

func TestOnlyAnImpersonatorGivesAnothersUserID(t *testing.T) {
	const publish = `POST exchanges/$V/amq.default/publish {"routing_key": "q", "payload": "", "properties": {"user_id": "other"}} => `
	o := newOperator(t)
	o.run(`
		PUT queues/$V/q => 201
		PUT users/$V {"password": "secret", "tags": "management,impersonator"} => 201
		PUT permissions/$V/$V {"configure": "", "write": ".*", "read": ""} => 201`)
	o.as("$V:secret").run(publish + "200")
	o.run(`
		` + publish + `400
		POST queues/$V/q/get {"count": 2, "ackmode": "ack_requeue_true"} => 200 [{"properties": {"user_id": "other"}}]
		DELETE users/$V => 204`)
}

func TestPublishAndGet(t *testing.T) {
	o := newOperator(t)
	o.run(`
		PUT queues/$V/dead => 201
		PUT queues/$V/q {"durable": true, "arguments": {"x-queue-type": "quorum", "x-delivery-limit": 0, "x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"}} => 201
		POST exchanges/$V/amq.default/publish {"routing_key": "q", "payload": "één", "payload_encoding": "string", "properties": {"headers": {"n": 1}, "expiration": "600000", "user_id": "guest"}} => 200 ={"routed": true}
		POST exchanges/$V/amq.default/publish {"routing_key": "q", "payload": "/wA=", "payload_encoding": "base64", "properties": []} => 200
		POST exchanges/$V/amq.default/publish {"routing_key": "nowhere", "payload": ""} => 200 ={"routed": false}
		POST exchanges/$V/missing/publish {"routing_key": "q", "payload": ""} => 404
		POST exchanges/$V/amq.default/publish {"routing_key": "q"} => 400
		POST exchanges/$V/amq.default/publish {"routing_key": "q", "payload": "!", "payload_encoding": "base64"} => 400
		POST exchanges/$V/amq.default/publish {"routing_key": "q", "payload": "", "properties": {"user_id": "other"}} => 400
		POST exchanges/$V/amq.default/publish {"routing_key": "q", "payload": "", "properties": {"priority": 256}} => 400 {"reason": "...0 to 255"}

		POST queues/$V/q/get {"count": 1, "ackmode": "reject_requeue_true", "encoding": "base64", "truncate": "2"} => 200 [{"payload": "w6k=", "payload_bytes": 5, "message_count": 1}]
		POST queues/$V/q/get {"count": "5", "ackmode": "ack_requeue_true", "encoding": "auto"} => 200 =[{"payload": "één", "payload_encoding": "string", "payload_bytes": 5, "redelivered": false, "exchange": "", "routing_key": "q", "message_count": 1, "properties": {"headers": {"n": 1}, "expiration": "600000", "user_id": "guest"}}, {"payload": "/wA=", "payload_encoding": "base64", "payload_bytes": 2, "redelivered": false, "exchange": "", "routing_key": "q", "message_count": 0, "properties": {}}]
		GET queues/$V/q => 200 {"messages_ready": 2, "message_stats": {"publish": 2, "deliver_get": 0}}
		POST queues/$V/q/get {"count": 1} => 400 {"reason": "...ackmode"}
		POST queues/$V/q/get {"ackmode": "ack_requeue_false"} => 400 {"reason": "...count"}
		POST queues/$V/missing/get {"count": 1, "ackmode": "ack_requeue_false"} => 404

		POST queues/$V/q/get {"count": 1, "ackmode": "ack_requeue_false"} => 200 [{"payload": "één", "redelivered": false, "message_count": 1}]
		GET queues/$V/q => 200 {"messages": 1, "message_stats": {"ack": 1}}
		POST queues/$V/q/get {"count": 9, "ackmode": "reject_requeue_false"} => 200 [{"payload": "/wA="}]
		POST queues/$V/q/get {"count": 9, "ackmode": "ack_requeue_false"} => 200 []`)
	o.await("queues/$V/dead", `"messages_ready":1`)
	o.run(`
		POST queues/$V/dead/get {"count": 1, "ackmode": "ack_requeue_true"} => 200 [{"properties": {"headers": {"x-death": [{"queue": "q", "reason": "rejected", "count": 1}]}}}]
		DELETE queues/$V/dead?if-empty=true => 400
		DELETE queues/$V/dead?if-empty => 400
		DELETE queues/$V/dead?if-empty=yes => 400 {"reason": "...true or false"}
		DELETE queues/$V/dead/contents => 204
		GET queues/$V/dead => 200 {"messages": 0}

		PUT queues/$V/full {"arguments": {"x-max-length": 0, "x-overflow": "reject-publish"}} => 201
		POST exchanges/$V/amq.default/publish {"routing_key": "full", "payload": ""} => 400 {"reason": "...full"}`)
}

func (o operator) await(path, part string) {
	o.Helper()
	proctest.Await(o, path+" having "+part, func() bool {
		_, answer, _ := o.call("GET", path, "")
		return strings.Contains(string(answer), part)
	})
}

// The response is larger than the sockets can hold between them, so it is never all written.
func TestAGetThatIsCutShortLosesNothing(t *testing.T) {
	o := newOperator(t)
	payload := base64.StdEncoding.EncodeToString(make([]byte, message.MaxBodyBytes))
	o.run(`PUT queues/$V/q => 201`)
	if status, answer, _ := o.call("POST", "exchanges/$V/amq.default/publish", `{"routing_key": "q", "payload_encoding": "base64", "payload": "`+payload+`"}`); status != 200 {
		t.Fatalf("the largest message gave %d %s", status, answer)
	}
	request := o.request("POST", "queues/$V/q/get", `{"count": 1, "ackmode": "ack_requeue_false", "encoding": "base64"}`)
	socket, err := net.Dial("tcp", request.URL.Host)
	o.must(err)
	o.must(socket.(*net.TCPConn).SetReadBuffer(4096))
	o.must(request.Write(socket))
	_, err = socket.Read(make([]byte, 1))
	o.must(err)
	o.run(`GET queues/$V/q => 200 {"messages_unacknowledged": 1}`)
	o.must(socket.Close())
	o.await("queues/$V/q", `"messages_ready":1`)
	o.run(`POST queues/$V/q/get {"count": 1, "ackmode": "ack_requeue_false", "truncate": 0} => 200 [{"payload_bytes": 16777216, "redelivered": false}]`)
}
