package grpc

import (
	"context"
	"runtime"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"google.golang.org/grpc"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/proto"

	"github.com/ferrymq/ferry/internal/room"
	"github.com/ferrymq/ferry/node"
)

const (
	// unwrittenResponses lets a call load one response while the one before is written.
	unwrittenResponses = 2
	// writtenPart is how much of a large response shows that its client is alive.
	writtenPart = 256 << 10
)

// An outlet has a call load messages only when the node has memory for them. gRPC queues whatever it is given.
type outlet struct {
	node  *node.Node
	evict func()
	turns *semaphore.Weighted

	// What the next response has been given.
	taken int64
	lease *room.Lease
}

func newOutlet(ctx context.Context, n *node.Node) *outlet {
	return &outlet{node: n, evict: evictor(ctx, n), turns: semaphore.NewWeighted(unwrittenResponses)}
}

// awaitTurns waits until the next response has some of the call's turns.
func (o *outlet) awaitTurns(ctx context.Context, turns int64) error {
	if o.taken < turns {
		if o.turns.Acquire(ctx, turns-o.taken) != nil {
			return context.Cause(ctx)
		}
		o.taken = turns
	}
	return nil
}

// pace is a node.Pacer.
func (o *outlet) pace(ctx context.Context, count int, sizeOf func(int) uint32) (allowed int, err error) {
	o.close()
	if err := o.awaitTurns(ctx, 1); err != nil {
		return 0, err
	}
	if allowed, o.lease = o.node.Memory().LendBatch(count, sizeOf, responseBytes); allowed > 0 {
		return allowed, nil
	}
	return 1, o.awaitMemory(ctx, int(sizeOf(0)))
}

// awaitMemory first has all earlier responses written, so that a client which has stalled takes no more.
func (o *outlet) awaitMemory(ctx context.Context, bytes int) (err error) {
	if err = o.awaitTurns(ctx, unwrittenResponses); err == nil {
		o.lease, err = o.node.Memory().Departing.Take(ctx, bytes, o.evict)
	}
	return err
}

// close gives up the memory of a response that will not be sent.
func (o *outlet) close() {
	o.lease.Release()
	o.lease = nil
}

// encoded is a response that the codec passes on as it is.
type encoded mem.BufferSlice

// encode returns a response that no longer shares memory with the log, and that frees its turns and its lease once it is written.
func (o *outlet) encode(response proto.Message) (encoded, error) {
	buffer, err := marshal(response)
	if err != nil {
		return nil, err
	}
	if mem.IsBelowBufferPoolingThreshold(cap(*buffer)) { // gRPC would not give it back, and bounds these by itself.
		o.close()
		return encoded{mem.SliceBuffer(*buffer)}, nil
	}
	d := &departure{buffer: buffer, lease: o.lease, turns: o.turns, taken: o.taken}
	o.lease, o.taken = nil, 0
	var parts encoded
	for rest := *buffer; len(rest) > 0; {
		size := len(rest)
		if size >= 2*writtenPart {
			size = writtenPart
		}
		parts, rest = append(parts, mem.NewBuffer(new(rest[:size]), d)), rest[size:]
	}
	d.unwritten.Store(int32(len(parts)))
	if d.lease != nil {
		d.lease.AwaitClient()
		runtime.AddCleanup(d, (*room.Lease).Release, d.lease) // gRPC drops what is queued for a broken connection.
	}
	return parts, nil
}

// A departure is the mem.BufferPool to which gRPC gives a response's parts as it writes them.
type departure struct {
	mem.BufferPool
	buffer    *[]byte
	unwritten atomic.Int32
	lease     *room.Lease
	turns     *semaphore.Weighted
	taken     int64
}

func (d *departure) Put(*[]byte) {
	if d.unwritten.Add(-1) > 0 {
		d.lease.AwaitClient()
		return
	}
	buffers.Put(d.buffer)
	d.lease.Release()
	d.turns.Release(d.taken)
}

func (o *outlet) send(stream grpc.ServerStream, response proto.Message) error {
	parts, err := o.encode(response)
	if err != nil {
		return err
	}
	return stream.SendMsg(parts)
}

type outletKey struct{}

func outletOf(ctx context.Context) *outlet { return ctx.Value(outletKey{}).(*outlet) }

// throughOutlet gives a unary call an outlet in its context, and sends the response through that.
func throughOutlet(ctx context.Context, n *node.Node, handle func(context.Context) (any, error)) (any, error) {
	o := newOutlet(ctx, n)
	defer o.close()
	response, err := handle(context.WithValue(ctx, outletKey{}, o))
	if err != nil {
		return nil, toStatus(err)
	}
	return o.encode(response.(proto.Message))
}

// paceWhole is pace for messages that must go in one response.
func (o *outlet) paceWhole(ctx context.Context, bytes int) error {
	_, err := o.pace(ctx, 1, func(int) uint32 { return uint32(bytes) })
	return err
}
