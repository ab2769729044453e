package client

import (
	"context"
	"errors"
	"math"
	"net"
	"net/url"
	"sync/atomic"
	"syscall"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"

	"github.com/ferrymq/ferry/api"
)

const (
	// silenceLimit is how long a node may miss its ticks, which come every second, before it counts as frozen.
	silenceLimit = 3 * time.Second
	// Fixed windows spare gRPC's probing, and are wide enough that prefetch and the publish window are the only brakes.
	streamWindowBytes = 16 << 20
	linkWindowBytes   = 64 << 20
	socketBufferBytes = 256 << 10
)

// A link is a gRPC channel to one node. A Conn replaces its link rather than repair it.
type link struct {
	api.BrokerClient
	api.AdminClient
	api.MonitorClient
	api.StreamsClient
	api.ClientsClient
	address string
	channel *grpc.ClientConn
	tls     *handshaker // Nil for plaintext.

	// ctx ends, with the reason, when the link is given up. Its Connect call lasts until close.
	ctx    context.Context
	giveUp context.CancelCauseFunc

	connection string // The node's number for the connection. It is set before the link is shared.
	held       atomic.Pointer[string]
	refused    atomic.Bool // Nothing listens at the address.
}

// newLink does no I/O. The first call fails if the node does not shake hands in time.
func newLink(ctx context.Context, address string, tls *handshaker, handshake time.Duration) (*link, error) {
	security := insecure.NewCredentials()
	if tls != nil {
		security = tls
	}
	l := &link{address: address, tls: tls}
	pace := backoff.DefaultConfig
	pace.BaseDelay = handshake
	channel, err := grpc.NewClient("passthrough:///"+url.PathEscape(address),
		grpc.WithTransportCredentials(security),
		grpc.WithContextDialer(l.dial),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: pace, MinConnectTimeout: handshake}),
		grpc.WithStaticStreamWindowSize(streamWindowBytes),
		grpc.WithStaticConnWindowSize(linkWindowBytes),
		grpc.WithReadBufferSize(socketBufferBytes),
		grpc.WithWriteBufferSize(socketBufferBytes),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(math.MaxInt32)),
	)
	if err != nil {
		return nil, failf(ErrUnavailable, "%v", err)
	}
	l.channel, l.BrokerClient, l.StreamsClient = channel, api.NewBrokerClient(channel), api.NewStreamsClient(channel)
	l.AdminClient, l.MonitorClient, l.ClientsClient = api.NewAdminClient(channel), api.NewMonitorClient(channel), api.NewClientsClient(channel)
	l.ctx, l.giveUp = context.WithCancelCause(ctx)
	return l, nil
}

// dial takes no proxy: HTTPS_PROXY is meant for the web, and must not see the login.
func (l *link) dial(ctx context.Context, _ string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", l.address)
	l.refused.Store(errors.Is(err, syscall.ECONNREFUSED))
	return socket, err
}

// withMetadata replaces any metadata that ctx carries for other services.
func (l *link) withMetadata(ctx context.Context, who login) context.Context {
	md := who.metadata()
	if l.connection != "" {
		md.Set(api.ConnectionKey, l.connection)
	}
	return metadata.NewOutgoingContext(ctx, md)
}

// callContext has the link's metadata, and ends with ctx or with the link.
func (l *link) callContext(ctx context.Context, who login) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(l.withMetadata(ctx, who))
	stop := context.AfterFunc(l.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}

// lostTo reports whether err calls for a new link, and gives this one up if so.
// A refused login does, since connecting again is what shows whether it is still valid.
func (l *link) lostTo(err error) bool {
	lost := nodeFailed(err) || errors.Is(err, ErrUnauthenticated)
	if lost {
		l.giveUp(err)
	}
	return lost
}

// listen passes on the node's ticks, and gives the link up when they end or stall.
func (l *link) listen(ticks grpc.ServerStreamingClient[api.ConnectResponse], learn func(addresses []string)) {
	silence := time.AfterFunc(silenceLimit, func() {
		l.giveUp(failf(ErrUnavailable, "silent for %v", silenceLimit))
	})
	defer silence.Stop()
	for {
		tick, err := ticks.Recv()
		if err != nil {
			l.giveUp(errorFromRPC(err))
			return
		}
		silence.Reset(silenceLimit)
		learn(tick.GetAddresses())
		if held := tick.GetHeld(); held != *l.held.Load() {
			l.held.Store(new(held))
		}
	}
}

func (l *link) close() {
	l.giveUp(ErrClosed)
	_ = l.channel.Close() // It fails only if it is closed already.
}
