package http

import (
	"slices"
	"strings"

	"github.com/ferrymq/ferry/fsm"
)

// A Route is an operation, and who may call it. fsm then decides what the caller may see and do in a virtual host.
type Route struct {
	Method string
	// Path has each name as a word in braces. With {vhost}, the caller needs access to that.
	Path string
	// Tag is what the caller needs, or one that includes it.
	Tag fsm.UserTag
	// Right is the permission that the caller needs on the queue or exchange, if any: configure, write or read.
	// A binding needs write on its destination, and read on its source too.
	Right string
	// Local routes are answered by a node that has no majority, or is drained.
	Local bool

	serve func(*call) error
}

// Public is the Tag of a route that needs no login.
const Public fsm.UserTag = ""

func route(methodAndPath string, tag fsm.UserTag, serve func(*call) error) Route {
	method, path, _ := strings.Cut(methodAndPath, " ")
	return Route{Method: method, Path: path, Tag: tag, serve: serve}
}

func (r Route) local() Route {
	r.Local = true
	return r
}

func (r Route) needing(right string) Route {
	r.Right = right
	return r
}

// Routes lists all that the door serves. The first that matches a request takes it.
func Routes() []Route { return slices.Concat(nodeRoutes(), topologyRoutes()) }

func nodeRoutes() []Route {
	return []Route{
		route("GET /livez", Public, (*call).live).local(),
		route("GET /readyz", Public, (*call).ready).local(),
		route("GET /metrics", fsm.Monitoring, (*call).metrics).local(),
		route("GET /debug/pprof/", fsm.Administrator, (*call).profile).local(),
		route("GET /debug/pprof/{profile}", fsm.Administrator, (*call).profile).local(),
		route("GET /api/cluster", fsm.Monitoring, (*call).cluster).local(),
	}
}

func topologyRoutes() []Route {
	const toQueue, toExchange = "/api/bindings/{vhost}/e/{exchange}/q/{queue}", "/api/bindings/{vhost}/e/{exchange}/e/{destination}"
	return []Route{
		route("GET /api/queues", fsm.Management, (*call).listQueues),
		route("GET /api/queues/{vhost}", fsm.Management, (*call).listQueues),
		route("GET /api/queues/{vhost}/{queue}", fsm.Management, (*call).getQueue),
		route("PUT /api/queues/{vhost}/{queue}", fsm.Management, (*call).putQueue).needing("configure"),
		route("DELETE /api/queues/{vhost}/{queue}", fsm.Management, (*call).deleteQueue).needing("configure"),
		route("DELETE /api/queues/{vhost}/{queue}/contents", fsm.Management, (*call).purgeQueue).needing("read"),
		route("POST /api/queues/{vhost}/{queue}/get", fsm.Management, (*call).getMessages).needing("read"),
		route("GET /api/queues/{vhost}/{queue}/bindings", fsm.Management, (*call).listBindings),

		route("GET /api/exchanges", fsm.Management, (*call).listExchanges),
		route("GET /api/exchanges/{vhost}", fsm.Management, (*call).listExchanges),
		route("GET /api/exchanges/{vhost}/{exchange}", fsm.Management, (*call).getExchange),
		route("PUT /api/exchanges/{vhost}/{exchange}", fsm.Management, (*call).putExchange).needing("configure"),
		route("DELETE /api/exchanges/{vhost}/{exchange}", fsm.Management, (*call).deleteExchange).needing("configure"),
		route("POST /api/exchanges/{vhost}/{exchange}/publish", fsm.Management, (*call).publish).needing("write"),
		route("GET /api/exchanges/{vhost}/{exchange}/bindings/source", fsm.Management, (*call).listBindings),
		route("GET /api/exchanges/{vhost}/{destination}/bindings/destination", fsm.Management, (*call).listBindings),

		route("GET /api/bindings", fsm.Management, (*call).listBindings),
		route("GET /api/bindings/{vhost}", fsm.Management, (*call).listBindings),
		route("GET "+toQueue, fsm.Management, (*call).listBindings),
		route("POST "+toQueue, fsm.Management, (*call).postBinding).needing("write"),
		route("GET "+toQueue+"/{key}", fsm.Management, (*call).getBinding),
		route("DELETE "+toQueue+"/{key}", fsm.Management, (*call).deleteBinding).needing("write"),
		route("GET "+toExchange, fsm.Management, (*call).listBindings),
		route("POST "+toExchange, fsm.Management, (*call).postBinding).needing("write"),
		route("GET "+toExchange+"/{key}", fsm.Management, (*call).getBinding),
		route("DELETE "+toExchange+"/{key}", fsm.Management, (*call).deleteBinding).needing("write"),

		route("GET /api/policies", fsm.Management, policies.list),
		route("GET /api/policies/{vhost}", fsm.Management, policies.list),
		route("GET /api/policies/{vhost}/{policy}", fsm.Management, policies.get),
		route("PUT /api/policies/{vhost}/{policy}", fsm.Policymaker, policies.put),
		route("DELETE /api/policies/{vhost}/{policy}", fsm.Policymaker, policies.delete),
		route("GET /api/operator-policies", fsm.Management, operatorPolicies.list),
		route("GET /api/operator-policies/{vhost}", fsm.Management, operatorPolicies.list),
		route("GET /api/operator-policies/{vhost}/{policy}", fsm.Management, operatorPolicies.get),
		route("PUT /api/operator-policies/{vhost}/{policy}", fsm.Administrator, operatorPolicies.put),
		route("DELETE /api/operator-policies/{vhost}/{policy}", fsm.Administrator, operatorPolicies.delete),
	}
}
