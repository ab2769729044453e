package client_test

import (
	"context"
	"errors"
	"hash/crc32"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

// setUpStream gives a test a virtual host of its own, with the stream "s".
func setUpStream(t *testing.T, opts ...client.StreamOption) (context.Context, *client.Conn, client.Stream) {
	t.Helper()
	t.Parallel()
	ctx, conn, _ := setUp(t)
	s, err := conn.DeclareStream(ctx, "s", opts...)
	ok(t, err)
	return ctx, conn, s
}

// inBackground returns once a reader or a member has started.
func inBackground(t *testing.T, run func(context.Context, client.ConsumeOption) error) consumer {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	started, result := make(chan struct{}), make(chan error, 1)
	go func() { result <- run(ctx, client.OnSubscribed(func() { close(started) })) }()
	select {
	case <-started:
	case err := <-result:
		select {
		case <-started:
			result <- err
		default:
			t.Fatalf("it returned %v before it started", err)
		}
	}
	return consumer{cancel, func() error { return receive(t, result) }}
}

func read(t *testing.T, s client.Stream, handler client.RecordHandler, opts ...client.ReadOption) consumer {
	t.Helper()
	return inBackground(t, func(ctx context.Context, started client.ConsumeOption) error {
		return s.Read(ctx, handler, append(opts, started)...)
	})
}

// records is a handler's inbox.
type records chan *client.Record

func newRecords() records { return make(records, 50_000) }

func (r records) handle(_ context.Context, record *client.Record) error {
	r <- record
	return nil
}

func (r records) expect(t *testing.T, bodies ...string) {
	t.Helper()
	for _, want := range bodies {
		equal(t, string(receive(t, r).Body), want)
	}
}

// keyOf returns an order key that goes to a partition, by the rule that the API states.
func keyOf(partition, of int) client.PublishOption {
	for n := 0; ; n++ {
		if key := strconv.Itoa(n); int(crc32.ChecksumIEEE([]byte(key))%uint32(of)) == partition {
			return client.OrderKey(key)
		}
	}
}

func TestReadersStartWhereTheyAsk(t *testing.T) {
	ctx, _, s := setUpStream(t)
	ok(t, s.PublishBatch(ctx, numbered(3)))
	all := newRecords()
	read(t, s, all.handle)
	all.expect(t, "0", "1")
	later := receive(t, all).Time.Add(time.Millisecond)
	eventually(t, "the clock moves", func() bool { return time.Now().After(later) })
	ok(t, s.Publish(ctx, []byte("3")))

	starts := map[string]client.Start{
		"0": client.FromFirst(), "1": client.FromOffsets(map[int]uint64{0: 1}), "2": client.FromOffset(2),
		"3": client.FromTime(later), "4": client.FromNext(),
	}
	inboxes := map[string]records{}
	for first, start := range starts {
		inboxes[first] = newRecords()
		read(t, s, inboxes[first].handle, start)
	}
	ok(t, s.Publish(ctx, []byte("4")))
	for first, inbox := range inboxes {
		got := receive(t, inbox)
		equal(t, []string{string(got.Body), strconv.FormatUint(got.Offset, 10)}, []string{first, first})
	}
	all.expect(t, "3", "4")
}

func TestStreamTakesFromExchangesAndFiltersOnTheServer(t *testing.T) {
	ctx, conn, s := setUpStream(t, client.Partitions(3))
	x, err := conn.DeclareExchange(ctx, "x", client.Topic)
	ok(t, err)
	ok(t, s.Bind(ctx, "x", "people.*"))
	for age := range 30 {
		ok(t, x.Publish(ctx, "people.new", []byte(strconv.Itoa(age)), keyOf(age%3, 3), client.Header("age", client.Int(int64(age)))))
	}
	adults := newRecords()
	read(t, s, adults.handle, client.Where("age >= 18"), client.OnlyPartitions(1))
	first := receive(t, adults)
	equal(t, []any{string(first.Body), first.Partition, first.Offset, first.Key}, []any{"19", 1, uint64(6), "people.new"})
	adults.expect(t, "22", "25", "28")
}

func TestOvertakenReaderIsToldWhatItMissedAndHoldsNobodyBack(t *testing.T) {
	const size, kept, total = 1 << 20, 4, 40 // Well past what gRPC buffers for the stalled reader.
	ctx, _, s := setUpStream(t, client.MaxLengthBytes(kept*size))
	proceed, slow, quick := make(chan struct{}), newRecords(), newRecords()
	var missed uint64
	read(t, s, func(ctx context.Context, r *client.Record) error {
		<-proceed
		return slow.handle(ctx, r)
	}, client.OnMissed(func(_ int, count uint64) { missed += count }))
	read(t, s, quick.handle)
	for n := range uint64(total) {
		ok(t, s.Publish(ctx, make([]byte, size)))
		equal(t, receive(t, quick).Offset, n)
	}
	info, err := s.Info(ctx)
	ok(t, err)
	equal(t, info.Partitions, []client.PartitionInfo{{First: total - kept, Next: total}})

	close(proceed)
	var offsets []uint64
	for !slices.Contains(offsets, total-1) {
		offsets = append(offsets, receive(t, slow).Offset)
	}
	if missed == 0 || int(missed)+len(offsets) != total || !slices.IsSorted(offsets) {
		t.Fatalf("read %v and missed %d of %d", offsets, missed, total)
	}
}

func TestBusyPartitionDoesNotStarveAnother(t *testing.T) {
	const backlog = 20_000
	ctx, _, s := setUpStream(t, client.Partitions(2))
	ok(t, s.PublishBatch(ctx, numbered(backlog), keyOf(0, 2)))
	ok(t, s.Publish(ctx, nil, keyOf(1, 2)))
	all := newRecords()
	read(t, s, all.handle)
	for n := 0; receive(t, all).Partition == 0; n++ {
		if n > backlog/4 {
			t.Fatalf("partition 1 has waited for %d messages", n)
		}
	}
}

func TestReadersAndMembersEndWithTheirStreamOrPermission(t *testing.T) {
	t.Parallel()
	vhost, url := freshVHost(t)
	ctx, owner, user := bounded(t), dial(t, url), "reader-"+vhost
	s, err := owner.DeclareStream(ctx, "s")
	ok(t, err)
	ok(t, owner.Admin().CreateUser(ctx, user, "secret"))
	ok(t, owner.Admin().Grant(ctx, user, client.Permissions{VHost: vhost, Read: "s"}))
	theirs, inbox := dial(t, urlFor(url, user+":secret", vhost)).Stream("s"), newRecords()

	reader, member := read(t, theirs, inbox.handle), join(t, theirs.Group("g"), inbox.handle)
	ok(t, owner.Admin().Grant(ctx, user, client.Permissions{VHost: vhost, Read: "other"}))
	fails(t, reader.wait(), client.ErrForbidden)
	fails(t, member.wait(), client.ErrForbidden)

	reader, member = read(t, s, inbox.handle), join(t, s.Group("g"), inbox.handle)
	ok(t, errOf(s.Delete(ctx)))
	fails(t, reader.wait(), client.ErrNotFound)
	fails(t, member.wait(), client.ErrNotFound)
}

func TestStreamMisuseIsRefused(t *testing.T) {
	ctx, conn, s := setUpStream(t, client.Partitions(2))
	handle := newRecords().handle
	fails(t, errOf(conn.DeclareStream(ctx, "s")), client.ErrConflict)
	fails(t, errOf(conn.DeclareStream(ctx, "q")), client.ErrConflict)
	fails(t, errOf(conn.DeclareStream(ctx, "t", client.Partitions(0))), client.ErrInvalid)
	fails(t, errOf(conn.DeclareStream(ctx, "t", client.Partitions(1025))), client.ErrTooLarge)
	fails(t, errOf(conn.DeclareStream(ctx, "t", client.MaxLength(1))), client.ErrInvalid)
	fails(t, errOf(conn.Stream("q").Delete(ctx)), client.ErrConflict)
	fails(t, conn.Stream("q").Read(ctx, handle), client.ErrConflict)
	fails(t, conn.Stream("missing").Read(ctx, handle), client.ErrNotFound)
	for _, opt := range []client.ReadOption{
		client.FromOffset(1), client.OnlyPartitions(2), client.OnlyPartitions(-1), client.Where("a >"), client.Prefetch(1), client.Concurrency(2),
	} {
		fails(t, s.Read(ctx, handle, opt), client.ErrInvalid)
	}
	fails(t, s.Group("g").Consume(ctx, handle, client.Where("a >")), client.ErrInvalid)
	fails(t, s.Group("g").Rewind(ctx, client.FromFirst()), client.ErrNotFound)

	ok(t, s.Publish(ctx, nil))
	failure := errors.New("no room")
	fails(t, s.Read(ctx, func(context.Context, *client.Record) error { return failure }), failure)
}
