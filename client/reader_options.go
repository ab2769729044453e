package client

import (
	"math"
	"reflect"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A ReadOption is a setting for [Stream.Read]: a [Start], a [Selector], [OnlyPartitions], [OnMissed],
// [OnAdvance] or [OnSubscribed].
type ReadOption interface {
	applyToRead(*readSettings)
}

// A GroupOption is a setting for [Group.Consume]: a [Start], a [Selector], [Concurrency], [HandoverTimeout],
// [OnMissed] or [OnSubscribed].
type GroupOption interface {
	applyToGroup(*readSettings)
}

// A ReadOrGroupOption is a setting for [Stream.Read] and [Group.Consume] alike.
type ReadOrGroupOption interface {
	ReadOption
	GroupOption
}

type readSettings struct {
	consumeSettings
	start      Start
	selectors  []Selector
	partitions []int
	handover   time.Duration
	onMissed   func(partition int, count uint64)
	onAdvance  func(partition int, next uint64)
}

// check refuses the options that only a queue's consumer has.
func (s *readSettings) check(handler RecordHandler) error {
	others := s.consumeSettings
	others.concurrency, others.onSubscribed = 0, nil
	switch {
	case !reflect.ValueOf(others).IsZero():
		return failf(ErrInvalid, "of a consumer's options, a stream takes only Concurrency and OnSubscribed; leave the others out")
	case handler == nil:
		return failf(ErrInvalid, "the handler is nil; give a function")
	}
	return nil
}

func (s *readSettings) started() {
	if s.onSubscribed != nil {
		s.onSubscribed()
		s.onSubscribed = nil
	}
}

func (s *readSettings) noteMissed(run *api.Run) {
	if run.GetMissed() > 0 && s.onMissed != nil {
		s.onMissed(int(run.GetPartition()), run.GetMissed())
	}
}

type readOption func(*readSettings)

func (o readOption) applyToRead(s *readSettings)     { o(s) }
func (o readOption) applyToGroup(s *readSettings)    { o(s) }
func (o ConsumeOption) applyToRead(s *readSettings)  { o.apply(&s.consumeSettings) }
func (o ConsumeOption) applyToGroup(s *readSettings) { o.apply(&s.consumeSettings) }
func (s Selector) applyToRead(r *readSettings)       { r.selectors = append(r.selectors, s) }
func (s Selector) applyToGroup(r *readSettings)      { s.applyToRead(r) }
func (s Start) applyToRead(r *readSettings)          { r.start = s }
func (s Start) applyToGroup(r *readSettings)         { s.applyToRead(r) }

// OnlyPartitions reads these partitions, rather than all.
func OnlyPartitions(numbers ...int) ReadOption {
	return readOption(func(s *readSettings) { s.partitions = append(s.partitions, numbers...) })
}

// OnMissed calls f when retention has removed messages of a partition before they could be read.
// Reading carries on from the first that is kept. In a group, f may run beside handlers.
func OnMissed(f func(partition int, count uint64)) ReadOrGroupOption {
	return readOption(func(s *readSettings) { s.onMissed = f })
}

// OnAdvance calls f with each partition's first offset, and then between handlers with the offset before which all is
// handled or was passed over. A reader that keeps these itself can carry on with [FromOffsets].
func OnAdvance(f func(partition int, next uint64)) ReadOption {
	return readOption(func(s *readSettings) { s.onAdvance = f })
}

// HandoverTimeout sets how long a running handler may hold up the move of its partition to another member:
// 30 seconds by default, and 12 hours at most. After that, the new owner handles the message too.
func HandoverTimeout(d time.Duration) GroupOption {
	return readOption(func(s *readSettings) { s.handover = d })
}

// A Start says where to start in each partition. The zero Start is [FromFirst].
type Start struct {
	next    bool
	offset  *uint64
	time    *time.Time
	offsets map[int]uint64
}

// FromFirst starts at the first message that is kept.
func FromFirst() Start { return Start{} }

// FromNext starts after the last message.
func FromNext() Start { return Start{next: true} }

// FromOffset starts at an offset, in every partition. One that is beyond a partition's end is [ErrInvalid].
func FromOffset(offset uint64) Start { return Start{offset: &offset} }

// FromOffsets is [FromOffset] with an offset for each partition. Those that it leaves out start at their first message.
func FromOffsets(offsets map[int]uint64) Start { return Start{offsets: offsets} }

// FromTime starts at the first message that entered at t or later, to the millisecond, or else after the last.
func FromTime(t time.Time) Start { return Start{time: &t} }

func (s Start) toAPI() (*api.Start, error) {
	start := &api.Start{}
	switch {
	case s.next:
		start.From = &api.Start_Next{Next: true}
	case s.offset != nil:
		start.From = &api.Start_Offset{Offset: *s.offset}
	case s.time != nil:
		start.From = &api.Start_Time{Time: timestamppb.New(*s.time)}
	}
	for partition, offset := range s.offsets {
		if err := checkPartition(partition); err != nil {
			return nil, err
		}
		start.Positions = append(start.Positions, &api.Position{Partition: uint32(partition), Offset: offset})
	}
	return start, nil
}

// since keeps "next" where it was when a call began, if an outage has held the call up.
func (s Start) since(began time.Time, start *api.Start) {
	if s.next {
		start.From = &api.Start_Time{Time: timestamppb.New(began)}
	}
}

func partitionsToAPI(partitions []int) ([]uint32, error) {
	for _, partition := range partitions {
		if err := checkPartition(partition); err != nil {
			return nil, err
		}
	}
	return lists.Map(partitions, func(partition int) uint32 { return uint32(partition) }), nil
}

func checkPartition(partition int) error {
	if partition < 0 || partition > math.MaxInt32 {
		return failf(ErrInvalid, "no stream has a partition %d; they are numbered from 0", partition)
	}
	return nil
}
