package node

import (
	"context"
	"errors"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/wake"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// This file serves clients that keep their own positions, and ask for one partition at a time.

// These bound what a pull with a filter looks at, in all and at once.
const (
	maxPullScanBytes = 4 << 20
	minPullRound     = 64
)

// A Pull asks for a partition's messages from an offset on.
type Pull struct {
	Stream string
	fsm.Position
	Filter       *routing.Filter
	Count, Bytes int // The first message may be larger than Bytes.
}

// Pulled is what a Pull found. It passes over messages that have been removed.
type Pulled struct {
	Stream  fsm.StreamID
	Kept    fsm.PartitionInfo
	Records []Record
	Next    uint64 // After the last message that was looked at.
}

// Pull reads what this node has now, and does not wait.
func (s *Session) Pull(caller fsm.Caller, pull Pull) (Pulled, error) {
	got, room := Pulled{Next: pull.Offset}, pull.Bytes
	for scanned, full := 0, false; !full && scanned < maxPullScanBytes; {
		round, err := Glance(s, func(state *fsm.State) ([]fsm.Record, error) { return pull.note(state, caller, &got) })
		if err != nil || len(round) == 0 {
			return got, err
		}
		err = s.node.ReadEncoded(refsOf(round, func(r fsm.Record) message.Ref { return r.Ref }), func(i int, m message.Encoded) {
			picked := !full && picks(pull.Filter, m)
			if full = full || picked && len(m) > room && len(got.Records) > 0; full {
				return
			}
			if picked {
				got.Records, room = append(got.Records, Record{round[i], m}), room-len(m)
			}
			got.Next, scanned, full = round[i].Offset+1, scanned+cost(round[i].Ref), len(got.Records) >= pull.Count
		})
		// A message that has left the disk has left the stream too, as the next round will show.
		if err != nil && (!errors.Is(err, errGone) || s.ctx.Err() != nil) {
			if got.Next > pull.Offset { // The next pull starts with the message that could not be read.
				return got, nil
			}
			return got, err
		}
		full = full || err == nil && (pull.Filter == nil || got.Next == got.Kept.Next)
	}
	return got, nil
}

// note lists the records that are to be read next.
func (pull *Pull) note(state *fsm.State, caller fsm.Caller, got *Pulled) ([]fsm.Record, error) {
	view, err := state.ViewPartition(caller, pull.Stream, got.Stream, pull.Partition)
	if err != nil {
		return nil, err
	}
	got.Stream, got.Kept = view.ID(), view.Partition(pull.Partition)
	if got.Next = max(got.Next, got.Kept.First); got.Next >= got.Kept.Next {
		return nil, nil
	}
	count, room := pull.Count, pull.Bytes
	if pull.Filter != nil {
		count = max(count, minPullRound)
	}
	round := make([]fsm.Record, 0, min(uint64(max(count, 1)), got.Kept.Next-got.Next))
	if got.Records == nil {
		got.Records = make([]Record, 0, cap(round))
	}
	for record := range view.Records(fsm.Position{Partition: pull.Partition, Offset: got.Next}) {
		if room -= int(record.Ref.Size); room < 0 && len(round) > 0 {
			break
		}
		if round = append(round, record); len(round) == cap(round) {
			break
		}
	}
	return round, nil
}

// AwaitMessage returns once a pull of the stream would find the partition longer than its offset, or fail, or when ctx ends.
func (s *Session) AwaitMessage(ctx context.Context, caller fsm.Caller, id fsm.StreamID, pull Pull) {
	r := &Reader{session: s, id: id, wake: wake.New()}
	s.handles.addReader(r)
	defer r.Close()
	for {
		var atEnd bool
		s.node.machine.view(func(state *fsm.State) {
			view, err := state.ViewPartition(caller, pull.Stream, id, pull.Partition)
			atEnd = err == nil && view.Partition(pull.Partition).Next <= pull.Offset
		})
		if !atEnd {
			return
		}
		select {
		case <-r.wake:
		case <-ctx.Done():
			return
		}
	}
}
