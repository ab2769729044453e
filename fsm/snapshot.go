package fsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// An encoded snapshot is a format number, the core, what was shared, and a checksum.
const snapshotFormat uint8 = 1

// A Snapshot is the state at one moment. It may be used while the state moves on.
//
// Whatever grows with the number of stored messages is shared with the state rather than copied,
// so taking a snapshot does not hold up the log.
type Snapshot struct {
	core     []byte        // All the rest, encoded.
	coreRefs []message.Ref // The references in core.
	parts    []part
}

// Snapshot captures the state.
func (s *State) Snapshot() *Snapshot {
	c := wire.Writer([]byte{snapshotFormat})
	a := archive{Coder: &c, state: s}
	a.core()
	return &Snapshot{c.Written(), a.refs, a.parts}
}

// Encode returns the snapshot's stored form. Equal states give equal bytes.
func (snap *Snapshot) Encode() []byte {
	c := wire.Writer(snap.core[:len(snap.core):len(snap.core)])
	codeParts(&c, snap.parts)
	return append(c.Written(), checksum(c.Written())...)
}

// checksum guards against a snapshot that was cut short, which would otherwise read as one with fewer messages.
func checksum(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(data))
}

// Restore returns the state that an encoded snapshot holds.
func Restore(data []byte) (*State, error) {
	if len(data) > 0 && data[0] > snapshotFormat {
		return nil, fmt.Errorf("the snapshot has format %d and this version reads %d; upgrade this node", data[0], snapshotFormat)
	}
	end := len(data) - crc32.Size
	if end < 1 || !bytes.Equal(data[end:], checksum(data[:end])) {
		return nil, errors.New("the snapshot is damaged: it does not match its checksum")
	}
	c := wire.Reader(data[1:end])
	a := archive{Coder: &c, state: New()}
	a.core()
	codeParts(&c, a.parts)
	if err := c.Err(); err != nil {
		return nil, fmt.Errorf("the snapshot is damaged: %w", err)
	}
	for _, q := range a.state.queues {
		q.waiting.reindex(q.holders)
	}
	return a.state, nil
}

// VisitRefs calls visit for every message that the snapshot needs, once for each place that holds it.
func (snap *Snapshot) VisitRefs(visit func(message.Ref)) {
	for _, ref := range snap.coreRefs {
		visit(ref)
	}
	for _, part := range snap.parts {
		part.visitRefs(visit)
	}
}

// core codes things before those that point to them.
func (a *archive) core() {
	record := a.Begin()
	wire.Int(a.Coder, &a.state.now)
	wire.Int(a.Coder, &a.state.latest)
	wire.Uint(a.Coder, &a.state.term)
	wire.Uint(a.Coder, &a.state.lastID)
	wire.Uint(a.Coder, &a.state.lastVHost)
	wire.Bool(a.Coder, &a.state.usersFixed)
	a.users()
	a.sessions()
	a.connections()
	a.vhosts()
	a.publishers()
	a.deadLetters()
	a.delayed()
	a.outcomes()
	a.accessKeys()
	a.End(record)
}

func codeParts(c *wire.Coder, parts []part) {
	for _, part := range parts {
		record := c.Begin()
		part.code(c)
		c.End(record)
	}
}
