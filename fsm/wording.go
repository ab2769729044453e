package fsm

import (
	"unique"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// A Wording is the table in which a RabbitMQ client gave some settings: a declaration's arguments, or a policy's definition.
// It decides nothing, and is kept so that tools read back what they wrote. The zero Wording says that there was no such table.
type Wording string

// worded begins every Wording but the zero one, since an empty table takes no bytes.
const worded = "w"

// NewWording returns a table's Wording.
func NewWording(table message.Table) Wording { return worded + Wording(table.Encode()) }

// Table returns the table, if there was one.
func (w Wording) Table() (_ message.Table, found bool) {
	if w == "" {
		return nil, false
	}
	return message.EncodedTable(w[len(worded):]).Decode(), true
}

func (w Wording) validate() error {
	return checkLength("table of arguments", string(w), maxWordingBytes)
}

// A sharedWording costs one word where many queues were declared alike.
type sharedWording struct{ handle unique.Handle[Wording] }

func (w Wording) shared() (s sharedWording) {
	if w != "" {
		s.handle = unique.Make(w)
	}
	return s
}

func (s sharedWording) get() Wording {
	if s == (sharedWording{}) {
		return ""
	}
	return s.handle.Value()
}

func (s *sharedWording) code(c *wire.Coder) {
	w := s.get()
	if wire.String(c, &w); c.Reading() {
		*s = w.shared()
	}
}
