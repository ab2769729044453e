package routing

import (
	"slices"

	"github.com/ferrymq/ferry/routing/selector"
)

// An index finds the bindings whose headers and selectors a message satisfies, and looks at few others.
//
// It is a trie of facts, and a search enters only the branches whose fact is true of the message. A binding's path is
// the facts that it cannot do without, in order. It stays at the first node on that path that has room, so the trie
// grows only as deep as it must to tell bindings apart. If the last node has no room either, and the binding needs one
// of several facts, it goes under each of them. From there its ranges are a further path.
// Where a binding lies depends on what came before; what matches does not.
type index[T comparable] struct {
	entries  []*entry[T]
	places   map[filtered[T]]int // Where each entry is, once there are too many to look through.
	branches map[selector.Fact]*index[T]
	ranges   map[string]*intervals[*index[T]] // The branches whose facts are ranges, by property.
	forms    selector.Forms                   // At least the forms of the branches' facts.
	chosen   int32                            // How many bindings came here by a choice, and are here or below.
}

const (
	room       = 2 // How many bindings a node takes that could go deeper.
	fewEntries = 8 // How many entries are quicker to look through than to look up.
)

// filtered identifies a binding in an index.
type filtered[T comparable] struct {
	binding[T]
	filter *sharedFilter
}

type entry[T comparable] struct {
	filtered[T]
	checkHeaders bool   // The path to it leaves some of its headers unchecked.
	seenAt       uint64 // The search that last reached it.
}

// A search is one message's way through a router's indexes.
type search struct {
	subject *selector.Subject
	number  uint64
}

// add files a binding under the needs of its filter and of its headers.
func (x *index[T]) add(b filtered[T], needs, headerNeeds []selector.Need) {
	p, e := planOf(append(needs, headerNeeds...)), &entry[T]{filtered: b}
	x, rest := x.follow(p.path)
	if len(x.entries) < room || len(p.choices) == 0 {
		e.checkHeaders = len(headerNeeds) > 0 && len(rest)+len(p.choices) > 0
		x, _ = x.follow(p.ranges)
		x.put(e)
		return
	}
	e.checkHeaders = len(headerNeeds) > 0 && len(p.choices) > 1
	for _, fact := range x.leastCrowded(p.choices) {
		branch := x.branch(fact)
		branch.chosen++
		branch, _ = branch.follow(p.ranges)
		branch.put(e)
	}
}

// follow returns the first node on the path that has room, or else the last, and what is left of the path.
func (x *index[T]) follow(path []selector.Fact) (_ *index[T], rest []selector.Fact) {
	for ; len(path) > 0 && len(x.entries) >= room; path = path[1:] {
		x = x.branch(path[0])
	}
	return x, path
}

func (x *index[T]) leastCrowded(choices []selector.Need) (best selector.Need) {
	least := 0
	for i, need := range choices {
		crowd := 0
		for _, fact := range need {
			if branch := x.branches[fact]; branch != nil {
				crowd = max(crowd, len(branch.entries), int(branch.chosen))
			}
			if _, isRange := fact.Range(); isRange {
				crowd = max(crowd, fewEntries) // Other ranges may overlap it.
			}
		}
		if i == 0 || crowd < least {
			best, least = need, crowd
		}
	}
	return best
}

func (x *index[T]) branch(fact selector.Fact) *index[T] {
	branch := x.branches[fact]
	if branch == nil {
		if x.branches == nil {
			x.branches = map[selector.Fact]*index[T]{}
		}
		branch = &index[T]{}
		x.branches[fact] = branch
		x.forms |= fact.Form()
		if r, ok := fact.Range(); ok {
			x.rangesOf(r.Property).add(r.Low, r.High, branch)
		}
	}
	return branch
}

func (x *index[T]) rangesOf(property string) *intervals[*index[T]] {
	if x.ranges == nil {
		x.ranges = map[string]*intervals[*index[T]]{}
	}
	if x.ranges[property] == nil {
		x.ranges[property] = newIntervals[*index[T]]()
	}
	return x.ranges[property]
}

