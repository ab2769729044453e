package routing

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/routing/selector"
)

// An index finds the bindings whose headers and selectors a message satisfies, and looks at few others.
//
// It is a trie of facts, and a search enters only the branches whose fact is true of the message. A binding's path is
// the facts that it cannot do without, in order. It stays at the first node on that path that has room, so the trie
// grows only as deep as it must to tell bindings apart. If the last node has no room either, and the binding needs one
// of several facts, it goes under each of them. Where a binding lies depends on what came before; what matches does not.
type index[T comparable] struct {
	entries  []*entry[T]
	places   map[filtered[T]]int // Where each entry is, once there are too many to look through.
	branches map[selector.Fact]*index[T]
	forms    selector.Forms // At least the forms of the branches' facts.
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

// plan divides needs into a path, and the choices among several facts, shortest first.
func plan(needs []selector.Need) (path []selector.Fact, choices []selector.Need) {
	for _, need := range needs {
		if len(need) == 1 {
			path = append(path, need[0])
		} else {
			choices = append(choices, need)
		}
	}
	slices.Sort(path)
	slices.SortStableFunc(choices, func(a, b selector.Need) int { return cmp.Compare(len(a), len(b)) })
	return slices.Compact(path), choices
}

// add files a binding under the needs of its headers and of its filter.
func (x *index[T]) add(b filtered[T], headerNeeds []selector.Need) {
	path, choices := plan(append(b.filter.needs(), headerNeeds...))
	for ; len(path) > 0 && len(x.entries) >= room; path = path[1:] {
		x = x.branch(path[0])
	}
	e := &entry[T]{filtered: b}
	if len(x.entries) < room || len(choices) == 0 {
		e.checkHeaders = len(headerNeeds) > 0 && len(path)+len(choices) > 0
		x.put(e)
		return
	}
	e.checkHeaders = len(headerNeeds) > 0 && len(choices) > 1
	for _, fact := range x.leastCrowded(choices) {
		x.branch(fact).put(e)
	}
}

func (x *index[T]) leastCrowded(choices []selector.Need) (best selector.Need) {
	least := 0
	for i, need := range choices {
		crowd := 0
		for _, fact := range need {
			if branch := x.branches[fact]; branch != nil {
				crowd = max(crowd, len(branch.entries))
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
	}
	return branch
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
func (x *index[T]) remove(b filtered[T], headerNeeds []selector.Need) {
	path, choices := plan(append(b.filter.needs(), headerNeeds...))
	x.removeAlong(path, slices.Concat(choices...), b)
}

func (x *index[T]) removeAlong(path, last []selector.Fact, b filtered[T]) {
	switch {
	case x.take(b):
	case len(path) > 0:
		x.removeBelow(path[0], path[1:], last, b)
	default:
		for _, fact := range last {
			x.removeBelow(fact, nil, nil, b)
		}
	}
}

func (x *index[T]) removeBelow(fact selector.Fact, path, last []selector.Fact, b filtered[T]) {
	branch := x.branches[fact]
	if branch == nil {
		return
	}
	if branch.removeAlong(path, last, b); branch.empty() {
		delete(x.branches, fact)
	}
	if len(x.branches) == 0 {
		x.branches, x.forms = nil, 0
	}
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
			if branch := x.branches[fact]; branch != nil {
				matched = branch.match(matched, s)
			}
		}
	}
	return matched
}
