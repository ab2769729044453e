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

// Routes lists all that the door serves. The first that matches a request takes it.
func Routes() []Route {
	return slices.Concat(nodeRoutes(), topologyRoutes(), accessRoutes(), clientRoutes(), definitionRoutes(), pluginRoutes())
}

func nodeRoutes() []Route {
	return []Route{
		route("GET /livez", Public, (*call).live).local(),
		route("GET /readyz", Public, (*call).ready).local(),
		route("GET /metrics", fsm.Monitoring, (*call).metrics).local(),
		route("GET /debug/pprof/", fsm.Administrator, (*call).profile).local(),
		route("GET /debug/pprof/{profile}", fsm.Administrator, (*call).profile).local(),
		route("GET /api/cluster", fsm.Monitoring, (*call).cluster).local(),

		route("GET /api/overview", fsm.Management, (*call).overview),
		route("GET /api/version", fsm.Management, (*call).version).local(),
		route("GET /api/cluster-name", fsm.Management, (*call).getClusterName),
		route("PUT /api/cluster-name", fsm.Administrator, (*call).putClusterName),
		route("GET /api/nodes", fsm.Monitoring, (*call).listNodes).local(),
		route("GET /api/nodes/{node}", fsm.Monitoring, (*call).getNode).local(),

		route("GET /api/health/checks/alarms", fsm.Management, (*call).checkAlarms).local(),
		route("GET /api/health/checks/local-alarms", fsm.Management, (*call).checkLocalAlarms).local(),
		route("GET /api/health/checks/virtual-hosts", fsm.Management, (*call).checkReady).local(),
		route("GET /api/health/checks/is-in-service", fsm.Management, (*call).checkReady).local(),
		route("GET /api/health/checks/ready-to-serve-clients", fsm.Management, (*call).checkServing).local(),
		route("GET /api/health/checks/below-node-connection-limit", fsm.Management, (*call).checkRoom).local(),
		route("GET /api/health/checks/metadata-store/initialized", fsm.Management, (*call).checkReady).local(),
		route("GET /api/health/checks/metadata-store/initialized/with-data", fsm.Management, (*call).checkReady).local(),
		route("GET /api/health/checks/certificate-expiration/{within}/{unit}", fsm.Management, (*call).checkCertificate).local(),
		route("GET /api/health/checks/node-is-quorum-critical", fsm.Management, (*call).checkQuorum).local(),
		route("GET /api/health/checks/port-listener/{port}", fsm.Management, (*call).checkPort).local(),
		route("GET /api/health/checks/protocol-listener/{protocols}", fsm.Management, (*call).checkProtocols).local(),
		route("GET /api/healthchecks/node", fsm.Management, (*call).checkReady).local(),
		route("GET /api/aliveness-test/{vhost}", fsm.Management, (*call).checkAliveness).local(),
	}
}

