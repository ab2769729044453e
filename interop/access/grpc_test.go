package access_test

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ferrymq/ferry/api"
)

const (
	apiPackage = "ferry.v1."
	reflection = "grpc.reflection.v1.ServerReflection/ServerReflectionInfo"
)

func grpcDoor(t *testing.T, site *site) door {
	const (
		toQueue    = `{"queue":"$QUEUE","message":{}}`
		toExchange = `{"exchange":"$EXCHANGE","key":"$KEY","message":{}}`
		queue      = `{"name":"$QUEUE"}`
		binding    = `{"binding":{"exchange":"$EXCHANGE","queue":"$QUEUE","key":"$KEY"}}`
		group      = `{"stream":"$STREAM","group":"$GROUP"}`
		policy     = `"name":"$POLICY","pattern":"^x","apply_to":"POLICY_SCOPE_QUEUES","settings":{"message_ttl":"1s"}`
		everywhere = `{"search":{"all_vhosts":true,"limit":1000}}`
	)
	probe, schema := public("it tells what /readyz does"), public("it tells what the .proto files do")
	noNode := administrators.endsIn("nowhere")
	return door{name: "gRPC", served: grpcMethods(t, site), rows: []row{
		rpc("grpc.health.v1.Health/Check", probe, `{}`),
		rpc("grpc.health.v1.Health/List", probe, `{}`),
		rpc("grpc.health.v1.Health/Watch", probe, `{}`),
		rpc(reflection, schema, `{"list_services":""}`),
		rpc("grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", schema, `{"list_services":""}`),

		rpc("Broker/Connect", anyUser, `{}`), // Each call that uses the connection names its own virtual host.
		rpc("Broker/Publish", may(write), toQueue),
		rpc("Broker/Publish", may(write), toExchange),
		rpc("Broker/Publish", may(write), `{"queue":"$QUEUE","message":{},"delay":"60s"}`),
		rpc("Broker/Publish", may(write), `{"atomic":{"publishes":[`+toExchange+`]}}`),
		rpc("Broker/PublishBatch", may(write), `{"publishes":[`+toQueue+`]}`),
		rpc("Broker/PublishStream", may(write), `{"publishes":[`+toExchange+`]}`),
		rpc("Broker/Consume", may(read), `{"subscribe":{"queue":"$QUEUE"}}`),
		rpc("Broker/Get", may(read), `{"queue":"$QUEUE"}`),
		rpc("Broker/Settle", may(read).refusedAs(notFound), `{"consumer":$LEASE,"settlement":{"ack":[1]}}`),
		rpc("Broker/Extend", may(read).refusedAs(notFound), `{"consumer":$LEASE}`),
		rpc("Broker/Peek", may(read), `{"queue":"$QUEUE"}`),
		rpc("Broker/Redrive", may(read), `{"queue":"$QUEUE"}`),
		rpc("Broker/ListScheduled", may(write, read).toSee("$SCHEDULED"), `{}`),
		rpc("Broker/CancelScheduled", may(write, read), `{"ids":["$SCHEDULED"]}`),
		rpc("Broker/Reschedule", may(write, read), `{"ids":["$SCHEDULED"],"delay":"60s"}`),
		rpc("Broker/Prepare", may(write), `{"group":"$PRODUCERS","publishes":[`+toQueue+`]}`),
		rpc("Broker/Commit", may(write, read), `{"id":"$HALF"}`),
		rpc("Broker/Rollback", may(write, read), `{"id":"$HALF"}`),
		rpc("Broker/Postpone", may(write, read), `{"id":"$HALF"}`),
		rpc("Broker/WatchChecks", member, `{"group":"$PRODUCERS"}`),
		rpc("Broker/ListTransactions", may(write, read).toSee("$HALF"), `{}`),
		rpc("Broker/DeclareExchange", may(configure), `{"name":"$NEW","type":"EXCHANGE_TYPE_DIRECT"}`),
		rpc("Broker/DeclareExchange", may(configure, write, read), `{"name":"$NEW","type":"EXCHANGE_TYPE_DIRECT","settings":{"alternate_exchange":"$EXCHANGE"}}`),
		rpc("Broker/DeleteExchange", may(configure), `{"name":"$EXCHANGE"}`),
		rpc("Broker/ListExchanges", observer, `{}`),
		rpc("Broker/DeclareQueue", may(configure), `{"name":"$NEW"}`),
		rpc("Broker/DeclareQueue", may(configure, write, read), `{"name":"$NEW","settings":{"dead_letter_exchange":"$EXCHANGE"}}`),
		rpc("Broker/GetQueue", observer, queue),
		rpc("Broker/ListQueues", observer, `{}`),
		rpc("Broker/UpdateQueue", may(configure), `{"name":"$QUEUE","set":{"message_ttl":"60s"}}`),
		rpc("Broker/UpdateQueue", may(configure, write, read), `{"name":"$QUEUE","set":{"dead_letter_exchange":"$EXCHANGE"}}`),
		rpc("Broker/PauseQueue", may(configure), `{"name":"$QUEUE","paused":true}`),
		rpc("Broker/PurgeQueue", may(read), queue),
		rpc("Broker/DeleteQueue", may(configure), queue),
		rpc("Broker/Bind", may(write, read), binding),
		rpc("Broker/Unbind", may(write, read), binding),
		rpc("Broker/ListBindings", observer, `{}`),

		rpc("Streams/DeclareStream", may(configure), `{"name":"$NEW"}`),
		rpc("Streams/GetStream", observer, `{"name":"$STREAM"}`),
		rpc("Streams/ListStreams", observer, `{}`),
		rpc("Streams/ReadStream", may(read), `{"stream":"$STREAM","start":{"offset":0}}`),
		rpc("Streams/JoinGroup", may(read), `{"join":`+group+`}`),
		rpc("Streams/GetGroup", observer, group),
		rpc("Streams/ListGroups", observer, `{"stream":"$STREAM"}`),
		rpc("Streams/RewindGroup", may(read), `{"stream":"$STREAM","group":"$GROUP","to":{"next":true}}`),
		rpc("Streams/DeleteGroup", may(read), group),

		rpc("Monitor/GetOverview", observer, `{}`),
		rpc("Monitor/GetOverview", observer.toSee("$VHOST"), `{"all_vhosts":true}`),
		rpc("Monitor/GetQueueStatus", observer, queue),
		rpc("Monitor/SearchQueues", observer, `{}`),
		rpc("Monitor/SearchQueues", observer.toSee("$QUEUE"), everywhere),
		rpc("Monitor/SearchExchanges", observer, `{}`),
		rpc("Monitor/SearchExchanges", observer.toSee("$EXCHANGE"), everywhere),
		rpc("Monitor/SearchBindings", observer, `{}`),
		rpc("Monitor/SearchBindings", observer.toSee("$KEY"), everywhere),
		rpc("Monitor/SearchGroups", observer, `{}`),
		rpc("Monitor/SearchGroups", observer.toSee("$GROUP"), everywhere),
		rpc("Monitor/TraceRoute", observer, toExchange),

		rpc("Clients/ListConnections", monitors.toSee("$CLIENT"), `{}`),
		rpc("Clients/ListChannels", monitors.toSee("$CLIENT"), `{}`),
		rpc("Clients/ListConsumers", observer.toSee("$CLIENT"), `{}`),
		rpc("Clients/CloseConnections", administrators, `{"connection":"$CONNECTION"}`),
		rpc("Clients/CloseConnections", administrators, `{"user":"$CLIENT"}`),

		rpc("Admin/GetCluster", monitors, `{}`),
		rpc("Admin/RemoveNode", noNode, `{"name":"nowhere"}`),
		rpc("Admin/DrainNode", noNode, `{"name":"nowhere"}`),
		rpc("Admin/UndrainNode", administrators, `{"name":"$NODE"}`),
		rpc("Admin/FinalizeCluster", administrators, `{}`),
		rpc("Admin/CompareReplicas", administrators, `{}`),
		rpc("Admin/Backup", administrators, `{}`),
		rpc("Admin/ImportDefinitions", administrators, `{"data":"eyJxdWV1ZXMiOltdfQ=="}`), // {"queues":[]}
		rpc("Admin/ExportDefinitions", administrators, `{}`),
		rpc("Admin/ExportDefinitions", administrators, `{"vhost":"$VHOST"}`),
		rpc("Admin/CreateVHost", administrators, `{"name":"$NEW"}`),
		rpc("Admin/PutVHost", administrators, `{"name":"$VHOST"}`),
		rpc("Admin/DeleteVHost", administrators, `{"name":"$VHOST"}`),
		rpc("Admin/SetQuota", administrators, `{"vhost":"$VHOST"}`),
		rpc("Admin/ListVHosts", observer.toSee("$VHOST"), `{}`),
		rpc("Admin/CreateUser", administrators, `{"name":"$NEW","password_hash":{}}`),
		rpc("Admin/UpdateUser", administrators, `{"name":"$USER","password":"another"}`),
		rpc("Admin/UpdateUser", administrators, `{"name":"$CALLER","tags":{"tags":["administrator"]}}`),
		rpc("Admin/UpdateUser", administrators, `{"name":"$CALLER","password_hash":{}}`),
		rpc("Admin/UpdateUser", anyUser, `{"name":"$CALLER","password":"another"}`),
		rpc("Admin/DeleteUser", administrators, `{"name":"$USER"}`),
		rpc("Admin/GetUser", administrators, `{"name":"$USER"}`),
		rpc("Admin/GetUser", administrators, `{"with_hash":true}`),
		rpc("Admin/GetUser", anyUser, `{}`),
		rpc("Admin/ListUsers", administrators, `{}`),
		rpc("Admin/Grant", administrators, `{"user":"$CALLER","permissions":{"vhost":"$VHOST"}}`),
		rpc("Admin/Revoke", administrators, `{"user":"$USER","vhost":"$VHOST"}`),
		rpc("Admin/GrantTopic", administrators, `{"user":"$USER","permissions":{"vhost":"$VHOST","exchange":"$EXCHANGE"}}`),
		rpc("Admin/RevokeTopic", administrators, `{"user":"$USER","vhost":"$VHOST"}`),
		rpc("Admin/SetLimit", administrators, `{"user":"$CALLER","limit":"$LIMIT","value":-1}`),
		rpc("Admin/CreateAccessKey", administrators, `{"key":{"id":"$NEW","user":"$CALLER"},"secret":"another"}`),
		rpc("Admin/DeleteAccessKey", administrators, `{"id":"$USER"}`),
		rpc("Admin/ListAccessKeys", administrators, `{}`),
		rpc("Admin/SetPolicy", policymakers, `{"policy":{`+policy+`}}`),
		rpc("Admin/SetPolicy", administrators, `{"policy":{`+policy+`,"operator":true}}`),
		rpc("Admin/DeletePolicy", policymakers, `{"name":"$POLICY"}`),
		rpc("Admin/DeletePolicy", administrators, `{"name":"$POLICY","operator":true}`),
		rpc("Admin/ListPolicies", observer, `{}`),
		rpc("Admin/ListParked", administrators, `{}`),
		rpc("Admin/RetryParked", administrators, `{"ids":["1-1"]}`),
		rpc("Admin/DiscardParked", administrators, `{"ids":["1-1"]}`),
	}}
}

