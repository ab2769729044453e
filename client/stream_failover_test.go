package client_test

import (
	"context"
	"encoding/binary"
	"sync/atomic"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestReadersAndGroupsOutliveTheirLeader(t *testing.T) {
	t.Parallel()
	const partitions, total = 4, 10_000
	cluster := proctest.StartCluster(t, 3)
	leader := cluster.Leader()
	ctx, doomed, steady := bounded(t), dial(t, cluster.NodeURL(leader)), dial(t, cluster.NodeURL((leader+1)%3))
	busy, err := steady.DeclareStream(ctx, "busy", client.Partitions(partitions))
	ok(t, err)
	quiet, err := steady.DeclareStream(ctx, "quiet")
	ok(t, err)

	// A node that lags accepts an offset that it has yet to reach.
	cluster.Freeze((leader + 1) % 3)
	ok(t, doomed.Stream("quiet").PublishBatch(ctx, numbered(5000)))
	cluster.Thaw((leader + 1) % 3)
	resumed := newRecords()
	read(t, quiet, resumed.handle, client.FromOffset(4999))
	resumed.expect(t, "4999")

	// Each partition's bodies count up from 0, as its offsets must.
	var readTo, groupTo [partitions]atomic.Uint64
	var readCount atomic.Int64
	reader := read(t, doomed.Stream("busy"), func(_ context.Context, r *client.Record) error {
		if want := readTo[r.Partition].Add(1) - 1; r.Offset != want || binary.BigEndian.Uint64(r.Body) != want {
			t.Errorf("the reader got offset %d of partition %d, with body %x; want %d", r.Offset, r.Partition, r.Body, want)
		}
		readCount.Add(1)
		return nil
	})
	inGroup := func(_ context.Context, r *client.Record) error {
		if to := &groupTo[r.Partition]; !to.CompareAndSwap(r.Offset, r.Offset+1) && r.Offset > to.Load() {
			t.Errorf("the group skipped to offset %d of partition %d", r.Offset, r.Partition)
		}
		return nil
	}
	members := []consumer{join(t, doomed.Stream("busy").Group("g"), inGroup), join(t, busy.Group("g"), inGroup)}
	tail := newRecords()
	read(t, doomed.Stream("quiet"), tail.handle, client.FromNext())

	confirmations := make([]*client.Confirmation, total)
	for n := range confirmations {
		confirmations[n] = busy.PublishAsync(ctx, binary.BigEndian.AppendUint64(nil, uint64(n/partitions)), keyOf(n%partitions, partitions))
		if n == total/2 {
			eventually(t, "reading is under way", func() bool { return readCount.Load() > 0 })
			// Frozen first, so that the next message is confirmed before the readers have a new node.
			cluster.Freeze(leader)
			ok(t, quiet.Publish(ctx, []byte("during")))
			cluster.Kill(leader)
		}
	}
	for _, confirmation := range confirmations {
		ok(t, confirmation.Wait(ctx))
	}
	tail.expect(t, "during")
	eventually(t, "all are read", func() bool { return readCount.Load() >= total })
	eventually(t, "the member is back", func() bool { return len(shares(t, busy.Group("g"))) == 2 })
	awaitLag(t, busy.Group("g"), 0)
	for _, running := range append(members, reader) {
		ok(t, running.drain())
	}
	for partition := range partitions {
		equal(t, []uint64{readTo[partition].Load(), groupTo[partition].Load()}, []uint64{total / partitions, total / partitions})
	}
}
