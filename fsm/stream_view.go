package fsm

import (
	"cmp"
	"iter"
	"math"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// An Origin is a way of saying where to start. The numbers are stored.
type Origin uint8

// The origins.
const (
	FromFirst  Origin = iota // The first message that is kept.
	FromNext                 // After the last message.
	FromOffset               // Start.Offset.
	FromTime                 // The first message that entered at Start.Time or later, or else after the last.
)

// A Start says where to start in each partition.
type Start struct {
	From      Origin
	Offset    uint64
	Time      Time
	Positions []Position // These outrank the rest.
}

// A Position is the offset that comes next in a partition.
type Position struct {
	Partition uint32
	Offset    uint64
}

func (start *Start) validate(partitions []uint32) error {
	return checkCount("number of partitions", max(len(start.Positions), len(partitions)), MaxPartitions)
}

func (start *Start) code(c *wire.Coder) {
	record := c.Begin()
	wire.Uint(c, &start.From)
	wire.Uint(c, &start.Offset)
	wire.Int(c, &start.Time)
	wire.List(c, &start.Positions, codePosition)
	c.End(record)
}

func codePosition(c *wire.Coder, p *Position) {
	wire.Uint(c, &p.Partition)
	wire.Uint(c, &p.Offset)
}

// A StreamView shows a stream to a reader, which is no part of the state. It is valid until the next Apply.
type StreamView struct{ queue *queue }

// ViewStream fails unless the caller may read the stream, and it has this id. Zero stands for any id.
func (s *State) ViewStream(caller Caller, name string, id StreamID) (StreamView, error) {
	who, err := s.identify(caller, vhostUsers)
	if err = cmp.Or(err, checkName("stream name", name)); err != nil {
		return StreamView{}, err
	}
	q, err := who.readStream(name)
	if id != 0 && CodeOf(err) != Forbidden && (err != nil || StreamID(q.id) != id) {
		err = Refuse(NotFound, "stream %q has been deleted; declare it again, and read it afresh", name)
	}
	return StreamView{q}, err
}

// ViewPartition is ViewStream for a stream that must have a partition.
func (s *State) ViewPartition(caller Caller, name string, id StreamID, number uint32) (StreamView, error) {
	view, err := s.ViewStream(caller, name, id)
	if err == nil {
		err = view.queue.checkPartition(number)
	}
	return view, err
}

// ID returns the stream's id.
func (v StreamView) ID() StreamID { return StreamID(v.queue.id) }

// After returns the offset of a partition's first message that entered later than a time, or else its end.
func (v StreamView) After(number uint32, t Time) uint64 {
	return v.queue.stream.partitions[number].seek(Start{From: FromTime, Time: min(t, math.MaxInt64-1) + 1})
}

// Partition returns the offsets that a partition keeps.
func (v StreamView) Partition(number uint32) PartitionInfo {
	p := &v.queue.stream.partitions[number]
	return PartitionInfo{p.first(), p.next}
}

// Seek turns a start into a position for each of the chosen partitions, or if none is chosen, for all.
// They are in the order of their partitions, and may lie before the first message that is kept.
func (v StreamView) Seek(start Start, chosen []uint32) ([]Position, error) {
	if err := start.validate(chosen); err != nil {
		return nil, err
	}
	partitions := v.queue.stream.partitions
	given := make(map[uint32]uint64, len(start.Positions))
	for _, position := range start.Positions {
		if err := v.queue.checkPartition(position.Partition); err != nil {
			return nil, err
		}
		given[position.Partition] = position.Offset
	}
	if chosen = slices.Compact(slices.Sorted(slices.Values(chosen))); len(chosen) == 0 {
		for number := range partitions {
			chosen = append(chosen, uint32(number))
		}
	}
	positions := make([]Position, len(chosen))
	for i, number := range chosen {
		if err := v.queue.checkPartition(number); err != nil {
			return nil, err
		}
		offset, isGiven := given[number]
		if !isGiven {
			offset = partitions[number].seek(start)
		}
		positions[i] = Position{number, offset}
		if err := v.queue.checkPosition(positions[i]); err != nil {
			return nil, err
		}
	}
	return positions, nil
}

func (p *partition) seek(start Start) uint64 {
	switch start.From {
	case FromFirst:
		return p.first()
	case FromOffset:
		return start.Offset
	case FromTime:
		for it := range p.kept.from(func(it item) bool { return it.arrived >= start.Time }) {
			return it.place
		}
	}
	return p.next
}

func (q *queue) checkPartition(number uint32) error {
	if count := len(q.stream.partitions); uint64(number) >= uint64(count) {
		return Refuse(Invalid, "stream %q has no partition %d; give one from 0 to %d", q.name, number, count-1)
	}
	return nil
}

// checkPosition refuses one that is in no partition, or would skip messages which have yet to come.
func (q *queue) checkPosition(position Position) error {
	if err := q.checkPartition(position.Partition); err != nil {
		return err
	}
	if next := q.stream.partitions[position.Partition].next; position.Offset > next {
		return Refuse(Invalid, "offset %d is past the end of partition %d of stream %q; give one up to %d, or choose other partitions",
			position.Offset, position.Partition, q.name, next)
	}
	return nil
}

// A Record is a stream's note of one message.
type Record struct {
	Offset uint64
	Time   Time
	Ref    message.Ref
}

// Records yields what a partition keeps from a position on.
func (v StreamView) Records(from Position) iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for it := range v.queue.stream.partitions[from.Partition].kept.from(func(it item) bool { return it.place >= from.Offset }) {
			if !yield(Record{it.place, it.arrived, it.ref}) {
				return
			}
		}
	}
}
