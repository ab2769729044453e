package routing

import "github.com/ferrymq/ferry/message"

// fanout matches every binding.
type fanout[T comparable] struct {
	all    bindings[T]
	places places[T]
}

func (f *fanout[T]) Add(rule Rule, target T) { f.all = f.places.add(f.all, bind(rule, target)) }

func (f *fanout[T]) Remove(rule Rule, target T) {
	f.all = f.places.remove(f.all, bind(rule, target))
}

func (f *fanout[T]) Match(matched []T, _ *message.Envelope) []T { return f.all.appendTargets(matched) }
