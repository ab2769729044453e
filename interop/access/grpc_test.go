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
	d := door{name: "gRPC", served: grpcMethods(t, site)}
	for _, r := range rpcs() {
		d.rows = append(d.rows, row{r.method, r.needs, func(s *scene) func(trial) outcome {
			request := s.expand(r.request)
			return func(try trial) outcome { return s.callGRPC(s.provide("CALLER"), try.password, r.method, request) }
		}})
	}
	return d
}

// An rpc has its request, or a stream's first, as JSON.
type rpc struct {
	method  string
	needs   need
	request string
}

func rpcs() []rpc {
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
	return []rpc{
		{"grpc.health.v1.Health/Check", probe, `{}`},
		{"grpc.health.v1.Health/List", probe, `{}`},
		{"grpc.health.v1.Health/Watch", probe, `{}`},
		{reflection, schema, `{"list_services":""}`},
		{"grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo", schema, `{"list_services":""}`},

		{"Broker/Connect", anyUser, `{}`}, // The calls that use the connection need the permissions.
		{"Broker/Publish", may(write), toQueue},
		{"Broker/Publish", may(write), toExchange},
		{"Broker/Publish", may(write), `{"queue":"$QUEUE","message":{},"delay":"60s"}`},
		{"Broker/Publish", may(write), `{"atomic":{"publishes":[` + toExchange + `]}}`},
		{"Broker/PublishBatch", may(write), `{"publishes":[` + toQueue + `]}`},
		{"Broker/PublishStream", may(write), `{"publishes":[` + toExchange + `]}`},
		{"Broker/Consume", may(read), `{"subscribe":{"queue":"$QUEUE"}}`},
		{"Broker/Get", may(read), `{"queue":"$QUEUE"}`},
		{"Broker/Settle", may(read).refusedAs(notFound), `{"consumer":$LEASE,"settlement":{"ack":[1]}}`},
		{"Broker/Extend", may(read).refusedAs(notFound), `{"consumer":$LEASE}`},
		{"Broker/Peek", may(read), `{"queue":"$QUEUE"}`},
		{"Broker/Redrive", may(read), `{"queue":"$QUEUE"}`},
		{"Broker/ListScheduled", may(write, read).toSee("$SCHEDULED"), `{}`},
		{"Broker/CancelScheduled", may(write, read), `{"ids":["$SCHEDULED"]}`},
		{"Broker/Reschedule", may(write, read), `{"ids":["$SCHEDULED"],"delay":"60s"}`},
		{"Broker/Prepare", may(write), `{"group":"$PRODUCERS","publishes":[` + toQueue + `]}`},
		{"Broker/Commit", may(write, read), `{"id":"$HALF"}`},
		{"Broker/Rollback", may(write, read), `{"id":"$HALF"}`},
		{"Broker/Postpone", may(write, read), `{"id":"$HALF"}`},
		{"Broker/WatchChecks", member, `{"group":"$PRODUCERS"}`},
		{"Broker/ListTransactions", may(write, read).toSee("$HALF"), `{}`},
		{"Broker/DeclareExchange", may(configure), `{"name":"$NEW","type":"EXCHANGE_TYPE_DIRECT"}`},
		{"Broker/DeclareExchange", may(configure, write, read), `{"name":"$NEW","type":"EXCHANGE_TYPE_DIRECT","settings":{"alternate_exchange":"$EXCHANGE"}}`},
		{"Broker/DeleteExchange", may(configure), `{"name":"$EXCHANGE"}`},
		{"Broker/ListExchanges", observer, `{}`},
		{"Broker/DeclareQueue", may(configure), `{"name":"$NEW"}`},
		{"Broker/DeclareQueue", may(configure, write, read), `{"name":"$NEW","settings":{"dead_letter_exchange":"$EXCHANGE"}}`},
		{"Broker/GetQueue", observer, queue},
		{"Broker/ListQueues", observer, `{}`},
		{"Broker/UpdateQueue", may(configure), `{"name":"$QUEUE","set":{"message_ttl":"60s"}}`},
		{"Broker/UpdateQueue", may(configure, write, read), `{"name":"$QUEUE","set":{"dead_letter_exchange":"$EXCHANGE"}}`},
		{"Broker/PauseQueue", may(configure), `{"name":"$QUEUE","paused":true}`},
		{"Broker/PurgeQueue", may(read), queue},
		{"Broker/DeleteQueue", may(configure), queue},
		{"Broker/Bind", may(write, read), binding},
		{"Broker/Unbind", may(write, read), binding},
		{"Broker/ListBindings", observer, `{}`},

		{"Streams/DeclareStream", may(configure), `{"name":"$NEW"}`},
		{"Streams/GetStream", observer, `{"name":"$STREAM"}`},
		{"Streams/ListStreams", observer, `{}`},
		{"Streams/ReadStream", may(read), `{"stream":"$STREAM","start":{"offset":0}}`},
		{"Streams/JoinGroup", may(read), `{"join":` + group + `}`},
		{"Streams/GetGroup", observer, group},
		{"Streams/ListGroups", observer, `{"stream":"$STREAM"}`},
		{"Streams/RewindGroup", may(read), `{"stream":"$STREAM","group":"$GROUP","to":{"next":true}}`},
		{"Streams/DeleteGroup", may(read), group},

		{"Monitor/GetOverview", observer, `{}`},
		{"Monitor/GetOverview", observer.toSee("$VHOST"), `{"all_vhosts":true}`},
		{"Monitor/GetQueueStatus", observer, queue},
		{"Monitor/SearchQueues", observer, `{}`},
		{"Monitor/SearchQueues", observer.toSee("$QUEUE"), everywhere},
		{"Monitor/SearchExchanges", observer, `{}`},
		{"Monitor/SearchExchanges", observer.toSee("$EXCHANGE"), everywhere},
		{"Monitor/SearchBindings", observer, `{}`},
		{"Monitor/SearchBindings", observer.toSee("$KEY"), everywhere},
		{"Monitor/SearchGroups", observer, `{}`},
		{"Monitor/SearchGroups", observer.toSee("$GROUP"), everywhere},
		{"Monitor/TraceRoute", observer, toExchange},

		{"Clients/SearchConnections", monitors.toSee("$CLIENT"), everywhere},
		{"Clients/SearchChannels", monitors.toSee("$CLIENT"), everywhere},
		{"Clients/SearchConsumers", observer.toSee("$CLIENT"), everywhere},
		{"Clients/CloseConnections", administrators, `{"connection":"$CONNECTION"}`},
		{"Clients/CloseConnections", administrators, `{"user":"$CLIENT"}`},

		{"Admin/GetCluster", monitors, `{}`},
		{"Admin/RemoveNode", noNode, `{"name":"nowhere"}`},
		{"Admin/DrainNode", noNode, `{"name":"nowhere"}`},
		{"Admin/UndrainNode", administrators, `{"name":"$NODE"}`},
		{"Admin/FinalizeCluster", administrators, `{}`},
		{"Admin/CompareReplicas", administrators, `{}`},
		{"Admin/Backup", administrators, `{}`},
		{"Admin/ImportDefinitions", administrators, `{"data":"eyJxdWV1ZXMiOltdfQ=="}`}, // {"queues":[]}
		{"Admin/ExportDefinitions", administrators, `{}`},
		{"Admin/ExportDefinitions", administrators, `{"vhost":"$VHOST"}`},
		{"Admin/CreateVHost", administrators, `{"name":"$NEW"}`},
		{"Admin/PutVHost", administrators, `{"name":"$VHOST"}`},
		{"Admin/DeleteVHost", administrators, `{"name":"$VHOST"}`},
		{"Admin/SetQuota", administrators, `{"vhost":"$VHOST"}`},
		{"Admin/ListVHosts", observer.toSee("$VHOST"), `{}`},
		{"Admin/CreateUser", administrators, `{"name":"$NEW","password_hash":{}}`},
		{"Admin/UpdateUser", administrators, `{"name":"$USER","password":"another"}`},
		{"Admin/UpdateUser", administrators, `{"name":"$CALLER","tags":{"tags":["administrator"]}}`},
		{"Admin/UpdateUser", administrators, `{"name":"$CALLER","password_hash":{}}`},
		{"Admin/UpdateUser", anyUser, `{"name":"$CALLER","password":"another"}`},
		{"Admin/DeleteUser", administrators, `{"name":"$USER"}`},
		{"Admin/GetUser", administrators, `{"name":"$USER"}`},
		{"Admin/GetUser", administrators, `{"with_hash":true}`},
		{"Admin/GetUser", anyUser, `{}`},
		{"Admin/ListUsers", administrators, `{}`},
		{"Admin/Grant", administrators, `{"user":"$CALLER","permissions":{"vhost":"$VHOST"}}`},
		{"Admin/Revoke", administrators, `{"user":"$USER","vhost":"$VHOST"}`},
		{"Admin/GrantTopic", administrators, `{"user":"$USER","permissions":{"vhost":"$VHOST","exchange":"$EXCHANGE"}}`},
		{"Admin/ClearTopic", administrators, `{"user":"$USER","vhost":"$VHOST"}`},
		{"Admin/SetLimit", administrators, `{"user":"$CALLER","limit":"$LIMIT","value":-1}`},
		{"Admin/CreateAccessKey", administrators, `{"key":{"id":"$NEW","user":"$CALLER"},"secret":"another"}`},
		{"Admin/DeleteAccessKey", administrators, `{"id":"$USER"}`},
		{"Admin/ListAccessKeys", administrators, `{}`},
		{"Admin/SetPolicy", policymakers, `{"policy":{` + policy + `}}`},
		{"Admin/SetPolicy", administrators, `{"policy":{` + policy + `,"operator":true}}`},
		{"Admin/DeletePolicy", policymakers, `{"name":"$POLICY"}`},
		{"Admin/DeletePolicy", administrators, `{"name":"$POLICY","operator":true}`},
		{"Admin/ListPolicies", observer, `{}`},
		{"Admin/ListParked", administrators, `{}`},
		{"Admin/RetryParked", administrators, `{"ids":["1-1"]}`},
		{"Admin/DiscardParked", administrators, `{"ids":["1-1"]}`},
	}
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

func (s *scene) method(name string) protoreflect.MethodDescriptor {
	service, method, _ := strings.Cut(name, "/")
	return s.service(service).Methods().ByName(protoreflect.Name(method))
}

func pathOf(method protoreflect.MethodDescriptor) string {
	return string(method.Parent().FullName()) + "/" + string(method.Name())
}

var grpcVerdicts = map[codes.Code]verdict{codes.Unauthenticated: unauthenticated, codes.PermissionDenied: forbidden, codes.NotFound: notFound}

// callGRPC judges a stream by its first response.
func (s *scene) callGRPC(user, password, name, request string) outcome {
	method := s.method(name)
	in, out := dynamicpb.NewMessage(method.Input()), dynamicpb.NewMessage(method.Output())
	check(s.t, protojson.Unmarshal([]byte(request), in))

	ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(s.t.Context(), api.VHostKey, s.provide("VHOST")), patience)
	defer cancel()
	if password != "" {
		ctx = metadata.AppendToOutgoingContext(ctx, api.AuthorizationKey, "Basic "+base64.StdEncoding.EncodeToString([]byte(user+":"+password)))
	}
	shape := &grpc.StreamDesc{ClientStreams: method.IsStreamingClient(), ServerStreams: method.IsStreamingServer()}
	stream, err := s.grpc.NewStream(ctx, shape, "/"+pathOf(method))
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
	return judgeResponse(string(response))
}

// judgeResponse finds the refusals of messages that a batch's response has within it.
func judgeResponse(text string) outcome {
	switch {
	case strings.Contains(text, "ERROR_CODE_FORBIDDEN"):
		return outcome{forbidden, text}
	case strings.Contains(text, "ERROR_CODE_"):
		return outcome{failed, text}
	}
	return outcome{allowed, text}
}
