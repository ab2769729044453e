package client_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

func join(t *testing.T, g client.Group, handler client.RecordHandler, opts ...client.GroupOption) consumer {
	t.Helper()
	return inBackground(t, func(ctx context.Context, started client.ConsumeOption) error {
		return g.Consume(ctx, handler, append(opts, started)...)
	})
}

func groupInfo(t *testing.T, g client.Group) client.GroupInfo {
	t.Helper()
	info, err := g.Info(bounded(t))
	ok(t, err)
	return info
}

func awaitLag(t *testing.T, g client.Group, want int) {
	t.Helper()
	eventually(t, "the group's lag settles", func() bool { return groupInfo(t, g).Lag == want })
}

// shares counts each owner's partitions, smallest first.
func shares(t *testing.T, g client.Group) (counts []int) {
	t.Helper()
	owned := map[uint64]int{}
	for _, p := range groupInfo(t, g).Partitions {
		owned[p.Member]++
	}
	delete(owned, 0)
	for _, count := range owned {
		counts = append(counts, count)
	}
	slices.Sort(counts)
	return counts
}

func TestMembersComeAndGoWithNoGapOrRepeat(t *testing.T) {
	const partitions = 7
	ctx, _, s := setUpStream(t, client.Partitions(partitions))
	g := s.Group("g")
	var next [partitions]atomic.Uint64
	var handled atomic.Int64
	handler := func(_ context.Context, r *client.Record) error {
		if !next[r.Partition].CompareAndSwap(r.Offset, r.Offset+1) {
			t.Errorf("partition %d gave offset %d; want %d", r.Partition, r.Offset, next[r.Partition].Load())
		}
		handled.Add(1)
		return nil
	}
	var publisher sync.WaitGroup
	var published int64
	var done atomic.Bool
	publisher.Go(func() {
		for !done.Load() && s.PublishBatch(ctx, numbered(500)) == nil {
			published += 500
		}
	})
	var members []consumer
	for _, want := range [][]int{{7}, {3, 4}, {2, 2, 3}} {
		members = append(members, join(t, g, handler, client.Concurrency(len(want))))
		before := handled.Load()
		eventually(t, "the shares are even, and work goes on", func() bool { return slices.Equal(shares(t, g), want) && handled.Load() > before })
	}
	ok(t, members[0].drain())
	equal(t, shares(t, g), []int{3, 4})
	ok(t, members[1].drain())
	done.Store(true)
	publisher.Wait()
	awaitLag(t, g, 0)
	fails(t, g.Delete(ctx), client.ErrConflict)
	ok(t, members[2].drain())
	equal(t, handled.Load(), published)

	ok(t, g.Delete(ctx))
	groups, err := s.Groups(ctx)
	ok(t, err)
	equal(t, groups, []client.GroupInfo{})
}

func TestCleanStopCommitsJustWhatWasHandled(t *testing.T) {
	ctx, conn, s := setUpStream(t)
	ok(t, s.PublishBatch(ctx, numbered(100)))
	consuming, stop := context.WithCancel(ctx)
	defer stop()
	ok(t, s.Group("g").Consume(consuming, func(_ context.Context, r *client.Record) error {
		if r.Offset == 41 {
			stop()
		}
		return nil
	}))
	equal(t, groupInfo(t, s.Group("g")).Partitions, []client.GroupPartition{{Offset: 42, Lag: 58}})

	old, fresh := newRecords(), newRecords()
	join(t, s.Group("g"), old.handle, client.FromNext())
	join(t, s.Group("h"), fresh.handle, client.FromNext())
	ok(t, s.Publish(ctx, []byte("new")))
	old.expect(t, "42")
	fresh.expect(t, "new")
	groups, err := conn.Groups(ctx)
	ok(t, err)
	equal(t, len(groups), 2)
}

