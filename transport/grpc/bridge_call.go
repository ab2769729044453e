package grpc

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"io"
	"net/http"
	"slices"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/dynamicpb"
)

// A jsonCall is an HTTP request in the shape of gRPC's stream.
type jsonCall struct {
	grpc.ServerStream // Nil: no bridged handler sets headers on its stream.
	ctx               context.Context
	method            bridged
	request           wholeRequest
	w                 http.ResponseWriter
	received, begun   bool
}

func (c *jsonCall) Context() context.Context { return c.ctx }

func (c *jsonCall) RecvMsg(request any) error {
	if c.received {
		return io.EOF
	}
	c.received = true
	return unmarshal(c.request.rest, request)
}

var jsonFormat = protojson.MarshalOptions{EmitDefaultValues: true}

// SendMsg keeps an outlet's lease until the client has taken the response.
func (c *jsonCall) SendMsg(response any) error {
	if parts, paced := response.(encoded); paced {
		defer mem.BufferSlice(parts).Free()
		response = dynamicpb.NewMessage(c.method.Output())
		if err := proto.Unmarshal(mem.BufferSlice(parts).Materialize(), response.(proto.Message)); err != nil {
			return err
		}
	}
	line, err := jsonFormat.Marshal(response.(proto.Message))
	if err != nil {
		repairText(response.(proto.Message).ProtoReflect())
		if line, err = jsonFormat.Marshal(response.(proto.Message)); err != nil {
			return err
		}
	}
	return c.writeLine(line)
}

func (c *jsonCall) writeLine(line []byte) error {
	c.w.Header().Set("Content-Type", "application/x-ndjson")
	c.begun = true
	for part := range slices.Chunk(append(line, '\n'), writtenPart) {
		c.awaitClient()
		if _, err := c.w.Write(part); err != nil {
			return err
		}
	}
	return http.NewResponseController(c.w).Flush()
}

func (c *jsonCall) awaitClient() {
	_ = http.NewResponseController(c.w).SetWriteDeadline(time.Now().Add(pingTimeout)) // The write fails too.
}

func (c *jsonCall) fail(status int, words string) {
	if c.awaitClient(); !c.begun {
		http.Error(c.w, words, status)
		return
	}
	line, _ := json.Marshal(map[string]string{"failure": words})
	_ = c.writeLine(line) // The client has gone.
}

// A wholeRequest is the rawStream of a request that has all arrived.
type wholeRequest struct {
	grpc.ServerTransportStream // Nil but for SendHeader.
	rest                       []byte
}

// SendHeader drops the notice of a hold. The call fails with the reason if it lasts.
func (*wholeRequest) SendHeader(metadata.MD) error { return nil }

func (r *wholeRequest) ReadMessageHeader(header []byte) error {
	binary.BigEndian.PutUint32(header[1:], uint32(len(r.rest)))
	return nil
}

func (r *wholeRequest) Read(n int) (mem.BufferSlice, error) {
	part := r.rest[:n]
	r.rest = r.rest[n:]
	return mem.BufferSlice{mem.SliceBuffer(part)}, nil
}