// prune removes a branch if it is empty.
func (x *index[T]) prune(fact selector.Fact) {
	if !x.branches[fact].empty() {
		return
	}
	delete(x.branches, fact)
	if r, ok := fact.Range(); ok {
		set := x.rangesOf(r.Property)
		if set.remove(r.Low, r.High); set.empty() {
			delete(x.ranges, r.Property)
		}
	}
	if len(x.branches) == 0 {
		x.branches, x.ranges, x.forms = nil, nil, 0
	}
}

func (x *index[T]) put(e *entry[T]) {
	x.entries = append(x.entries, e)
	switch {
	case x.places != nil:
		x.places[e.filtered] = len(x.entries) - 1
	case len(x.entries) > fewEntries:
		x.places = map[filtered[T]]int{}
		for place, e := range x.entries {
			x.places[e.filtered] = place
		}
	}
}

// remove takes what add was given.
func (x *index[T]) remove(b filtered[T], needs, headerNeeds []selector.Need) {
	p := planOf(append(needs, headerNeeds...))
	if len(p.choices) == 0 {
		x.removeAlong(append(p.path, p.ranges...), b, nil)
		return
	}
	x.removeAlong(p.path, b, func(last *index[T]) {
		for _, fact := range slices.Concat(p.choices...) {
			if branch := last.branches[fact]; branch != nil && branch.removeAlong(p.ranges, b, nil) {
				branch.chosen--
				last.prune(fact)
			}
		}
	})
}

// removeAlong reports whether it found the binding on the path. If not, it gives beyond the last node.
func (x *index[T]) removeAlong(path []selector.Fact, b filtered[T], beyond func(*index[T])) (found bool) {
	switch {
	case x.take(b):
		return true
	case len(path) == 0 && beyond != nil:
		beyond(x)
	case len(path) > 0 && x.branches[path[0]] != nil:
		found = x.branches[path[0]].removeAlong(path[1:], b, beyond)
		x.prune(path[0])
	}
	return found
}

// take removes the binding from this node, if it is here.
func (x *index[T]) take(b filtered[T]) bool {
	place, found := x.places[b]
	if x.places == nil {
		place = slices.IndexFunc(x.entries, func(e *entry[T]) bool { return e.filtered == b })
		found = place >= 0
	}
	if !found {
		return false
	}
	last := len(x.entries) - 1
	x.entries[place] = x.entries[last]
	if x.places != nil {
		x.places[x.entries[place].filtered] = place
		delete(x.places, b)
	}
	if x.entries = slices.Delete(x.entries, last, last+1); last == 0 {
		x.entries, x.places = nil, nil
	}
	return true
}

func (x *index[T]) empty() bool { return len(x.entries) == 0 && len(x.branches) == 0 }

func (x *index[T]) match(matched []T, s *search) []T {
	for _, e := range x.entries {
		if e.seenAt == s.number {
			continue
		}
		if e.seenAt = s.number; (!e.checkHeaders || headersMatch(e.headers, s.subject)) && e.filter.passes(s) {
			matched = append(matched, e.target)
		}
	}
	// Go through the branches or the message's facts, whichever are fewer.
	switch {
	case len(x.branches) == 0:
	case len(x.branches) <= s.subject.Headers():
		for fact, branch := range x.branches {
			if s.subject.Has(fact) {
				matched = branch.match(matched, s)
			}
		}
	default:
		for fact := range s.subject.Facts(x.forms) {
			matched = x.matchUnder(matched, s, fact)
		}
	}
	return matched
}

// matchUnder enters the branches that one of the message's facts leads to.
func (x *index[T]) matchUnder(matched []T, s *search, fact selector.Fact) []T {
	if x.ranges != nil {
		if number, ok := fact.Range(); ok {
			if set := x.ranges[number.Property]; set != nil {
				set.holding(number.Low, func(branch *index[T]) { matched = branch.match(matched, s) })
			}
			return matched
		}
	}
	if branch := x.branches[fact]; branch != nil {
		return branch.match(matched, s)
	}
	return matched
}
