package routing

import "slices"

// A binding leaves its rule's selector out, so that those without one keep no room for it.
type binding[T comparable] struct {
	key, headers string
	target       T
}

func bind[T comparable](rule Rule, target T) binding[T] {
	return binding[T]{rule.Key, rule.headers, target}
}

// bindings all match the same messages. They are in no order.
type bindings[T comparable] []binding[T]

func (list bindings[T]) appendTargets(targets []T) []T {
	for i := range list {
		targets = append(targets, list[i].target)
	}
	return targets
}

// places knows where each of a router's bindings is in its list, so that removing one takes no search.
type places[T comparable] map[binding[T]]int

func (p places[T]) add(list bindings[T], b binding[T]) bindings[T] {
	p[b] = len(list)
	return append(list, b)
}

func (p places[T]) remove(list bindings[T], b binding[T]) bindings[T] {
	place, last := p[b], len(list)-1
	list[place], p[list[last]] = list[last], place
	delete(p, b)
	return slices.Delete(list, last, last+1)
}
