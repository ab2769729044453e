package grpc

import (
	"context"

	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// describe says what the list of connections shows of a caller. Without properties, that is its gRPC library.
func describe(ctx context.Context, name string, properties message.Table) node.Client {
	if agents := metadata.ValueFromIncomingContext(ctx, "user-agent"); len(properties) == 0 && len(agents) > 0 {
		properties = message.Table{{Name: "user_agent", Value: message.Text(agents[0])}}
	}
	client, _ := peer.FromContext(ctx)
	return node.Client{Protocol: node.GRPC, Socket: client.AuthInfo.(socketInfo).socket, Name: name, Properties: node.BoundProperties(properties)}
}