// rpc takes the request, or a stream's first, as JSON.
func rpc(method string, needs need, request string) row {
	return row{method, needs, func(s *scene) func(trial) outcome {
		request := s.expand(request)
		return func(try trial) outcome { return s.callGRPC(s.provide("CALLER"), try.password, method, request) }
	}}
}

// grpcMethods asks the node for its services, and the descriptors for their methods.
func grpcMethods(t *testing.T, site *site) (names []string) {
	var listed struct {
		ListServicesResponse struct{ Service []struct{ Name string } }
	}
	s := site.newScene(t, "/")
	check(t, json.Unmarshal([]byte(s.arrange(reflection, `{"list_services":""}`)), &listed))
	for _, service := range listed.ListServicesResponse.Service {
		methods := s.service(service.Name).Methods()
		for i := range methods.Len() {
			names = append(names, strings.TrimPrefix(service.Name, apiPackage)+"/"+string(methods.Get(i).Name()))
		}
	}
	return names
}

func (s *scene) service(name string) protoreflect.ServiceDescriptor {
	if !strings.Contains(name, ".") {
		name = apiPackage + name
	}
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	check(s.t, err)
	return found.(protoreflect.ServiceDescriptor)
}

var grpcVerdicts = map[codes.Code]verdict{codes.Unauthenticated: unauthenticated, codes.PermissionDenied: forbidden, codes.NotFound: notFound}

