package node

import (
	"context"
	"errors"
	"math"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// A Search looks for messages among those that entered a stream between two times.
type Search struct {
	Stream       string
	From, To     fsm.Time
	Matches      func(*message.Envelope) bool
	Count, Bytes int // It ends with this many, or before they would be larger than this.
}

// A Found is a message that a search has found, in memory of its own.
type Found struct {
	Partition uint32
	Record
}

// Search reads through the messages, oldest first, since an index would cost every message memory. It sees all that was
// confirmed before the call. A node runs one search at a time.
func (s *Session) Search(ctx context.Context, caller fsm.Caller, search Search) (id fsm.StreamID, found []Found, err error) {
	if err := s.searching.Acquire(ctx, 1); err != nil {
		return 0, nil, context.Cause(ctx)
	}
	defer s.searching.Release(1)
	var scan scanner
	var ends []uint64
	if _, err = Query(ctx, s, func(state *fsm.State) (view fsm.StreamView, err error) {
		if view, err = state.ViewStream(caller, search.Stream, 0); err == nil {
			id = view.ID()
			scan.cursors, ends = search.span(view)
		}
		return view, err
	}); err != nil {
		return 0, nil, err
	}
	for room := search.Bytes; ctx.Err() == nil; {
		for i := range scan.cursors {
			if c := &scan.cursors[i]; c.Offset >= ends[c.Partition] {
				c.room = 0
			}
		}
		s.node.machine.view(func(state *fsm.State) {
			var view fsm.StreamView
			if view, err = state.ViewStream(caller, search.Stream, id); err == nil {
				scan.scan(view)
			}
		})
		if err != nil || len(scan.runs) == 0 {
			return id, found, err
		}
		runs, err := scan.load(s.node)
		if err != nil && !errors.Is(err, errGone) {
			return 0, nil, err
		}
		for _, run := range runs {
			for _, record := range run.Records {
				if envelope := record.Message.Envelope(); record.Offset >= ends[run.Partition] || !search.Matches(&envelope) {
					continue
				}
				if room -= len(record.Message); room < 0 && len(found) > 0 {
					return id, found, nil
				}
				record.Message = slices.Clone(record.Message)
				if found = append(found, Found{run.Partition, record}); len(found) >= search.Count {
					return id, found, nil
				}
			}
		}
	}
	return 0, nil, context.Cause(ctx)
}

// span returns where the search starts and ends in each partition.
func (search *Search) span(view fsm.StreamView) (cursors []cursor, ends []uint64) {
	starts, _ := view.Seek(fsm.Start{From: fsm.FromTime, Time: search.From}, nil) // Every partition has such a position.
	for _, start := range starts {
		cursors, ends = append(cursors, cursor{Position: start, room: math.MaxInt}), append(ends, view.After(start.Partition, search.To))
	}
	return cursors, ends
}
