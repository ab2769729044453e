package grpc

import (
	"context"
	"net/url"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/node"
)

// tellingHolds has the reason for a hold sent as the call's header, unless that has gone already.
func tellingHolds(ctx context.Context) context.Context {
	return node.WithHoldNotice(ctx, func(reason string) error {
		_ = grpc.SendHeader(ctx, metadata.Pairs(api.HeldKey, strings.ReplaceAll(url.PathEscape(reason), "%20", " ")))
		return nil
	})
}
