package client

import (
	"cmp"
	"context"
	"time"

	"github.com/ferrymq/ferry/api"
)

// A Record is a message of a stream, with its place there.
type Record struct {
	Message
	Partition int    `json:"partition"`
	Offset    uint64 `json:"offset"`
	// Time is when it entered the stream.
	Time time.Time `json:"time"`
}

// A RecordHandler handles one record. Its context is as a [Handler]'s.
// [Stream.Read] and [Group.Consume] each say what becomes of its error.
type RecordHandler func(ctx context.Context, record *Record) error

func recordFromAPI(partition uint32, r *api.Record) *Record {
	return &Record{
		Message:   messageFromAPI(&api.Delivery{Exchange: r.GetExchange(), Key: r.GetKey(), Message: r.GetMessage(), Deaths: r.GetDeaths()}),
		Partition: int(partition),
		Offset:    r.GetOffset(),
		Time:      r.GetTime().AsTime(),
	}
}

// Read passes the stream's messages to handler, one at a time and each partition's in order, and then waits for more.
// It starts at the first message unless it is given a [Start]. After a reconnect it carries on, with no gap and no repeat.
// Readers have no effect on each other.
//
// It returns nil when ctx ends. It returns early with the handler's error, or if the stream is deleted,
// the permission is lost or the Conn ends.
func (s Stream) Read(ctx context.Context, handler RecordHandler, opts ...ReadOption) error {
	r := reader{conn: s.queue.conn, handler: handler}
	for _, opt := range opts {
		opt.applyToRead(&r.readSettings)
	}
	if r.concurrency != 0 {
		return failf(ErrInvalid, "Read runs one handler at a time; for more, use a group, or call Read for each partition")
	}
	start, badStart := r.start.toAPI()
	partitions, badPartitions := partitionsToAPI(r.partitions)
	selector, badSelector := selectorToAPI(r.selectors)
	r.request = &api.ReadStreamRequest{Stream: s.Name(), Start: start, Partitions: partitions, Selector: selector}
	if err := cmp.Or(r.check(handler), badStart, badPartitions, badSelector, checkRequest(r.request)); err != nil {
		return err
	}
	return r.run(ctx)
}

// A reader is one call of Read. What it has not taken waits in gRPC's window, which bounds its memory.
type reader struct {
	readSettings
	conn    *Conn
	handler RecordHandler
	// request always asks for just what has yet to be handled.
	request   *api.ReadStreamRequest
	positions map[uint32]*api.Position // Those in request, by partition.
	failure   error                    // The handler's.
}

func (r *reader) run(ctx context.Context) error {
	handlerCtx, cancel := r.conn.handlerContext(ctx)
	defer cancel()
	began := time.Now()
	for first, _ := r.conn.currentLink(); ; {
		l, err := r.conn.await(ctx)
		if err == nil {
			if l != first {
				r.start.since(began, r.request.GetStart())
			}
			err = r.readThrough(ctx, handlerCtx, l)
		}
		switch {
		case r.failure != nil || hasEnded(ctx):
			return r.failure
		case l == nil || !l.lostTo(err):
			return err
		}
	}
}

// readThrough returns nil only if the handler has failed or ctx has ended.
func (r *reader) readThrough(ctx, handlerCtx context.Context, l *link) error {
	callCtx, cancel := l.callContext(ctx, r.conn.currentLogin())
	defer cancel()
	stream, err := l.ReadStream(callCtx, r.request, useStreamCodec)
	if err != nil {
		return errorFromRPC(err)
	}
	for callCtx.Err() == nil {
		response, err := stream.Recv()
		if err != nil {
			return errorFromRPC(err)
		}
		if response.GetStreamId() != 0 {
			r.begin(response)
		}
		for _, run := range response.GetRuns() {
			r.noteMissed(run)
			for _, record := range run.GetRecords() {
				if ctx.Err() != nil {
					return nil
				}
				if r.failure = r.handler(handlerCtx, recordFromAPI(run.GetPartition(), record)); r.failure != nil {
					return nil
				}
			}
			r.advance(run.GetPartition(), run.GetNext())
		}
	}
	return errorFromRPC(callCtx.Err())
}

func (r *reader) begin(first *api.ReadStreamResponse) {
	r.request.StreamId, r.request.Start = first.GetStreamId(), &api.Start{Positions: first.GetPositions()}
	r.positions = map[uint32]*api.Position{}
	for _, position := range first.GetPositions() {
		r.positions[position.GetPartition()] = position
		r.advance(position.GetPartition(), position.GetOffset())
	}
	r.started()
}

func (r *reader) advance(partition uint32, next uint64) {
	if r.positions[partition].Offset = next; r.onAdvance != nil {
		r.onAdvance(int(partition), next)
	}
}

// handlerContext has the values of ctx, and ends only with the Conn.
func (c *Conn) handlerContext(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(c.ctx, cancel)
	return ctx, func() {
		stop()
		cancel()
	}
}
