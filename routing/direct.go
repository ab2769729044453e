package routing

import "github.com/ferrymq/ferry/message"

// direct matches the bindings whose key equals the message's.
type direct[T comparable] map[string][]T

func (d direct[T]) Add(rule Rule, target T) { d[rule.Key] = append(d[rule.Key], target) }

func (d direct[T]) Remove(rule Rule, target T) {
	if d[rule.Key] = without(d[rule.Key], target); len(d[rule.Key]) == 0 {
		delete(d, rule.Key)
	}
}

func (d direct[T]) Match(matched []T, route message.Route) []T {
	return append(matched, d[route.Key]...)
}
