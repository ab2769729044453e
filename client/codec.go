package client

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/bufpool"
)

// An encodedBatch is a PublishStreamRequest whose publishes are encoded already. It carries one reference to them,
// which gRPC frees once they are written, so a buffer is never reused while a dying link still reads it.
type encodedBatch struct {
	publishes mem.Buffer
	sequence  *api.Sequence
}

// streamCodec is protobuf for the two streams that carry bodies in bulk. It sends a batch without copying it.
type streamCodec struct{}

var useStreamCodec = grpc.ForceCodecV2(streamCodec{})

func (streamCodec) Name() string { return "proto" }

func (streamCodec) Marshal(v any) (mem.BufferSlice, error) {
	var parts mem.BufferSlice
	if b, ok := v.(encodedBatch); ok {
		// Protobuf reads two encodings, one after the other, as one message with the fields of both.
		parts, v = append(parts, b.publishes), &api.PublishStreamRequest{Sequence: b.sequence}
	}
	encoded, err := proto.Marshal(v.(proto.Message))
	return append(parts, mem.SliceBuffer(encoded)), err
}

func (streamCodec) Unmarshal(data mem.BufferSlice, v any) error {
	whole := data.MaterializeToBuffer(&buffers)
	defer whole.Free()
	return proto.Unmarshal(whole.ReadOnlyData(), v.(proto.Message))
}

var buffers bufpool.Pool