// callGRPC judges a stream by its first response.
func (s *scene) callGRPC(user, password, name, request string) outcome {
	serviceName, methodName, _ := strings.Cut(name, "/")
	service := s.service(serviceName)
	method := service.Methods().ByName(protoreflect.Name(methodName))
	in, out := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
	check(s.t, protojson.Unmarshal([]byte(request), in))

	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(s.t.Context(), api.VHostKey, s.provide("VHOST")), patience)
	defer cancel()
	if password != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, api.AuthorizationKey, "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	}
	shape := &grpc.StreamDesc{ClientStreams: method.IsStreamingClient(), ServerStreams: method.IsStreamingServer()}
	stream, err := s.grpc.NewStream(ctx, shape, "/"+string(service.FullName())+"/"+methodName)
	check(s.t, err)
	_ = stream.SendMsg(in) // If the call has ended, receiving says why.
	if !method.IsStreamingServer() {
		_ = stream.CloseSend()
	}
	if err := stream.RecvMsg(out); err != nil {
		return outcome{verdictOf(grpcVerdicts, status.Code(err)), err.Error()}
	}
	response, err := protojson.Marshal(out)
	check(s.t, err)
	switch text := string(response); { // A batch has its messages' refusals within it.
	case strings.Contains(text, "ERROR_CODE_FORBIDDEN"):
		return outcome{forbidden, text}
	case strings.Contains(text, "ERROR_CODE_"):
		return outcome{failed, text}
	default:
		return outcome{allowed, text}
	}
}
