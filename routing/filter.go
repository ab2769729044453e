package routing

import (
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing/selector"
)

// A Selector picks messages by a tag list, an SQL92 condition, or both. The zero Selector picks every message.
type Selector struct{ Tags, SQL string }

// A Filter is a compiled Selector. It is safe for concurrent use, and a nil one matches every message.
type Filter selector.Expression

// Compile returns s's filter, which is nil if s asks nothing, or says where s is wrong or which limit it is past.
func (s Selector) Compile() (*Filter, error) {
	expression, err := selector.Compile(s.Tags, s.SQL)
	return (*Filter)(expression), err
}

// Matches reports whether the selector picks the message.
func (f *Filter) Matches(e *message.Envelope) bool {
	if f == nil {
		return true
	}
	subject := selector.Open(e)
	defer subject.Close()
	return subject.Satisfies((*selector.Expression)(f))
}
