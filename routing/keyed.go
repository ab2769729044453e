package routing

import (
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing/selector"
)

// keyed adds selectors to a type of router that looks only at keys.
//
// Bindings without a selector are in a router of that type, and pay nothing for the others. Those are in an index
// for each key, and a second router of the type finds the indexes that a message's key reaches.
type keyed[T comparable] struct {
	kind      Type
	plain     matcher[T]
	selective *selective[T] // Nil while no binding has a selector.
}

type selective[T comparable] struct {
	byKey    map[string]*index[T]
	router   matcher[*index[T]]
	filters  filters
	searches uint64
	reached  []*index[T] // Scratch space for match.
}

// byKeyAlone returns a router that ignores selectors.
func byKeyAlone[T comparable](t Type) matcher[T] {
	switch t {
	case Fanout:
		return &fanout[T]{places: places[T]{}}
	case Topic:
		return &topic[T]{places: places[T]{}}
	default:
		return &direct[T]{byKey: map[string]bindings[T]{}, places: places[T]{}}
	}
}

// relevant returns the parts of a rule that count. A fanout exchange ignores keys, so it has one index for them all.
func (k *keyed[T]) relevant(rule Rule) Rule {
	if k.kind == Fanout {
		return Rule{Selector: rule.Selector}
	}
	return Rule{Key: rule.Key, Selector: rule.Selector}
}

func (k *keyed[T]) Admit(rule Rule, target T) error { return admit(k, rule, target) }

func (k *keyed[T]) load(rule Rule) (l load) {
	if s := k.selective; s != nil {
		l = s.filters.load(k.relevant(rule))
		l.patternWords = patternWords(s.router)
	}
	l.patternWords += patternWords(k.plain)
	return l
}

func patternWords[T comparable](router matcher[T]) int {
	if t, ok := router.(*topic[T]); ok {
		return t.shapes.words
	}
	return 0
}

func (k *keyed[T]) Add(rule Rule, target T) {
	if rule.Selector == (Selector{}) {
		k.plain.Add(rule, target)
		return
	}
	if k.selective == nil {
		k.selective = &selective[T]{byKey: map[string]*index[T]{}, router: byKeyAlone[*index[T]](k.kind), filters: newFilters()}
	}
	s, key := k.selective, k.relevant(rule).Key
	if s.byKey[key] == nil {
		s.byKey[key] = &index[T]{}
		s.router.Add(Rule{Key: key}, s.byKey[key])
	}
	filter, needs := s.filters.acquire(k.relevant(rule))
	s.byKey[key].add(filtered[T]{bind(rule, target), filter}, needs, nil)
}

func (k *keyed[T]) Remove(rule Rule, target T) {
	if rule.Selector == (Selector{}) {
		k.plain.Remove(rule, target)
		return
	}
	s, key := k.selective, k.relevant(rule).Key
	x := s.byKey[key]
	filter, needs := s.filters.release(k.relevant(rule))
	if x.remove(filtered[T]{bind(rule, target), filter}, needs, nil); x.empty() {
		s.router.Remove(Rule{Key: key}, x)
		delete(s.byKey, key)
	}
	if len(s.byKey) == 0 {
		k.selective = nil
	}
}

func (k *keyed[T]) Match(matched []T, envelope *message.Envelope) []T {
	if k.selective != nil {
		matched = k.selective.match(matched, envelope)
	}
	return k.plain.Match(matched, envelope)
}

func (s *selective[T]) match(matched []T, envelope *message.Envelope) []T {
	if s.reached = s.router.Match(s.reached[:0], envelope); len(s.reached) == 0 {
		return matched
	}
	s.searches++
	search := search{selector.Open(envelope), s.searches}
	defer search.subject.Close()
	for _, x := range s.reached {
		matched = x.match(matched, &search)
	}
	return matched
}
