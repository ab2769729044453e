package routing

import "github.com/ferrymq/ferry/routing/selector"

// filters are a router's compiled selectors, and what they cost. Bindings with the same selector share one, and its
// verdict on a message. A rule given to filters has only the parts that its type of exchange looks at.
type filters struct {
	compiled    map[Selector]*sharedFilter
	bindings    map[Rule]int
	alikeTests  map[likeness]int
	costlyTests int
}

// A likeness is all that a router's indexes know of a rule. They cannot tell apart the rules that share one.
type likeness struct {
	key, headers string
	plan         fingerprint
}

type sharedFilter struct {
	expression *selector.Expression // Nil if the selector asks nothing, or does not compile.
	invalid    bool
	verdict    bool
	judgedAt   uint64 // The search that the verdict belongs to.

	rules                      int
	ordinaryTests, costlyTests int
	plan                       fingerprint
}

func newFilters() filters {
	return filters{compiled: map[Selector]*sharedFilter{}, bindings: map[Rule]int{}, alikeTests: map[likeness]int{}}
}

// acquire returns the filter of a new binding and its needs, or nil for the zero Selector.
func (fs *filters) acquire(rule Rule) (f *sharedFilter, needs []selector.Need) {
	if rule.Selector == (Selector{}) {
		return nil, nil
	}
	if f = fs.compiled[rule.Selector]; f == nil {
		f, needs = newFilter(rule.Selector)
		fs.compiled[rule.Selector] = f
		fs.costlyTests += f.costlyTests
	} else {
		needs = f.needs()
	}
	if fs.bindings[rule]++; fs.bindings[rule] == 1 {
		f.rules++
		fs.alikeTests[f.likeness(rule)] += f.ordinaryTests
	}
	return f, needs
}

// release returns what acquire did.
func (fs *filters) release(rule Rule) (*sharedFilter, []selector.Need) {
	f := fs.compiled[rule.Selector]
	if f == nil {
		return nil, nil
	}
	if fs.bindings[rule]--; fs.bindings[rule] == 0 {
		delete(fs.bindings, rule)
		alike := f.likeness(rule)
		if fs.alikeTests[alike] -= f.ordinaryTests; fs.alikeTests[alike] == 0 {
			delete(fs.alikeTests, alike)
		}
		if f.rules--; f.rules == 0 {
			delete(fs.compiled, rule.Selector)
			fs.costlyTests -= f.costlyTests
		}
	}
	return f, f.needs()
}

func (fs *filters) load(rule Rule) load {
	l := load{costlyTests: fs.costlyTests}
	if f := fs.compiled[rule.Selector]; f != nil {
		l.alikeTests = fs.alikeTests[f.likeness(rule)]
	}
	return l
}

func newFilter(s Selector) (*sharedFilter, []selector.Need) {
	expression, err := selector.Compile(s.Tags, s.SQL)
	f := &sharedFilter{expression: expression, invalid: err != nil}
	if expression == nil {
		return f, nil
	}
	cost, needs := expression.Cost(), expression.Needs()
	f.ordinaryTests = min(cost.Tests, ordinaryTests)
	f.costlyTests = cost.Tests - f.ordinaryTests + cost.Scans*scanTests
	f.plan = planOf(needs).fingerprint(cost.Tests)
	return f, needs
}

func (f *sharedFilter) likeness(rule Rule) likeness { return likeness{rule.Key, rule.headers, f.plan} }

func (f *sharedFilter) needs() []selector.Need {
	if f.expression == nil {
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
