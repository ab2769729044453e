// Package api is Ferry's gRPC API, generated from the .proto files in ferry/v1.
// Go programs will find package client easier.
package api

//go:generate go run github.com/bufbuild/buf/cmd/buf@v1.75.0 generate --template ../buf.gen.yaml --output .. ..

// The metadata keys that calls carry.
const (
	AuthorizationKey = "authorization"
	VHostKey         = "ferry-vhost"
	ConnectionKey    = "ferry-connection"
)

// HeldKey is the header in which a publishing call that is held gets the reason, percent-encoded.
const HeldKey = "ferry-held"

// DefaultPort is where a node serves this API unless told otherwise.
const DefaultPort = 7672

// MaxRequestBytes bounds one encoded request. It leaves room around the largest message.
const MaxRequestBytes = 20 << 20

// MaxRequestParts bounds the protobuf messages inside one request. Each takes as little as two bytes on the wire,
// and a hundred times that once decoded.
const MaxRequestParts = 1 << 20
