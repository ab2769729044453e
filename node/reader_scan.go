package node

import (
	"cmp"
	"math"
	"slices"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// These bound one scan, and so how long a reader holds the state's lock and how much it has in memory.
// A larger message is a scan of its own.
const (
	scanBytes      = 512 << 10
	scanPartitions = 64
	// minCost is what the smallest message counts as, and what a run does.
	minCost = 256
)

// A Run is part of one partition, and follows on from the run before.
type Run struct {
	Partition uint32
	Missed    uint64   // How many messages before it were removed before they could be read.
	Records   []Record // Those that the selector picked. There may be none.
	Next      uint64

	cursor     int
	start, end int  // Its part of the scanner's records.
	partial    bool // The partition has more.
}

// A Record is a message of a stream. It shares memory with the log, and must not be changed.
type Record struct {
	fsm.Record
	Message message.Encoded
}

func cost(ref message.Ref) int { return max(int(ref.Size), minCost) }

// A cursor is a reader's place in one partition.
type cursor struct {
	fsm.Position
	room    int // How many more bytes the reader may be given. Its last message may overshoot that.
	largest int // The size above which a message must wait, or zero for none.
}

func (c *cursor) admits(record fsm.Record) bool {
	return c.largest == 0 || cost(record.Ref) <= c.largest
}

// isReady reports whether a scan would move the cursor.
func (c *cursor) isReady(view fsm.StreamView) bool {
	if c.room <= 0 || c.Offset >= view.Partition(c.Partition).Next {
		return false
	}
	if c.largest != 0 {
		for next := range view.Records(c.Position) {
			return c.admits(next)
		}
	}
	return true
}

// A scanner notes references while it has the state, and then reads and filters their messages without it.
type scanner struct {
	filter  *routing.Filter
	cursors []cursor
	limit   int // In place of scanBytes, if it is set and less.
	stride  int // Likewise: twice what a pacer last allowed, so that a reader which waits for one has noted little.
	turn    int // The cursor that the next scan starts with.

	runs    []Run
	records []Record // Those of all the runs.
	order   []int    // Their indexes, in the order of the log.
	refs    []message.Ref
}

// scan gives the partitions that have messages equal shares, in turn.
func (s *scanner) scan(view fsm.StreamView) {
	clear(s.records)
	s.runs, s.records = s.runs[:0], s.records[:0]
	ready := 0
	for i := range s.cursors {
		if s.cursors[i].isReady(view) {
			ready++
		}
	}
	ready = min(ready, scanPartitions)
	for left := min(cmp.Or(s.limit, scanBytes), cmp.Or(s.stride, scanBytes), scanBytes); len(s.runs) < ready && left > 0; s.turn++ {
		s.turn %= len(s.cursors)
		c := &s.cursors[s.turn]
		if !c.isReady(view) {
			continue
		}
		kept, spent := view.Partition(c.Partition), 0
		run := Run{Partition: c.Partition, Next: max(c.Offset, kept.First), cursor: s.turn, start: len(s.records)}
		run.Missed = run.Next - c.Offset
		for record := range view.Records(c.Position) {
			if !c.admits(record) || cost(record.Ref) > left-spent && len(s.records) > 0 {
				break
			}
			s.records, run.Next = append(s.records, Record{Record: record}), record.Offset+1
			if spent += cost(record.Ref); spent >= min(left/(ready-len(s.runs)), c.room) {
				break
			}
		}
		if run.Next == c.Offset {
			return // Its message did not fit, so it goes first next time.
		}
		left -= spent
		run.end, run.partial = len(s.records), run.Next < kept.Next
		s.runs = append(s.runs, run)
	}
}

// align ends the runs that overlap in the log at one place. Partitions lie mixed there, so while they stay abreast,
// one read serves them all. A run that lies wholly further on keeps its share.
func (s *scanner) align() {
	horizon := message.Ref{Index: math.MaxUint64}
	for _, run := range s.runs {
		if run.partial && run.end > run.start && s.records[run.end-1].Ref.Compare(horizon) < 0 {
			horizon = s.records[run.end-1].Ref
		}
	}
	for i := range s.runs {
		run := &s.runs[i]
		if n := slices.IndexFunc(s.records[run.start:run.end], func(r Record) bool { return r.Ref.Compare(horizon) > 0 }); n > 0 {
			run.end, run.Next = run.start+n, s.records[run.start+n].Offset
		}
	}
}

// load reads what scan noted, and moves the cursors past it.
func (s *scanner) load(n *Node) ([]Run, error) {
	s.align()
	s.order, s.refs = s.order[:0], s.refs[:0]
	for _, run := range s.runs {
		for i := run.start; i < run.end; i++ {
			s.order = append(s.order, i)
		}
	}
	slices.SortFunc(s.order, func(a, b int) int { return s.records[a].Ref.Compare(s.records[b].Ref) })
	for _, i := range s.order {
		s.refs = append(s.refs, s.records[i].Ref)
	}
	if err := n.ReadEncoded(s.refs, func(i int, m message.Encoded) {
		if picks(s.filter, m) {
			s.records[s.order[i]].Message = m
		}
	}); err != nil {
		return nil, err
	}
	for i := range s.runs {
		run := &s.runs[i]
		run.Records = slices.DeleteFunc(s.records[run.start:run.end], func(r Record) bool { return r.Message == nil })
		s.cursors[run.cursor].Offset = run.Next
	}
	return s.runs, nil
}

func picks(filter *routing.Filter, m message.Encoded) bool {
	if filter == nil {
		return true // This spares decoding the envelope.
	}
	envelope := m.Envelope()
	return filter.Matches(&envelope)
}
