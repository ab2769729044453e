package routing

import "github.com/ferrymq/ferry/message"

// fanout matches every binding.
type fanout[T comparable] struct{ targets []T }

func (f *fanout[T]) Add(_ Rule, target T) { f.targets = append(f.targets, target) }

func (f *fanout[T]) Remove(_ Rule, target T) { f.targets = without(f.targets, target) }

func (f *fanout[T]) Match(matched []T, _ message.Route) []T { return append(matched, f.targets...) }
