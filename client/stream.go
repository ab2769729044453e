package client

import (
	"context"
	"math"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Stream is a handle to a stream, which keeps its messages, in numbered partitions, however often they are read.
// Streams and queues share their names and permissions.
type Stream struct {
	queue Queue
}

// StreamInfo is a stream's settings and counts.
type StreamInfo struct {
	Name string `json:"name"`
	// Messages counts those that it keeps, and Bytes their bodies.
	Messages int   `json:"messages"`
	Bytes    int64 `json:"bytes"`
	Groups   int   `json:"groups"`
	// Partitions has each at the index of its number.
	Partitions    []PartitionInfo `json:"partitions"`
	Configuration Configuration   `json:"configuration"`
}

// PartitionInfo says that a partition keeps every offset from First to just before Next.
type PartitionInfo struct {
	Partition int    `json:"partition"`
	First     uint64 `json:"first"`
	Next      uint64 `json:"next"`
}

// A StreamOption is a setting for [Conn.DeclareStream]: [Partitions], [MaxAge], [MaxLengthBytes] or [DedupeWindow].
type StreamOption interface {
	applyToStream(*api.DeclareStreamRequest) error
}

// Partitions sets how many partitions a stream has, for good: 1 by default, and 1,024 at most.
// Messages with one [OrderKey] go to one partition, and those with none are spread.
func Partitions(n int) StreamOption { return partitionCount(n) }

type partitionCount int

func (n partitionCount) applyToStream(r *api.DeclareStreamRequest) error {
	if n < 1 {
		return failf(ErrInvalid, "the number of partitions is %d; give 1 or more", n)
	}
	r.Partitions = uint32(min(n, math.MaxInt32))
	return nil
}

func (s Setting) applyToStream(r *api.DeclareStreamRequest) error {
	r.Settings = s.addTo(r.GetSettings())
	return checkSettings(r.GetSettings())
}

// Stream returns a handle to a stream, without checking that it exists.
func (c *Conn) Stream(name string) Stream { return Stream{c.Queue(name)} }

// DeclareStream creates a stream, or checks that the existing one has these settings and fails with [ErrConflict] if not.
// Without [MaxAge] or [MaxLengthBytes], it keeps everything.
func (c *Conn) DeclareStream(ctx context.Context, name string, opts ...StreamOption) (Stream, error) {
	request := &api.DeclareStreamRequest{Name: name}
	for _, opt := range opts {
		if err := opt.applyToStream(request); err != nil {
			return c.Stream(name), err
		}
	}
	_, err := call(ctx, c, idempotent, (*link).DeclareStream, request)
	return c.Stream(name), err
}

// Streams lists the virtual host's streams by name.
func (c *Conn) Streams(ctx context.Context) ([]StreamInfo, error) {
	response, err := call(ctx, c, readOnly, (*link).ListStreams, &api.ListStreamsRequest{})
	return lists.Map(response.GetStreams(), streamFromAPI), err
}

// Name returns the stream's name.
func (s Stream) Name() string { return s.queue.name }

// Info describes the stream. It counts every message that was confirmed before the call.
func (s Stream) Info(ctx context.Context) (StreamInfo, error) {
	response, err := call(ctx, s.queue.conn, readOnly, (*link).GetStream, &api.GetStreamRequest{Name: s.Name()})
	return streamFromAPI(response.GetStream()), err
}

// Update changes the settings of the running stream, as [Queue.Update] does. The name of a queue is refused.
func (s Stream) Update(ctx context.Context, changes ...Change) error {
	return s.queue.conn.update(ctx, &api.UpdateQueueRequest{Name: s.Name(), Stream: true}, changes)
}

// Delete deletes the stream with its groups and bindings, ends its readers, and returns how many messages it discarded.
// Deleting a missing stream succeeds, and the name of a queue is refused.
func (s Stream) Delete(ctx context.Context) (int, error) {
	response, err := call(ctx, s.queue.conn, idempotent, (*link).DeleteQueue, &api.DeleteQueueRequest{Name: s.Name(), Stream: true})
	return int(response.GetDiscarded()), err
}

// Bind routes an exchange's messages that match key to the stream. Binding again changes nothing.
func (s Stream) Bind(ctx context.Context, exchange, key string, opts ...BindOption) error {
	return s.queue.Bind(ctx, exchange, key, opts...)
}

// Unbind removes what Bind added with the same arguments. Removing a missing binding succeeds.
func (s Stream) Unbind(ctx context.Context, exchange, key string, opts ...BindOption) error {
	return s.queue.Unbind(ctx, exchange, key, opts...)
}

// Publish stores a message in the stream, and is otherwise like [Queue.Publish].
func (s Stream) Publish(ctx context.Context, body []byte, opts ...PublishOption) error {
	return s.queue.Publish(ctx, body, opts...)
}

// PublishAsync is like [Queue.PublishAsync].
func (s Stream) PublishAsync(ctx context.Context, body []byte, opts ...PublishOption) *Confirmation {
	return s.queue.PublishAsync(ctx, body, opts...)
}

// PublishBatch is like [Queue.PublishBatch].
func (s Stream) PublishBatch(ctx context.Context, bodies [][]byte, opts ...PublishOption) error {
	return s.queue.PublishBatch(ctx, bodies, opts...)
}

// FireAndForget is like [Queue.FireAndForget].
func (s Stream) FireAndForget(ctx context.Context, body []byte, opts ...PublishOption) error {
	return s.queue.FireAndForget(ctx, body, opts...)
}

func (s Stream) route() route { return s.queue.route() }

func streamFromAPI(s *api.Stream) StreamInfo {
	info := StreamInfo{
		Name:          s.GetName(),
		Messages:      int(s.GetMessages()),
		Bytes:         int64(s.GetBytes()),
		Groups:        int(s.GetGroups()),
		Configuration: configurationFromAPI(s.GetConfiguration()),
	}
	for i, p := range s.GetPartitions() {
		info.Partitions = append(info.Partitions, PartitionInfo{i, p.GetFirst(), p.GetNext()})
	}
	return info
}
