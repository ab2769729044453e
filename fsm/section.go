package fsm

import (
	"bytes"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// A section is a piece of a snapshot, and never changes. It is stored as a record, and then its parts.
type section struct {
	record []byte
	refs   []message.Ref // Those in the record.
	parts  []part
}

// A part is something that can grow large. A snapshot shares it with the state and encodes it later, so that the
// log does not wait. It is read after its section's record, which has to say whether it is there.
type part struct {
	code      func(*archive)
	visitRefs func(func(message.Ref))
}

func noRefs(func(message.Ref)) {}

func (s *State) capture(code func(*archive)) *section {
	c := wire.Writer(make([]byte, 0, 128))
	a := archive{Coder: &c, state: s}
	code(&a)
	return &section{bytes.Clone(c.Written()), slices.Clone(a.refs), a.parts}
}

func (sec *section) write(a *archive) {
	wire.Bytes(a.Coder, &sec.record)
	a.spill()
	for _, part := range sec.parts {
		part.code(a)
	}
}

func (a *archive) readSection(code func(*archive)) {
	inner := archive{Coder: a.Coder, state: a.state}
	record := a.Begin()
	code(&inner)
	a.End(record)
	for i := 0; i < len(inner.parts) && a.Err() == nil; i++ {
		inner.parts[i].code(a)
	}
}

func (sec *section) visitRefs(visit func(message.Ref)) {
	for _, ref := range sec.refs {
		visit(ref)
	}
	for _, part := range sec.parts {
		part.visitRefs(visit)
	}
}

// afterParts codes something that points into the parts so far, such as to a queue.
func (a *archive) afterParts(code func(*archive)) {
	if a.Reading() {
		a.parts = append(a.parts, part{code: func(a *archive) { a.readSection(code) }})
	} else {
		sec := a.state.capture(code)
		a.parts = append(a.parts, part{sec.write, sec.visitRefs})
	}
}

// spillBytes is how much of a snapshot is gathered for one write.
const spillBytes = 256 << 10

// spill lets a part pass on what it has written. No record may be open.
func (a *archive) spill() {
	if a.out != nil && len(a.Written()) >= spillBytes {
		a.out.write(a.Written())
		*a.Coder = wire.Writer(a.Written()[:0])
	}
}
