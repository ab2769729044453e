package http_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/fsm"
	door "github.com/ferrymq/ferry/transport/http"
)

func TestUsersPermissionsAndLimits(t *testing.T) {
	o := newOperator(t)
	o.run(`
		PUT users/$V {"password": "secret"} => 400 {"reason": "...tags"}
		PUT users/$V {"password": "secret", "password_hash": "AAAA", "tags": ""} => 400
		PUT users/$V {"password": "secret", "tags": "management, mine"} => 201`)
	o.as("$V:secret").run(`GET whoami => 200 ={"name": "$V", "tags": ["management", "mine"]}`)
	// The hash is the base64 of the salt "salt" and the SHA-256 of "saltother".
	o.run(`
		PUT users/$V {"password_hash": "c2FsdMKhY0a6OX4rdNMv12dxNaQzfnN4tMsY7XFPsAVXRtUn", "tags": ["monitoring"]} => 204
		GET users/$V => 200 ={"name": "$V", "password_hash": "c2FsdMKhY0a6OX4rdNMv12dxNaQzfnN4tMsY7XFPsAVXRtUn", "hashing_algorithm": "rabbit_password_hashing_sha256", "tags": ["monitoring"], "limits": {}}`)
	o.as("$V:secret").run(`GET whoami => 401 {"error": "not_authorized"}`)
	o.as("$V:other").run(`GET nodes => 200`)
	o.run(`
		GET users/without-permissions?page=1&name=$V => 200 {"item_count": 1}
		PUT permissions/$V/$V {"configure": "a", "write": "b"} => 400
		PUT permissions/missing/$V {"configure": "a", "write": "b", "read": ""} => 400
		GET permissions/$V/$V => 404
		PUT permissions/$V/$V {"configure": "", "write": "", "read": ""} => 201
		PUT permissions/$V/$V {"configure": "a", "write": "b", "read": ""} => 204
		GET permissions/$V/$V => 200 ={"user": "$V", "vhost": "$V", "configure": "a", "write": "b", "read": ""}
		GET vhosts/$V/permissions => 200 [{"user": "$V"}, {"user": "guest"}]
		PUT topic-permissions/$V/$V {"exchange": "x", "write": "a", "read": "b"} => 201
		PUT topic-permissions/$V/$V {"exchange": "y", "write": "c", "read": "d"} => 204
		DELETE topic-permissions/$V/$V/x => 204
		GET users/$V/topic-permissions => 200 =[{"user": "$V", "vhost": "$V", "exchange": "y", "write": "c", "read": "d"}]
		DELETE topic-permissions/$V/$V => 204
		GET topic-permissions/$V/$V => 404
		DELETE permissions/$V/$V => 204
		GET users/$V/permissions => 200 []

		GET vhost-limits/$V => 200 []
		PUT vhost-limits/$V/max-queues {"value": 0} => 204
		PUT vhost-limits/$V/max-queues {} => 400
		PUT vhost-limits/$V/max-nonsense {"value": 1} => 400
		GET vhost-limits/$V => 200 =[{"vhost": "$V", "value": {"max-queues": 0}}]
		PUT queues/$V/q => 400 {"reason": "...queue limit"}
		PUT user-limits/$V/max-channels {"value": 5} => 204
		GET user-limits/$V => 200 =[{"user": "$V", "value": {"max-channels": 5}}]
		DELETE user-limits/$V/max-channels => 204
		GET user-limits/$V => 200 []
		PUT users/$V-2 {"tags": "", "limits": {"max-queues": 1}} => 400
		PUT users/$V-2 {"tags": "", "limits": {"max-connections": 1}} => 201
		PUT users/$V-2 {"tags": "", "limits": {"max-channels": 2}} => 204
		GET user-limits/$V-2 => 200 =[{"user": "$V-2", "value": {"max-connections": 1, "max-channels": 2}}]
		DELETE users/$V-2 => 204

		PUT vhosts/$V {"description": "shop", "tags": "a,b", "default_queue_type": "quorum", "tracing": false} => 204
		PUT vhosts/$V {"description": "store", "tags": "a,b"} => 204
		PUT vhosts/$V {"tracing": true} => 400
		GET vhosts/$V => 200 {"description": "store", "tags": ["a", "b"], "default_queue_type": "quorum", "tracing": false, "metadata": {"description": "store"}}

		PUT users/$V {"tags": "management"} => 204`)
	o.as("$V:other").run(`GET whoami => 401`)
	o.run(`
		POST users/bulk-delete {"users": ["$V", "missing"]} => 204
		DELETE users/$V => 404`)
}

