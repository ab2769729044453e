package grpc

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// guard puts a login before every method of a service, and turns refusals into statuses.
// An interceptor would run only after the request had been decoded, which strangers should not be able to cause.
func guard(service grpc.ServiceDesc, n *node.Node) *grpc.ServiceDesc {
	service.Methods, service.Streams = slices.Clone(service.Methods), slices.Clone(service.Streams)
	for i, method := range service.Methods {
		carriesMessages := slices.Contains([]string{"Publish", "PublishBatch", "Prepare"}, method.MethodName)
		service.Methods[i].Handler = func(server any, ctx context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
			ctx, err := logIn(ctx, n)
			if err != nil {
				return nil, toStatus(err)
			}
			if carriesMessages {
				in := &intake{unary: true, trace: traceOf(ctx)}
				if in.call, err = begin(ctx, n); err != nil {
					return nil, toStatus(err)
				}
				defer in.close()
				ctx = in.context(ctx)
				decode = func(request any) error { return in.receive(ctx, request) }
			}
			if method.MethodName == "Get" || method.MethodName == "Peek" {
				return throughOutlet(ctx, n, func(ctx context.Context) (any, error) { return method.Handler(server, ctx, decode, nil) })
			}
			response, err := method.Handler(server, ctx, decode, nil)
			return response, toStatus(err)
		}
	}
	for i, method := range service.Streams {
		service.Streams[i].Handler = func(server any, stream grpc.ServerStream) error {
			ctx, err := logIn(stream.Context(), n)
			if err == nil {
				err = method.Handler(server, loggedIn{stream, ctx})
			}
			return toStatus(err)
		}
	}
	return &service
}

type loggedIn struct {
	grpc.ServerStream
	ctx context.Context
}

func (s loggedIn) Context() context.Context { return s.ctx }

// clientOf returns where a call comes from. The zero address, for an unknown one, is not loopback.
func clientOf(ctx context.Context) netip.AddrPort {
	var from *net.TCPAddr
	if client, known := peer.FromContext(ctx); known {
		from, _ = client.Addr.(*net.TCPAddr)
	}
	return from.AddrPort()
}

type callerKey struct{}

func callerOf(ctx context.Context) fsm.Caller { return ctx.Value(callerKey{}).(fsm.Caller) }

// identify takes the user from the call's password or, if it has none, from the client's certificate.
func identify(ctx context.Context, n *node.Node) (user string, err error) {
	socket, authorization := socketOf(ctx), metadata.ValueFromIncomingContext(ctx, api.AuthorizationKey)
	if socket.refusal != nil || socket.vouchedUser != "" {
		return socket.vouchedUser, socket.refusal
	}
	if len(authorization) == 0 && node.HasCertificate(socket.tls) {
		return n.LoginByCertificate(ctx, socket.tls)
	}
	login := http.Request{Header: http.Header{"Authorization": authorization}}
	user, password, given := login.BasicAuth()
	if !given {
		return "", fsm.Refuse(fsm.Unauthenticated, `the call has no login; send the metadata "authorization: Basic " and the base64 of user:password, `+
			"or use a client certificate on a node with --tls-client-ca")
	}
	return user, n.Login(ctx, user, password, clientOf(ctx).Addr())
}

func logIn(ctx context.Context, n *node.Node) (context.Context, error) {
	user, err := identify(ctx, n)
	if err == nil {
		err = n.Welcome(socketOf(ctx).socket)
	}
	if err != nil {
		return nil, err
	}
	caller := fsm.Caller{User: user, VHost: fsm.DefaultVHost}
	if values := metadata.ValueFromIncomingContext(ctx, api.VHostKey); len(values) > 0 && values[0] != "" {
		if caller.VHost, err = url.PathUnescape(values[0]); err != nil || len(caller.VHost) > message.MaxNameBytes {
			return nil, fsm.Refuse(fsm.Invalid, "the %s metadata must be a percent-encoded name of at most %d bytes", api.VHostKey, message.MaxNameBytes)
		}
	}
	if values := metadata.ValueFromIncomingContext(ctx, api.ConnectionKey); len(values) > 0 {
		id, err := strconv.ParseUint(values[0], 10, 64)
		if err != nil {
			return nil, fsm.Refuse(fsm.Invalid, "the %s metadata must be the number that Connect gave", api.ConnectionKey)
		}
		caller.Connection = fsm.ConnectionID(id)
	}
	return context.WithValue(ctx, callerKey{}, caller), nil
}