func topologyRoutes() []Route {
	const toQueue, toExchange = "/api/bindings/{vhost}/e/{exchange}/q/{queue}", "/api/bindings/{vhost}/e/{exchange}/e/{destination}"
	return []Route{
		route("GET /api/queues", fsm.Management, (*call).listQueues),
		route("GET /api/queues/detailed", fsm.Management, (*call).listQueues),
		route("GET /api/queues/{vhost}", fsm.Management, (*call).listQueues),
		route("GET /api/queues/{vhost}/{queue}", fsm.Management, (*call).getQueue),
		route("PUT /api/queues/{vhost}/{queue}", fsm.Management, (*call).putQueue),
		route("DELETE /api/queues/{vhost}/{queue}", fsm.Management, (*call).deleteQueue),
		route("DELETE /api/queues/{vhost}/{queue}/contents", fsm.Management, (*call).purgeQueue),
		route("POST /api/queues/{vhost}/{queue}/get", fsm.Management, (*call).getMessages),
		route("GET /api/queues/{vhost}/{queue}/bindings", fsm.Management, (*call).listBindings),

		route("GET /api/exchanges", fsm.Management, (*call).listExchanges),
		route("GET /api/exchanges/{vhost}", fsm.Management, (*call).listExchanges),
		route("GET /api/exchanges/{vhost}/{exchange}", fsm.Management, (*call).getExchange),
		route("PUT /api/exchanges/{vhost}/{exchange}", fsm.Management, (*call).putExchange),
		route("DELETE /api/exchanges/{vhost}/{exchange}", fsm.Management, (*call).deleteExchange),
		route("POST /api/exchanges/{vhost}/{exchange}/publish", fsm.Management, (*call).publish),
		route("GET /api/exchanges/{vhost}/{exchange}/bindings/source", fsm.Management, (*call).listBindings),
		route("GET /api/exchanges/{vhost}/{destination}/bindings/destination", fsm.Management, (*call).listBindings),

		route("GET /api/bindings", fsm.Management, (*call).listBindings),
		route("GET /api/bindings/{vhost}", fsm.Management, (*call).listBindings),
		route("GET "+toQueue, fsm.Management, (*call).listBindings),
		route("POST "+toQueue, fsm.Management, (*call).postBinding),
		route("GET "+toQueue+"/{key}", fsm.Management, (*call).getBinding),
		route("DELETE "+toQueue+"/{key}", fsm.Management, (*call).deleteBinding),
		route("GET "+toExchange, fsm.Management, (*call).listBindings),
		route("POST "+toExchange, fsm.Management, (*call).postBinding),
		route("GET "+toExchange+"/{key}", fsm.Management, (*call).getBinding),
		route("DELETE "+toExchange+"/{key}", fsm.Management, (*call).deleteBinding),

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

func accessRoutes() []Route {
	return []Route{
		route("GET /api/whoami", fsm.Management, (*call).whoami),
		route("GET /api/users", fsm.Administrator, (*call).listUsers),
		route("GET /api/users/without-permissions", fsm.Administrator, (*call).listUsersWithoutPermissions),
		route("POST /api/users/bulk-delete", fsm.Administrator, (*call).deleteUsers),
		route("GET /api/users/{user}", fsm.Administrator, (*call).getUser),
		route("PUT /api/users/{user}", fsm.Administrator, (*call).putUser),
		route("DELETE /api/users/{user}", fsm.Administrator, (*call).deleteUser),
		route("GET /api/users/{user}/permissions", fsm.Administrator, permissions.list),
		route("GET /api/users/{user}/topic-permissions", fsm.Administrator, topicPermissions.list),

		route("GET /api/vhosts", fsm.Management, (*call).listVHosts),
		route("GET /api/vhosts/{vhost}", fsm.Administrator, (*call).getVHost),
		route("PUT /api/vhosts/{vhost}", fsm.Administrator, (*call).putVHost),
		route("DELETE /api/vhosts/{vhost}", fsm.Administrator, (*call).deleteVHost),
		route("GET /api/vhosts/{vhost}/permissions", fsm.Administrator, permissions.list),
		route("GET /api/vhosts/{vhost}/topic-permissions", fsm.Administrator, topicPermissions.list),

		route("GET /api/permissions", fsm.Administrator, permissions.list),
		route("GET /api/permissions/{vhost}/{user}", fsm.Administrator, (*call).getPermission),
		route("PUT /api/permissions/{vhost}/{user}", fsm.Administrator, permissions.put),
		route("DELETE /api/permissions/{vhost}/{user}", fsm.Administrator, (*call).deletePermission),
		route("GET /api/topic-permissions", fsm.Administrator, topicPermissions.list),
		route("GET /api/topic-permissions/{vhost}/{user}", fsm.Administrator, topicPermissions.list),
		route("PUT /api/topic-permissions/{vhost}/{user}", fsm.Administrator, topicPermissions.put),
		route("DELETE /api/topic-permissions/{vhost}/{user}", fsm.Administrator, (*call).deleteTopicPermissions),
		route("DELETE /api/topic-permissions/{vhost}/{user}/{exchange}", fsm.Administrator, (*call).deleteTopicPermissions),

		route("GET /api/vhost-limits", fsm.Management, (*call).listVHostLimits),
		route("GET /api/vhost-limits/{vhost}", fsm.Management, (*call).listVHostLimits),
		route("PUT /api/vhost-limits/{vhost}/{limit}", fsm.Administrator, (*call).putLimit),
		route("DELETE /api/vhost-limits/{vhost}/{limit}", fsm.Administrator, (*call).deleteLimit),
		route("GET /api/user-limits", fsm.Administrator, (*call).listUserLimits),
		route("GET /api/user-limits/{user}", fsm.Management, (*call).listUserLimits),
		route("PUT /api/user-limits/{user}/{limit}", fsm.Administrator, (*call).putLimit),
		route("DELETE /api/user-limits/{user}/{limit}", fsm.Administrator, (*call).deleteLimit),
	}
}

func clientRoutes() []Route {
	return []Route{
		route("GET /api/connections", fsm.Management, (*call).listConnections),
		route("GET /api/connections/username/{user}", fsm.Management, (*call).listConnections),
		route("DELETE /api/connections/username/{user}", fsm.Management, (*call).closeConnections),
		route("GET /api/connections/{connection}", fsm.Management, (*call).getConnection),
		route("DELETE /api/connections/{connection}", fsm.Management, (*call).closeConnections),
		route("GET /api/connections/{connection}/channels", fsm.Management, (*call).listChannels),
		route("GET /api/vhosts/{vhost}/connections", fsm.Management, (*call).listConnections),
		route("GET /api/channels", fsm.Management, (*call).listChannels),
		route("GET /api/channels/{channel}", fsm.Management, (*call).getChannel),
		route("GET /api/vhosts/{vhost}/channels", fsm.Management, (*call).listChannels),
		route("GET /api/consumers", fsm.Management, (*call).listConsumers),
		route("GET /api/consumers/{vhost}", fsm.Management, (*call).listConsumers),
	}
}

func definitionRoutes() []Route {
	return []Route{
		route("GET /api/definitions", fsm.Administrator, (*call).exportDefinitions),
		route("POST /api/definitions", fsm.Administrator, (*call).importDefinitions),
		route("GET /api/definitions/{vhost}", fsm.Administrator, (*call).exportDefinitions),
		route("POST /api/definitions/{vhost}", fsm.Administrator, (*call).importDefinitions),
	}
}

func pluginRoutes() []Route {
	return []Route{
		route("GET /api/parameters", fsm.Policymaker, (*call).listParameters),
		route("GET /api/parameters/{component}", fsm.Policymaker, (*call).listParameters),
		route("GET /api/parameters/{component}/{vhost}", fsm.Policymaker, (*call).listParameters),
		route("GET /api/parameters/{component}/{vhost}/{parameter}", fsm.Policymaker, (*call).getParameter),
		route("PUT /api/parameters/{component}/{vhost}/{parameter}", fsm.Policymaker, (*call).putParameter),
		route("DELETE /api/parameters/{component}/{vhost}/{parameter}", fsm.Policymaker, (*call).deleteParameter),
		route("GET /api/global-parameters", fsm.Policymaker, (*call).listGlobalParameters),
		route("GET /api/global-parameters/{global}", fsm.Policymaker, (*call).getGlobalParameter),
		route("PUT /api/global-parameters/{global}", fsm.Administrator, (*call).putGlobalParameter),
		route("GET /api/shovels", fsm.Management, (*call).listNothing),
		route("GET /api/shovels/{vhost}", fsm.Management, (*call).listNothing),
		route("GET /api/federation-links", fsm.Management, (*call).listNothing),
		route("GET /api/federation-links/{vhost}", fsm.Management, (*call).listNothing),
		route("GET /api/feature-flags", fsm.Management, (*call).listNothing),
		route("GET /api/deprecated-features", fsm.Management, (*call).listNothing),
		route("GET /api/deprecated-features/used", fsm.Management, (*call).listNothing),
		route("POST /api/rebalance/queues", fsm.Administrator, (*call).rebalance),
	}
}
