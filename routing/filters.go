package routing

import "github.com/ferrymq/ferry/routing/selector"

// filters are a router's compiled selectors. Bindings with the same selector share one, and its verdict on a message.
type filters map[Selector]*sharedFilter

type sharedFilter struct {
	expression *selector.Expression // Nil if the selector asks nothing, or does not compile.
	invalid    bool
	verdict    bool
	judgedAt   uint64 // The search that the verdict belongs to.
	bindings   int
}

// acquire returns nil for the zero Selector.
func (fs filters) acquire(s Selector) *sharedFilter {
	if s == (Selector{}) {
		return nil
	}
	f := fs[s]
	if f == nil {
		expression, err := selector.Compile(s.Tags, s.SQL)
		f = &sharedFilter{expression: expression, invalid: err != nil}
		fs[s] = f
	}
	f.bindings++
	return f
}

// release returns what acquire did.
func (fs filters) release(s Selector) *sharedFilter {
	f := fs[s]
	if f != nil {
		if f.bindings--; f.bindings == 0 {
			delete(fs, s)
		}
	}
	return f
}

func (f *sharedFilter) needs() []selector.Need {
	if f == nil || f.expression == nil {
		return nil
	}
	return f.expression.Needs()
}

func (f *sharedFilter) passes(s *search) bool {
	if f == nil {
		return true
	}
	if f.judgedAt != s.number {
		f.judgedAt, f.verdict = s.number, !f.invalid && (f.expression == nil || s.subject.Satisfies(f.expression))
	}
	return f.verdict
}
