package node

import (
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
	// minShareBytes makes each search of a partition worth its cost.
	minShareBytes = 32 << 10
	// minCost is what the smallest message counts as, and what a run does.
	minCost = 256
)

// A Run is part of one partition, and follows on from the run before.
type Run struct {
	Partition uint32
	Missed    uint64   // How many messages before it were removed before they could be read.
	Records   []Record // Those that the selector picked. There may be none.
	Next      uint64

	cursor int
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
	room int // How many more bytes the reader may be given.
}

// A scanner notes references while it has the state, and then reads and filters their messages without it.
type scanner struct {
	filter  *routing.Filter
	cursors []cursor
	turn    int // The cursor that the next scan starts with.

	runs    []Run
	records []Record // Those of all the runs.
	counts  []int    // How many of them each run has.
	order   []int
	refs    []message.Ref
}

// scan gives the partitions that have messages equal shares, in turn.
func (s *scanner) scan(view fsm.StreamView) {
	clear(s.records)
	s.runs, s.records, s.counts = s.runs[:0], s.records[:0], s.counts[:0]
	isReady := func(c *cursor) bool { return c.room > 0 && c.Offset < view.Partition(c.Partition).Next }
	ready := 0
	for i := range s.cursors {
		if isReady(&s.cursors[i]) {
			ready++
		}
	}
	share, left := max(scanBytes/max(ready, 1), minShareBytes), scanBytes
	for ready = min(ready, scanPartitions); len(s.runs) < ready && left > 0; s.turn++ {
		s.turn %= len(s.cursors)
		c := &s.cursors[s.turn]
		if !isReady(c) {
			continue
		}
		run := Run{Partition: c.Partition, Next: max(c.Offset, view.Partition(c.Partition).First), cursor: s.turn}
		run.Missed = run.Next - c.Offset
		before, spent := len(s.records), 0
		for record := range view.Records(c.Position) {
			if cost(record.Ref) > left-spent && len(s.records) > 0 {
				break
			}
			s.records, run.Next = append(s.records, Record{Record: record}), record.Offset+1
			if spent += cost(record.Ref); spent >= min(share, c.room) {
				break
			}
		}
		if run.Next == c.Offset {
			return // Its message did not fit, so it goes first next time.
		}
		left -= spent
		s.runs, s.counts = append(s.runs, run), append(s.counts, len(s.records)-before)
	}
}

// load reads what scan noted, and moves the cursors past it.
func (s *scanner) load(n *Node) ([]Run, error) {
	// Partitions lie mixed in the log, and in its order neighbours cost one read.
	s.order, s.refs = s.order[:0], s.refs[:0]
	for i := range s.records {
		s.order = append(s.order, i)
	}
	slices.SortFunc(s.order, func(a, b int) int { return s.records[a].Ref.Compare(s.records[b].Ref) })
	for _, i := range s.order {
		s.refs = append(s.refs, s.records[i].Ref)
	}
	if err := n.ReadEncoded(s.refs, func(i int, m message.Encoded) {
		if s.picks(m) {
			s.records[s.order[i]].Message = m
		}
	}); err != nil {
		return nil, err
	}
	rest := s.records
	for i, count := range s.counts {
		run := &s.runs[i]
		run.Records, rest = slices.DeleteFunc(rest[:count], func(r Record) bool { return r.Message == nil }), rest[count:]
		s.cursors[run.cursor].Offset = run.Next
	}
	return s.runs, nil
}

func (s *scanner) picks(m message.Encoded) bool {
	if s.filter == nil {
		return true // This spares decoding the envelope.
	}
	envelope := m.Envelope()
	return s.filter.Matches(&envelope)
}
