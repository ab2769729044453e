package fsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// An encoded snapshot is the cluster's version, a section with the whole state, and a checksum.

// A Snapshot is the state at one moment. It may be used while the state moves on.
//
// Whatever grows with the number of stored messages, queues or bindings is shared with the state rather than copied,
// so taking a snapshot does not hold up the log.
type Snapshot struct {
	version Version
	whole   *section
	queues  tree[queueSection] // They are in the whole too.
}

// Snapshot captures the state. With many queues, call PrepareSnapshot first.
func (s *State) Snapshot() *Snapshot {
	whole := s.capture((*archive).core)
	return &Snapshot{s.version, whole, s.sections.share()}
}

// WriteTo writes the snapshot's stored form, holding little of it at once. Equal states give equal bytes.
func (snap *Snapshot) WriteTo(w io.Writer) (int64, error) {
	c := wire.Writer([]byte{byte(snap.version)})
	a := archive{Coder: &c, out: &outlet{to: w}}
	snap.whole.write(&a)
	a.out.write(c.Written())
	a.out.write(binary.LittleEndian.AppendUint32(nil, a.out.checksum))
	return a.out.written, a.out.err
}

// Encode returns what WriteTo writes.
func (snap *Snapshot) Encode() []byte {
	var encoded bytes.Buffer
	_, _ = snap.WriteTo(&encoded) // A buffer takes it all.
	return encoded.Bytes()
}

// An outlet takes a snapshot's bytes, up to the first failure.
type outlet struct {
	to       io.Writer
	checksum uint32
	written  int64
	err      error
}

func (o *outlet) write(data []byte) {
	if o.err == nil {
		var n int
		n, o.err = o.to.Write(data)
		o.checksum, o.written = crc32.Update(o.checksum, crc32.IEEETable, data), o.written+int64(n)
	}
}

// checksum guards against a snapshot that was cut short, which would otherwise read as one with fewer messages.
func checksum(data []byte) []byte {
	return binary.LittleEndian.AppendUint32(nil, crc32.ChecksumIEEE(data))
}

// Restore returns the state that an encoded snapshot holds.
func Restore(data []byte) (*State, error) {
	if len(data) > 0 && Version(data[0]) > NewestVersion {
		return nil, Version(data[0]).Supported()
	}
	end := len(data) - crc32.Size
	if end < 1 || !bytes.Equal(data[end:], checksum(data[:end])) {
		return nil, errors.New("the snapshot is damaged: it does not match its checksum")
	}
	c := wire.Reader(data[1:end])
	a := archive{Coder: &c, state: New()}
	a.state.version = Version(data[0])
	if a.readSection((*archive).core); c.Err() != nil {
		return nil, fmt.Errorf("the snapshot is damaged: %w", c.Err())
	}
	for _, q := range a.state.queues {
		q.waiting.reindex(q.holders)
		a.state.recountReady(q)
	}
	return a.state, nil
}

// VisitRefs calls visit for every message that the snapshot needs, once for each place that holds it.
func (snap *Snapshot) VisitRefs(visit func(message.Ref)) { snap.whole.visitRefs(visit) }

// Refs is a snapshot's VisitRefs.
type Refs func(visit func(message.Ref))

// Refs is for keeping. It does not hold on to the indexes, which the state soon replaces.
func (snap *Snapshot) Refs() Refs {
	kept := &section{refs: snap.whole.refs}
	for _, p := range snap.whole.parts {
		kept.parts = append(kept.parts, part{visitRefs: p.visitRefs})
	}
	return kept.visitRefs
}

// core codes things before those that point to them.
func (a *archive) core() {
	wire.Int(a.Coder, &a.state.now)
	wire.Int(a.Coder, &a.state.latest)
	wire.Uint(a.Coder, &a.state.term)
	wire.Uint(a.Coder, &a.state.lastID)
	wire.Uint(a.Coder, &a.state.lastVHost)
	wire.Bool(a.Coder, &a.state.usersFixed)
	a.users()
	a.sessions()
	a.connections()
	a.queues() // A part, so it is read after the virtual hosts and before their bindings.
	a.vhosts()
	a.publishers()
	a.afterParts((*archive).deadLetters)
	a.outcomes()
	a.accessKeys()
	a.standings()
	a.rationing()
	a.history()
	wire.String(a.Coder, &a.state.clusterName)
	a.preloaded()
}