var pathNames = regexp.MustCompile(`\{\w+\}`)

func TestEveryRouteNeedsItsTag(t *testing.T) {
	o := newOperator(t)
	tags := []fsm.UserTag{"other", fsm.Management, fsm.Policymaker, fsm.Monitoring}
	for _, tag := range tags {
		o.run(`PUT users/` + string(tag) + ` {"password": "secret", "tags": "` + string(tag) + `"} => 201`)
	}
	var public []string
	for _, route := range door.Routes() {
		if route.Tag == door.Public {
			public = append(public, route.Path)
			continue
		}
		call := route.Method + " " + pathNames.ReplaceAllLiteralString(route.Path, "$V")
		o.as("").run(call + ` => 401 {"error": "not_authorized"}`)
		o.with("Sec-Fetch-Site", "cross-site").run(call + ` => 403`)
		for _, tag := range tags {
			if !(fsm.UserTags{tag}).Grants(route.Tag) {
				o.as(string(tag) + ":secret").run(call + ` => 401 {"error": "not_authorised"}`)
			}
		}
		if route.Method == "GET" && strings.Contains(route.Path, "{vhost}") {
			o.as("policymaker:secret").run(call + ` => 401`)
		}
	}
	for _, path := range public {
		if strings.HasPrefix(path, "/api") || strings.HasPrefix(path, "/debug") || path == "/metrics" {
			t.Errorf("%s needs no login", path)
		}
	}
	o.run(`
		PUT queues/$V/theirs => 201
		PUT permissions/$V/policymaker {"configure": "^mine", "write": "^mine", "read": "^mine"} => 201`)
	o.as("policymaker:secret").run(`
		GET vhosts => 200 [{"name": "$V"}]
		PUT queues/$V/mine => 201
		GET queues => 200 [{"name": "mine"}, {"name": "theirs"}]
		PUT policies/$V/p {"pattern": "mine", "definition": {"max-length": 1}} => 201
		GET policies => 200 [{"name": "p"}]
		DELETE queues/$V/theirs => 401
		DELETE queues/$V/theirs/contents => 401
		POST queues/$V/theirs/get {"count": 0, "ackmode": "ack_requeue_true"} => 401
		POST queues/$V/theirs/get {"count": 1, "ackmode": "ack_requeue_false"} => 401
		POST exchanges/$V/amq.default/publish {"routing_key": "mine", "payload": ""} => 401
		POST bindings/$V/e/amq.topic/q/mine => 401
		GET user-limits/guest => 401
		DELETE connections/username/guest => 401`)
	o.as("monitoring:secret").run(`
		GET queues/$V/theirs => 200
		POST queues/$V/theirs/get {"count": 1, "ackmode": "ack_requeue_true"} => 401`)
}

// Each request has a login, as it would from a browser that remembers one.
func TestOtherSitesAreKeptOut(t *testing.T) {
	o := newOperator(t)
	const change = `POST users/bulk-delete {"users": []}`
	o.with("Sec-Fetch-Site", "same-site").run(change + ` => 403`) // Another port of this host.
	o.with("Origin", "http://shop.example").run(change + ` => 403`)
	o.with("Origin", "null").run(change + ` => 403`)
	o.with("Host", "rebound.example:15672").run(`GET whoami => 401 {"reason": "...localhost"}`)
	o.with("Host", "localhost.rebound.example").run(`GET whoami => 401`)

	o.with("Host", "localhost:15672").run(`GET whoami => 200`)
	o.with("Host", "[::1]:15672").run(`GET whoami => 200`)
	o.with("Sec-Fetch-Site", "same-origin").run(change + ` => 204`)
	o.with("Sec-Fetch-Site", "none").run(`GET whoami => 200`)
	o.with("Content-Type", "application/x-www-form-urlencoded").run(change + ` => 204`) // What curl -d says.
	o.run(`PUT users/$V {"password": "secret", "tags": "management"} => 201`)
	o.as("$V:secret").with("Host", "broker.example").run(`GET whoami => 200`)

	_, _, header := o.with("Origin", "http://shop.example").call("GET", "/livez", "")
	if header.Get("Access-Control-Allow-Origin") != "" || header.Get("X-Content-Type-Options") != "nosniff" {
		t.Errorf("the headers are %v", header)
	}
}
