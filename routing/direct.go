package routing

import "github.com/ferrymq/ferry/message"

// direct matches the bindings whose key equals the message's.
type direct[T comparable] struct {
	byKey  map[string]bindings[T]
	places places[T]
}

func (d *direct[T]) Add(rule Rule, target T) {
	d.byKey[rule.Key] = d.places.add(d.byKey[rule.Key], bind(rule, target))
}

func (d *direct[T]) Remove(rule Rule, target T) {
	if d.byKey[rule.Key] = d.places.remove(d.byKey[rule.Key], bind(rule, target)); len(d.byKey[rule.Key]) == 0 {
		delete(d.byKey, rule.Key)
	}
}

func (d *direct[T]) Match(matched []T, envelope *message.Envelope) []T {
	return d.byKey[envelope.Key].appendTargets(matched)
}
