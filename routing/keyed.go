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
	plain     Router[T]
	selective *selective[T] // Nil while no binding has a selector.
}

type selective[T comparable] struct {
	byKey    map[string]*index[T]
	router   Router[*index[T]]
	filters  filters
	searches uint64
	reached  []*index[T] // Scratch space for match.
}

// byKeyAlone returns a router that ignores selectors.
func byKeyAlone[T comparable](t Type) Router[T] {
	switch t {
	case Fanout:
		return &fanout[T]{places: places[T]{}}
	case Topic:
		return &topic[T]{places: places[T]{}}
	default:
		return &direct[T]{byKey: map[string]bindings[T]{}, places: places[T]{}}
	}
}

// indexKey returns the key of a rule's index. A fanout exchange ignores keys, so it has one index for them all.
func (k *keyed[T]) indexKey(rule Rule) string {
	if k.kind == Fanout {
		return ""
	}
	return rule.Key
}

func (k *keyed[T]) Add(rule Rule, target T) {
	if rule.Selector == (Selector{}) {
		k.plain.Add(rule, target)
		return
	}
	if k.selective == nil {
		k.selective = &selective[T]{byKey: map[string]*index[T]{}, router: byKeyAlone[*index[T]](k.kind), filters: filters{}}
	}
	s, key := k.selective, k.indexKey(rule)
	if s.byKey[key] == nil {
		s.byKey[key] = &index[T]{}
		s.router.Add(Rule{Key: key}, s.byKey[key])
	}
	s.byKey[key].add(filtered[T]{bind(rule, target), s.filters.acquire(rule.Selector)}, nil)
}

func (k *keyed[T]) Remove(rule Rule, target T) {
	if rule.Selector == (Selector{}) {
		k.plain.Remove(rule, target)
		return
	}
	s, key := k.selective, k.indexKey(rule)
	x := s.byKey[key]
	if x.remove(filtered[T]{bind(rule, target), s.filters.release(rule.Selector)}, nil); x.empty() {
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
