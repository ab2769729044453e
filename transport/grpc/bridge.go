package grpc

import (
	"cmp"
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/ferrymq/ferry/api"
)

const (
	// maxJSONBytes is small, since a request takes its memory before any lease does.
	maxJSONBytes      = 1 << 20
	jsonCallTimeout   = 30 * time.Second
	jsonStreamTimeout = time.Hour
)

// A bridged method is a guarded handler that can do with one request: any but those that stream both ways.
type bridged struct {
	protoreflect.MethodDescriptor
	serve func(*jsonCall) error
}

// register serves a service behind the guard, over gRPC and as JSON.
func (s *Server) register(unguarded grpc.ServiceDesc, implementation any) {
	service := guard(unguarded, s.node)
	s.grpc.RegisterService(service, implementation)
	s.services = append(s.services, service.ServiceName)
	described, _ := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(service.ServiceName))
	add := func(name string, serve func(*jsonCall) error) {
		method := described.(protoreflect.ServiceDescriptor).Methods().ByName(protoreflect.Name(name))
		if !method.IsStreamingClient() || !method.IsStreamingServer() {
			s.bridged[service.ServiceName+"/"+name] = bridged{method, serve}
		}
	}
	for _, method := range service.Methods {
		add(method.MethodName, func(c *jsonCall) error {
			response, err := method.Handler(implementation, c.ctx, c.RecvMsg, nil)
			if err != nil {
				return err
			}
			return c.SendMsg(response)
		})
	}
	for _, method := range service.Streams {
		add(method.StreamName, func(c *jsonCall) error { return method.Handler(implementation, c) })
	}
}

var httpStatuses = map[codes.Code]int{
	codes.InvalidArgument: http.StatusBadRequest, codes.Unauthenticated: http.StatusUnauthorized, codes.PermissionDenied: http.StatusForbidden,
	codes.NotFound: http.StatusNotFound, codes.FailedPrecondition: http.StatusConflict, codes.ResourceExhausted: http.StatusTooManyRequests,
	codes.Unimplemented: http.StatusNotImplemented,
}

// ServeJSON serves a method, such as "ferry.v1.Monitor/GetOverview", to a user whose login the caller has checked.
// The body is the request, and the header ferry-vhost is as in gRPC's metadata. Each response is a line of JSON.
// A failure is its words, with an HTTP status, or after a stream's first response, in a last line {"failure": words}.
func (s *Server) ServeJSON(w http.ResponseWriter, r *http.Request, user, method string) {
	c := &jsonCall{w: w, method: s.bridged[method]}
	if err := c.serve(r, user); err != nil {
		c.fail(cmp.Or(httpStatuses[status.Code(err)], http.StatusServiceUnavailable), status.Convert(err).Message())
	}
}

func (c *jsonCall) serve(r *http.Request, user string) error {
	if c.method.serve == nil {
		return status.Error(codes.Unimplemented, "there is no such method that takes one request; name one as in ferry.v1.Monitor/GetOverview")
	}
	if err := c.readRequest(r); err != nil {
		return err
	}
	timeout := jsonCallTimeout
	if c.method.IsStreamingServer() || c.method.IsStreamingClient() {
		timeout = jsonStreamTimeout
	}
	ctx, cancel := context.WithTimeout(r.Context(), timeout)
	defer cancel()
	from, _ := netip.ParseAddrPort(r.RemoteAddr) // The zero address is not loopback.
	local, _ := ctx.Value(http.LocalAddrContextKey).(net.Addr)
	socket := httpSocket{control: http.NewResponseController(c.w), from: net.TCPAddrFromAddrPort(from), local: local}
	ctx = peer.NewContext(ctx, &peer.Peer{Addr: socket.from, LocalAddr: local, AuthInfo: socketInfo{socket: socket, tls: r.TLS, vouchedUser: user}})
	ctx = metadata.NewIncomingContext(ctx, metadata.Pairs(api.VHostKey, r.Header.Get(api.VHostKey), "user-agent", r.UserAgent()))
	c.ctx = grpc.NewContextWithServerTransportStream(ctx, &c.request)
	return c.method.serve(c)
}

// readRequest leaves the request as gRPC would have received it.
func (c *jsonCall) readRequest(r *http.Request) error {
	text, err := io.ReadAll(http.MaxBytesReader(c.w, r.Body, maxJSONBytes))
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "the request is over %d bytes, or did not all arrive; send less, or use the command line", maxJSONBytes)
	}
	_ = http.NewResponseController(c.w).SetReadDeadline(time.Time{}) // It would end a long call.
	request := dynamicpb.NewMessage(c.method.Input())
	if err = (protojson.UnmarshalOptions{RecursionLimit: maxNesting}).Unmarshal(text, request); err == nil {
		c.request.rest, err = proto.Marshal(request)
	}
	if err != nil {
		return status.Errorf(codes.InvalidArgument, "the request is not a valid %s: %v", c.method.Input().Name(), err)
	}
	return nil
}

// An httpSocket names a request's connection, and ends it by failing the write under way.
type httpSocket struct {
	net.Conn    // Nil: only the HTTP server reads and writes.
	control     *http.ResponseController
	from, local net.Addr
}

func (s httpSocket) LocalAddr() net.Addr { return s.local }

func (s httpSocket) RemoteAddr() net.Addr { return s.from }

func (s httpSocket) Close() error { return s.control.SetWriteDeadline(time.Now()) }
