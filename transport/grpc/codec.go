package grpc

import (
	"fmt"

	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/bufpool"
)

// maxNesting is well above what the deepest headers need, so that those get the clearer refusal.
const maxNesting = 200

// codec is protobuf with cheaper buffers, and with a bound on what a request may cost to decode.
type codec struct{}

var buffers bufpool.Sized

func (codec) Name() string { return "proto" }

func (codec) Marshal(v any) (mem.BufferSlice, error) {
	if parts, ready := v.(encoded); ready {
		return mem.BufferSlice(parts), nil
	}
	buffer, err := marshal(v.(proto.Message))
	return mem.BufferSlice{mem.NewBuffer(buffer, &buffers)}, err
}

func marshal(m proto.Message) (*[]byte, error) {
	buffer, err := marshalAsItIs(m)
	if err != nil {
		repairText(m.ProtoReflect())
		return marshalAsItIs(m)
	}
	return buffer, nil
}

func marshalAsItIs(m proto.Message) (buffer *[]byte, err error) {
	if size := proto.Size(m); mem.IsBelowBufferPoolingThreshold(size) {
		buffer = new(make([]byte, size))
	} else {
		buffer = buffers.Get(size)
	}
	_, err = proto.MarshalOptions{UseCachedSize: true}.MarshalAppend((*buffer)[:0], m)
	return buffer, err
}

func (codec) Unmarshal(data mem.BufferSlice, v any) error {
	whole := data.MaterializeToBuffer(&buffers)
	defer whole.Free()
	return unmarshal(whole.ReadOnlyData(), v)
}

func unmarshal(encoded []byte, v any) error {
	m := v.(proto.Message)
	if len(encoded) > 2*api.MaxRequestParts && countParts(encoded, m.ProtoReflect().Descriptor(), maxNesting) > api.MaxRequestParts {
		return fmt.Errorf("the request has over %d parts (messages, headers and values); send less at once", api.MaxRequestParts)
	}
	return proto.UnmarshalOptions{RecursionLimit: maxNesting, DiscardUnknown: true}.Unmarshal(encoded, m)
}

// countParts stops at anything malformed or too deep, which decoding then refuses.
func countParts(encoded []byte, of protoreflect.MessageDescriptor, depth int) (parts int) {
	for len(encoded) > 0 && depth > 0 && parts <= api.MaxRequestParts {
		number, wireType, size := protowire.ConsumeField(encoded)
		if size < 0 {
			break
		}
		if field := of.Fields().ByNumber(number); field != nil && field.Message() != nil && wireType == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(encoded)
			inner, _ := protowire.ConsumeBytes(encoded[tagSize:])
			parts += 1 + countParts(inner, field.Message(), depth-1)
		}
		encoded = encoded[size:]
	}
	return parts
}
