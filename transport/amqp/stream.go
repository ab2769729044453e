package amqp

import (
	"context"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/outside"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

// aheadPerDelivery is how many bytes a stream's consumer reads ahead for each delivery of its prefetch.
const aheadPerDelivery = 8 << 10

// readStream makes a consumer a reader of a stream. Its acknowledgements only make room for more.
func (c *consumer) readStream(name string, given *arguments) (run func(context.Context) error, err error) {
	ch := c.channel
	if c.autoAck {
		return nil, fault(notImplemented, "automatic acknowledgement is not supported by stream %q; acknowledge each delivery", name)
	}
	if ch.prefetch == 0 {
		return nil, fault(preconditionFailed, "consumer prefetch count is not set for stream %q; call basic.qos first", name)
	}
	if given.has("x-priority") {
		given.refuse("x-priority", "every reader of a stream gets every message, so leave it out")
	}
	info, err := node.Glance(ch.session, func(state *fsm.State) (fsm.StreamInfo, error) { return state.DescribeStream(ch.caller, name) })
	if err != nil {
		return nil, err
	}
	request := node.ReadRequest{Stream: name, Start: streamStart(given, info.Partitions), Selector: given.selector(), Ahead: int(ch.prefetch) * aheadPerDelivery}
	if given.err != nil {
		return nil, given.err
	}
	reader, err := ch.session.Read(ch.ctx, ch.caller, request)
	if err != nil {
		return nil, err
	}
	prefetch, first := int(ch.prefetch), uint64(0)
	if v, _ := given.table.Get(streamOffsetHeader); v.Kind == message.KindInt {
		first = uint64(max(v.Number, 0))
	}
	return func(ctx context.Context) error {
		defer reader.Close()
		for {
			runs, err := reader.Next(ctx)
			for i := 0; i < len(runs) && err == nil; i++ {
				runs[i].Records = slices.DeleteFunc(runs[i].Records, func(r node.Record) bool { return r.Offset < first })
				err = c.sendRun(ctx, &runs[i], prefetch, len(info.Partitions) > 1)
			}
			if err != nil {
				return err
			}
		}
	}, nil
}

func (c *consumer) sendRun(ctx context.Context, run *node.Run, prefetch int, partitioned bool) error {
	ch := c.channel
	for _, record := range run.Records {
		m, err := record.Message.Decode()
		if err != nil {
			return err
		}
		showHandling(&m)
		if setHeader(&m, integer(streamOffsetHeader, record.Offset)); partitioned {
			setHeader(&m, integer(partitionHeader, uint64(run.Partition)))
		}
		if !c.awaitRoom(ctx, func() bool { return c.unsettled < prefetch }) {
			return context.Cause(ctx)
		}
		ch.mu.Lock()
		if !ch.closed {
			c.send(&m, 0, false)
		}
		ch.mu.Unlock()
	}
	return nil
}

// streamStart reads x-stream-offset. With an offset past the end, it is for the reader to skip what comes before.
func streamStart(given *arguments, partitions []fsm.PartitionInfo) fsm.Start {
	at := func(offset func(fsm.PartitionInfo) uint64) (start fsm.Start) {
		for i, p := range partitions {
			start.Positions = append(start.Positions, fsm.Position{Partition: uint32(i), Offset: offset(p)})
		}
		return start
	}
	switch v, found := given.table.Get(streamOffsetHeader); {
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
	age, _ := given.age(streamOffsetHeader)
	return fsm.Start{From: fsm.FromTime, Time: fsm.Floor(outside.Now().Add(-age))}
}
