package grpc

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// describe says what the list of connections shows of a caller. Of one that gives no properties, it names the gRPC library.
func describe(ctx context.Context, req *api.ConnectRequest) node.Client {
	var properties message.Table
	for _, name := range slices.Sorted(maps.Keys(req.GetProperties())) {
		properties = append(properties, message.Field{Name: name, Value: message.Text(req.GetProperties()[name])})
	}
	if agents := metadata.ValueFromIncomingContext(ctx, "user-agent"); len(properties) == 0 && len(agents) > 0 {
		properties = message.Table{{Name: "user_agent", Value: message.Text(agents[0])}}
	}
	client := node.Client{Protocol: node.GRPC, Name: req.GetName(), Properties: node.BoundProperties(properties), TLS: socketOf(ctx).tls != nil}
	if from, known := peer.FromContext(ctx); known {
		client.Peer, client.Local = fmt.Sprint(from.Addr), fmt.Sprint(from.LocalAddr)
	}
	return client
}