func TestFailingMessageHoldsBackOnlyItsPartition(t *testing.T) {
	const each = 6000 // More bytes than a member reads ahead.
	ctx, _, s := setUpStream(t, client.Partitions(2))
	bodies := slices.Repeat([][]byte{make([]byte, 1024)}, each)
	ok(t, s.PublishBatch(ctx, bodies, keyOf(0, 2)))
	ok(t, s.PublishBatch(ctx, bodies, keyOf(1, 2)))
	g, attempts := s.Group("g"), newRecords()
	var mended atomic.Bool
	began := time.Now()
	member := join(t, g, func(_ context.Context, r *client.Record) error {
		switch {
		case r.Body[0] != 0:
			t.Error("an earlier attempt has changed the body")
		case r.Partition == 0 && r.Offset == 1:
			return client.Reject(nil)
		case r.Partition == 0 && r.Offset == 2 && !mended.Load():
			r.Body[0] = 1
			attempts <- r
			if r.Redeliveries == 1 {
				return client.RetryAfter(0, nil) // This too means the usual pause.
			}
			return errors.New("not yet")
		}
		return nil
	})
	for want := range 3 {
		equal(t, receive(t, attempts).Redeliveries, want)
	}
	if waited := time.Since(began); waited < 300*time.Millisecond {
		t.Fatalf("three attempts took only %v", waited)
	}
	awaitLag(t, g, each-2)
	equal(t, groupInfo(t, g).Partitions[0].Offset, 2)
	mended.Store(true)
	awaitLag(t, g, 0)
	ok(t, member.drain())
}

func TestStuckLargeMessagesLeaveRoomForOtherPartitions(t *testing.T) {
	const stuck, partitions = 4, 5 // Their messages fill all that a member reads ahead.
	ctx, _, s := setUpStream(t, client.Partitions(partitions))
	for partition := range stuck {
		ok(t, s.Publish(ctx, make([]byte, 16<<20), keyOf(partition, partitions)))
	}
	failed, others := newRecords(), newRecords()
	join(t, s.Group("g"), func(ctx context.Context, r *client.Record) error {
		if r.Partition == stuck {
			return others.handle(ctx, r)
		}
		failed <- &client.Record{}
		return client.RetryAfter(time.Hour, errors.New("not yet"))
	})
	for range stuck {
		receive(t, failed)
	}
	ok(t, s.PublishBatch(ctx, [][]byte{[]byte("small"), make([]byte, 2<<20)}, keyOf(stuck, partitions)))
	others.expect(t, "small")
	equal(t, len(receive(t, others).Body), 2<<20)

	ok(t, s.Publish(ctx, make([]byte, 16<<20), keyOf(stuck, partitions)))
	ok(t, s.Group("g").Rewind(ctx, client.FromNext(), 0, 1))
	equal(t, len(receive(t, others).Body), 16<<20)
}

func TestRewindReachesALiveMember(t *testing.T) {
	ctx, _, s := setUpStream(t)
	ok(t, s.PublishBatch(ctx, numbered(5)))
	g, inbox, proceed := s.Group("g"), newRecords(), make(chan struct{})
	member := join(t, g, func(_ context.Context, r *client.Record) error {
		if inbox <- r; r.Offset == 4 {
			<-proceed
		}
		return nil
	})
	inbox.expect(t, "0", "1", "2", "3", "4")
	ok(t, g.Rewind(ctx, client.FromOffset(2)))
	close(proceed) // This handler's commit comes after the rewind, and must not undo it.
	inbox.expect(t, "2", "3", "4")
	ok(t, member.drain())
	equal(t, groupInfo(t, g).Lag, 0)
	ok(t, g.Rewind(ctx, client.FromFirst()))
	equal(t, groupInfo(t, g).Lag, 5)
}

func TestSelectiveGroupCommitsWhatItPassesOver(t *testing.T) {
	ctx, _, s := setUpStream(t, client.Partitions(2))
	ok(t, s.Publish(ctx, []byte("wanted"), client.Tag("rare")))
	ok(t, s.PublishBatch(ctx, numbered(20_000), client.Tag("common")))
	g, inbox := s.Group("g"), newRecords()
	join(t, g, inbox.handle, client.Tags("rare"))
	awaitLag(t, g, 0)
	inbox.expect(t, "wanted")
	equal(t, len(inbox), 0)
	fails(t, g.Consume(ctx, inbox.handle), client.ErrConflict)
}

func TestStuckMemberLosesAPartitionAfterItsTimeout(t *testing.T) {
	ctx, _, s := setUpStream(t, client.Partitions(2))
	for partition := range 2 {
		ok(t, s.Publish(ctx, nil, keyOf(partition, 2)))
	}
	g, stuck, heir, proceed := s.Group("g"), newRecords(), newRecords(), make(chan struct{})
	first := join(t, g, func(_ context.Context, r *client.Record) error {
		stuck <- r
		<-proceed
		return nil
	}, client.Concurrency(2), client.HandoverTimeout(200*time.Millisecond))
	receive(t, stuck)
	receive(t, stuck)
	join(t, g, heir.handle)
	equal(t, receive(t, heir).Offset, 0)
	close(proceed)
	ok(t, first.drain())
	awaitLag(t, g, 0)
}
