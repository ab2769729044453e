package fsm

import (
	"cmp"
	"fmt"

	"github.com/ferrymq/ferry/wire"
)

// An entry is a format number, a Stamp, and batches. A batch is a session, a number, and commands.
const entryFormat uint8 = 1

// A Stamp is the leader's reading of the cluster's clocks.
type Stamp struct {
	Reached   Time // A majority's clocks have reached this.
	NotPassed Time // A majority's clocks have not passed this.
}

func (s *Stamp) code(c *wire.Coder) {
	wire.Int(c, &s.Reached)
	wire.Int(c, &s.NotPassed)
}

// EntryHeader returns the start of an entry, to which AppendBatch adds. Alone, it only advances the time.
func EntryHeader(stamp Stamp) []byte {
	c := wire.Writer([]byte{entryFormat})
	stamp.code(&c)
	return c.Written()
}

// StampOf returns the stamp in an entry's header.
func StampOf(entry []byte) (stamp Stamp) {
	c := wire.Reader(entry)
	wire.Uint(&c, new(uint8))
	stamp.code(&c)
	return stamp
}

// AppendBatch adds a batch to an entry.
func AppendBatch(entry, batch []byte) []byte {
	c := wire.Writer(entry)
	wire.Bytes(&c, &batch)
	return c.Written()
}

// StartBatch appends the start of a batch to buf. A session numbers its batches from 1.
func StartBatch(buf []byte, session SessionID, number uint64) []byte {
	c := wire.Writer(buf)
	session.code(&c)
	wire.Uint(&c, &number)
	return c.Written()
}

// AppendCommand adds a command to a batch.
func AppendCommand(batch []byte, caller Caller, cmd Command) []byte {
	c := wire.Writer(batch)
	record := c.Begin()
	kind := kindOf(cmd)
	wire.Uint(&c, &kind)
	caller.code(&c)
	cmd.code(&c)
	c.End(record)
	return c.Written()
}

// An Entry is one record of the Raft log.
type Entry struct {
	Index, Term uint64
	Data        []byte
}

// Apply carries out an entry. The effects are valid until the next call.
// An error means that the entry is damaged or from a newer version, and that the node must stop.
func (s *State) Apply(entry Entry) (*Effects, error) {
	s.effects.reset()
	s.chores, s.copies = choresPerEntry, 0
	c := wire.Reader(entry.Data)
	var format uint8
	if wire.Uint(&c, &format); format != entryFormat {
		return nil, fmt.Errorf("log entry %d has format %d and this version reads %d; upgrade this node", entry.Index, format, entryFormat)
	}
	var stamp Stamp
	stamp.code(&c)
	s.advance(stamp)
	if entry.Term != s.term {
		s.term = entry.Term
		s.renewQueues()
	}
	s.fireTimers()
	for c.More() {
		batch := c.Begin()
		s.applyBatch(&c, entry)
		c.End(batch)
	}
	if err := s.version.Supported(); err != nil {
		return nil, err
	}
	if err := c.Err(); err != nil {
		return nil, fmt.Errorf("log entry %d is damaged or from a newer version: %w", entry.Index, err)
	}
	return &s.effects, nil
}

func (s *State) applyBatch(c *wire.Coder, entry Entry) {
	var id SessionID
	var number uint64
	id.code(c)
	wire.Uint(c, &number)
	session := s.admit(id, number)
	for session != nil && session.open && c.More() {
		record := c.Begin()
		var kind kind
		wire.Uint(c, &kind)
		if int(kind) >= len(kinds) {
			c.Fail()
			return
		}
		call := call{State: s, entry: entry, session: session}
		call.caller.code(c)
		cmd := kinds[kind].make()
		cmd.code(c)
		c.End(record)
		if c.Err() != nil {
			return
		}
		if call.Err = cmp.Or(s.version.need(kinds[kind].since), call.identify(kinds[kind].audience)); call.Err == nil {
			call.Err = cmd.apply(&call)
		}
		s.effects.Answers = append(s.effects.Answers, Answer{id, call.Result})
		s.dispatch()
	}
}
