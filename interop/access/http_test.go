package access_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	httpdoor "github.com/ferrymq/ferry/transport/http"
)

func httpDoor() door {
	const (
		toQueue    = "/api/bindings/{vhost}/e/{exchange}/q/{queue}"
		toExchange = "/api/bindings/{vhost}/e/{exchange}/e/{destination}"
		policy     = ` {"pattern":"^x","apply-to":"queues","definition":{"max-length":1}}`
	)
	var served []string
	for _, route := range httpdoor.Routes() {
		served = append(served, route.Method+" "+route.Path)
	}
	return door{name: "HTTP", served: served, tag: management, rows: slices.Concat(
		routes(public("probes have no login"), "GET /livez", "GET /readyz"),

		routes(anyUser, "GET /api/whoami", "GET /api/cluster-name", "GET /api/healthchecks/node",
			"GET /api/health/checks/alarms", "GET /api/health/checks/local-alarms", "GET /api/health/checks/virtual-hosts",
			"GET /api/health/checks/is-in-service", "GET /api/health/checks/ready-to-serve-clients", "GET /api/health/checks/node-is-quorum-critical",
			"GET /api/health/checks/port-listener/{port}", "GET /api/health/checks/protocol-listener/{protocols}",
			"GET /api/health/checks/below-node-connection-limit", "GET /api/health/checks/metadata-store/initialized",
			"GET /api/health/checks/metadata-store/initialized/with-data", "GET /api/health/checks/certificate-expiration/{within}/{unit}",
			"GET /api/version", "GET /api/overview"), // It adds up the caller's own virtual hosts.
		routes(monitors, "GET /metrics", "GET /api/cluster", "GET /api/nodes", "GET /api/nodes/{node}"),
		routes(administrators, "GET /debug/pprof/", "GET /debug/pprof/{profile}", `PUT /api/cluster-name {"name":"ferry"}`),

		routes(observer.toSee("$VHOST"), "GET /api/vhosts", "GET /api/vhost-limits", "GET /api/exchanges"),
		routes(observer.toSee("$KEY"), "GET /api/bindings"),
		routes(observer.toSee("$QUEUE"), "GET /api/queues", "GET /api/queues/detailed"),
		routes(observer.toSee("$POLICY"), "GET /api/policies", "GET /api/operator-policies"),
		routes(observer, "GET /api/aliveness-test/{vhost}", "GET /api/vhost-limits/{vhost}",
			"GET /api/queues/{vhost}", "GET /api/queues/{vhost}/{queue}", "GET /api/queues/{vhost}/{queue}/bindings",
			"GET /api/exchanges/{vhost}", "GET /api/exchanges/{vhost}/{exchange}", "GET /api/exchanges/{vhost}/{exchange}/bindings/source",
			"GET /api/exchanges/{vhost}/{destination}/bindings/destination",
			"GET /api/bindings/{vhost}", "GET "+toQueue, "GET "+toQueue+"/{key}", "GET "+toExchange, "GET "+toExchange+"/{key}",
			"GET /api/policies/{vhost}", "GET /api/policies/{vhost}/{policy}",
			"GET /api/operator-policies/{vhost}", "GET /api/operator-policies/{vhost}/{policy}",
			"GET /api/vhosts/{vhost}/connections", "GET /api/vhosts/{vhost}/channels", "GET /api/consumers/{vhost}"),

		routes(may(configure), `PUT /api/queues/{vhost}/{queue} {"durable":true}`, "DELETE /api/queues/{vhost}/{queue}",
			`PUT /api/exchanges/{vhost}/{exchange} {"type":"topic","durable":true}`, "DELETE /api/exchanges/{vhost}/{exchange}"),
		routes(may(read), "DELETE /api/queues/{vhost}/{queue}/contents",
			`POST /api/queues/{vhost}/{queue}/get {"count":1,"ackmode":"ack_requeue_true","encoding":"auto"}`,
			`POST /api/queues/{vhost}/{queue}/get {"count":1,"ackmode":"ack_requeue_false","encoding":"auto"}`),
		routes(may(write), `POST /api/exchanges/{vhost}/{exchange}/publish {"routing_key":"$KEY","payload":"","payload_encoding":"string","properties":{}}`),
		routes(may(write, read), "POST "+toQueue+" {}", "DELETE "+toQueue+"/{key}", "POST "+toExchange+" {}", "DELETE "+toExchange+"/{key}"),
		routes(policymakers, "PUT /api/policies/{vhost}/{policy}"+policy, "DELETE /api/policies/{vhost}/{policy}"),
		routes(administrators, "PUT /api/operator-policies/{vhost}/{policy}"+policy, "DELETE /api/operator-policies/{vhost}/{policy}"),

		routes(administrators, "GET /api/users", "GET /api/users/without-permissions", `POST /api/users/bulk-delete {"users":["$USER"]}`,
			"GET /api/users/{user}", `PUT /api/users/{user} {"tags":[],"password_hash":""}`, "DELETE /api/users/{user}",
			"GET /api/users/{user}/permissions", "GET /api/users/{user}/topic-permissions",
			"GET /api/vhosts/{vhost}", "PUT /api/vhosts/{vhost} {}", "DELETE /api/vhosts/{vhost}",
			"GET /api/vhosts/{vhost}/permissions", "GET /api/vhosts/{vhost}/topic-permissions",
			"GET /api/permissions", "GET /api/permissions/{vhost}/{user}", "DELETE /api/permissions/{vhost}/{user}",
			`PUT /api/permissions/{vhost}/{user} {"configure":"","write":"","read":""}`,
			"GET /api/topic-permissions", "GET /api/topic-permissions/{vhost}/{user}",
			`PUT /api/topic-permissions/{vhost}/{user} {"exchange":"$EXCHANGE","write":"","read":""}`,
			"DELETE /api/topic-permissions/{vhost}/{user}", "DELETE /api/topic-permissions/{vhost}/{user}/{exchange}",
			`PUT /api/vhost-limits/{vhost}/{limit} {"value":1}`, "DELETE /api/vhost-limits/{vhost}/{limit}",
			"GET /api/user-limits", "GET /api/user-limits/{user}", `PUT /api/user-limits/{user}/{limit} {"value":1}`, "DELETE /api/user-limits/{user}/{limit}"),

		routes(monitors.toSee("$CLIENT").refusedAs(notFound), "GET /api/connections", "GET /api/connections/username/{user}",
			"GET /api/connections/{connection}", "GET /api/connections/{connection}/channels", "GET /api/channels", "GET /api/channels/{channel}",
			"GET /api/vhosts/{vhost}/connections", "GET /api/vhosts/{vhost}/channels"),
		routes(observer.toSee("$CLIENT"), "GET /api/consumers"),
		routes(administrators, "DELETE /api/connections/{connection}", "DELETE /api/connections/username/{user}"),
		routes(administrators, "GET /api/definitions", "GET /api/definitions/{vhost}",
			`POST /api/definitions {"queues":[{"name":"$NEW","vhost":"$VHOST"}]}`, `POST /api/definitions/{vhost} {"queues":[{"name":"$NEW"}]}`),

		// Ferry has none of these things.
		routes(anyUser, "GET /api/shovels", "GET /api/federation-links", "GET /api/feature-flags",
			"GET /api/deprecated-features", "GET /api/deprecated-features/used"),
		routes(administrators, "POST /api/rebalance/queues", `PUT /api/global-parameters/{global} {"value":"ferry"}`),
		routes(observer, "GET /api/shovels/{vhost}", "GET /api/federation-links/{vhost}"),
		routes(anyUser.tagged(policymaker), "GET /api/parameters", "GET /api/parameters/{component}", "GET /api/global-parameters",
			"GET /api/global-parameters/{global}"),
		routes(observer.tagged(policymaker), "GET /api/parameters/{component}/{vhost}"),
		routes(observer.tagged(policymaker).endsIn("shovel"), "GET /api/parameters/{component}/{vhost}/{parameter}",
			"PUT /api/parameters/{component}/{vhost}/{parameter} {}", "DELETE /api/parameters/{component}/{vhost}/{parameter}"),
	)}
}

