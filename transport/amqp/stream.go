package amqp

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// aheadPerDelivery is how many bytes a stream's consumer reads ahead for each delivery of its prefetch.
const aheadPerDelivery = 8 << 10

// readStream makes a consumer a reader of a stream. Its acknowledgements only make room for more.
func (c *consumer) readStream(name string, given *rabbitmq.Arguments) (run func(context.Context) error, err error) {
	ch := c.channel
	if c.autoAck {
		return nil, fault(notImplemented, "automatic acknowledgement is not supported by stream %q; acknowledge each delivery", name)
	}
	if ch.prefetch == 0 {
		return nil, fault(preconditionFailed, "consumer prefetch count is not set for stream %q; call basic.qos first", name)
	}
	if given.Has("x-priority") {
		given.Refuse("x-priority", "every reader of a stream gets every message, so leave it out")
	}
	info, err := node.Glance(ch.session, func(state *fsm.State) (fsm.StreamInfo, error) { return state.DescribeStream(ch.caller, name) })
	if err != nil {
		return nil, err
	}
	request := node.ReadRequest{Stream: name, Start: streamStart(given, info.Partitions), Selector: given.Selector(), Ahead: int(ch.prefetch) * aheadPerDelivery}
	if given.Err() != nil {
		return nil, given.Err()
	}
	reader, err := ch.session.Read(ch.ctx, ch.caller, request)
	if err != nil {
		return nil, err
	}
	prefetch, first := int(ch.prefetch), uint64(0)
	if v, _ := given.Get(rabbitmq.StreamOffsetHeader); v.Kind == message.KindInt {
		first = uint64(max(v.Number, 0))
	}
	return func(ctx context.Context) error {
		defer reader.Close()
		feed := streamFeed{consumer: c, prefetch: prefetch, first: first, partitioned: len(info.Partitions) > 1}
		return feed.run(ctx, reader)
	}, nil
}

// A streamFeed passes a reader's messages to a consumer.
type streamFeed struct {
	*consumer
	prefetch    int
	first       uint64 // Lower offsets are skipped.
	partitioned bool
	loan        loan // For what the reader has loaded.
}

func (f *streamFeed) hasRoom() bool { return f.unsettled < f.prefetch }

func (f *streamFeed) run(ctx context.Context, reader *node.Reader) error {
	defer func() { f.loan.lease.Release() }()
	for reader.Pace(f.pace); ; {
		runs, err := reader.Next(ctx)
		if err == nil {
			runs, err = f.sendSome(runs)
		}
		for i := range runs { // Acknowledgements may be long in coming, and a message keeps its whole entry in memory.
			for j := range runs[i].Records {
				runs[i].Records[j].Message = slices.Clone(runs[i].Records[j].Message)
			}
		}
		for len(runs) > 0 && err == nil {
			if !f.channel.awaitOutput(ctx, f.hasRoom) {
				return context.Cause(ctx)
			}
			runs, err = f.sendSome(runs)
		}
		if err != nil {
			return err
		}
	}
}

// pace waits for room for a message, so that a large one is never loaded only to wait for acknowledgements.
func (f *streamFeed) pace(ctx context.Context, count int, sizeOf func(int) uint32) (allowed int, err error) {
	f.loan.lease.Release()
	if !f.channel.awaitOutput(ctx, f.hasRoom) {
		return 0, context.Cause(ctx)
	}
	allowed, f.loan, err = f.channel.borrow(ctx, count, sizeOf)
	return allowed, err
}

// sendSome returns the records that the prefetch has no room for. The loan goes with the last.
func (f *streamFeed) sendSome(runs []node.Run) ([]node.Run, error) {
	ch := f.channel
	ch.mu.Lock()
	defer ch.mu.Unlock()
	for ; len(runs) > 0; runs = runs[1:] {
		for run := &runs[0]; len(run.Records) > 0; run.Records[0].Message, run.Records = nil, run.Records[1:] {
			if !f.hasRoom() {
				return runs, nil
			}
			if record := run.Records[0]; record.Offset >= f.first && !ch.closed {
				if err := f.sendRecord(record, run.Partition); err != nil {
					return nil, err
				}
			}
		}
	}
	ch.out.keep(f.loan)
	f.loan = loan{}
	return nil, nil
}

func (f *streamFeed) sendRecord(record node.Record, partition uint32) error {
	m, err := record.Message.Decode()
	if err != nil {
		return err
	}
	rabbitmq.ShowHandling(&m)
	if rabbitmq.SetHeader(&m, rabbitmq.IntegerField(rabbitmq.StreamOffsetHeader, record.Offset)); f.partitioned {
		rabbitmq.SetHeader(&m, rabbitmq.IntegerField(rabbitmq.PartitionHeader, uint64(partition)))
	}
	f.send(&m, 0, false)
	return nil
}

// streamStart reads x-stream-offset. With an offset past the end, it is for the reader to skip what comes before.
func streamStart(given *rabbitmq.Arguments, partitions []fsm.PartitionInfo) fsm.Start {
	at := func(offset func(fsm.PartitionInfo) uint64) (start fsm.Start) {
		for i, p := range partitions {
			start.Positions = append(start.Positions, fsm.Position{Partition: uint32(i), Offset: offset(p)})
		}
		return start
	}
	switch v, found := given.Get(rabbitmq.StreamOffsetHeader); {
	case !found || v.Text == "next":
		return at(func(p fsm.PartitionInfo) uint64 { return p.Next })
	case v.Text == "first":
		return fsm.Start{From: fsm.FromFirst}
	case v.Text == "last":
		return at(func(p fsm.PartitionInfo) uint64 { return max(p.Next, p.First+1) - 1 })
	case v.Kind == message.KindInt:
		return at(func(p fsm.PartitionInfo) uint64 { return min(uint64(max(v.Number, 0)), p.Next) })
	case v.Kind == message.KindTime:
		return fsm.Start{From: fsm.FromTime, Time: fsm.Time(v.Number)}
	}
	age, _ := given.Age(rabbitmq.StreamOffsetHeader)
	return fsm.Start{From: fsm.FromTime, Time: fsm.Floor(outside.Now().Add(-age))}
}