var pathWord = regexp.MustCompile(`\{(\w+)\}`)

// routes takes each as its method, its path and any body. A word of the path, such as {queue}, stands for that fixture.
func routes(needs need, requests ...string) (rows []row) {
	for _, request := range requests {
		method, rest, _ := strings.Cut(request, " ")
		path, body, _ := strings.Cut(rest, " ")
		rows = append(rows, row{method + " " + path, needs, func(s *scene) func(trial) outcome {
			body, path := s.expand(body), pathWord.ReplaceAllStringFunc(path, func(word string) string {
				return url.PathEscape(s.provide(strings.ToUpper(strings.Trim(word, "{}"))))
			})
			return func(try trial) outcome { return s.callHTTP(try.password, method, path, body) }
		}})
	}
	return rows
}

// httpVerdicts go by RabbitMQ's names for errors, since both refusals are a 401.
var httpVerdicts = map[string]verdict{"not_authorized": unauthenticated, "not_authorised": forbidden, "Object Not Found": notFound}

func (s *scene) callHTTP(password, method, path, body string) outcome {
	request, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.HTTPAddress(0)+path, strings.NewReader(body))
	check(s.t, err)
	request.Header.Set("Content-Type", "application/json")
	if password != "" {
		request.SetBasicAuth(s.provide("CALLER"), password)
	}
	response, err := http.DefaultClient.Do(request)
	check(s.t, err)
	defer func() { _ = response.Body.Close() }()
	text, err := io.ReadAll(response.Body)
	if check(s.t, err); response.StatusCode < 300 {
		return outcome{allowed, string(text)}
	}
	var failure struct{ Error string }
	_ = json.Unmarshal(text, &failure) // Then it is no refusal.
	return outcome{verdictOf(httpVerdicts, failure.Error), response.Status + " " + string(text)}
}
