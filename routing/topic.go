package routing

import (
	"strings"

	"github.com/ferrymq/ferry/message"
)

const (
	oneWord  = "*"
	anyWords = "#"
)

// topic matches keys of dotted words against a trie of patterns.
//
// It follows all candidate nodes at once, a word at a time, and visits each at most once for a word.
// Backtracking would take exponential time on a pattern such as #.#.#.#.x.
type topic[T comparable] struct {
	root          topicNode[T]
	places        places[T]
	step          uint64
	current, next []*topicNode[T] // Scratch space for Match.
}

type topicNode[T comparable] struct {
	children map[string]*topicNode[T]
	bindings bindings[T]
	repeats  bool   // The node is a #, so it can also take the next word.
	seenAt   uint64 // The step that last reached the node.
}

// words splits a key. As in RabbitMQ, an empty key has no words, rather than one empty word.
func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func (t *topic[T]) Add(rule Rule, target T) {
	node := &t.root
	for _, word := range words(rule.Key) {
		if node.children == nil {
			node.children = map[string]*topicNode[T]{}
		}
		if node.children[word] == nil {
			node.children[word] = &topicNode[T]{repeats: word == anyWords}
		}
		node = node.children[word]
	}
	node.bindings = t.places.add(node.bindings, bind(rule, target))
}

func (t *topic[T]) Remove(rule Rule, target T) {
	t.remove(&t.root, words(rule.Key), bind(rule, target))
}

func (t *topic[T]) remove(n *topicNode[T], path []string, b binding[T]) {
	if len(path) == 0 {
		n.bindings = t.places.remove(n.bindings, b)
		return
	}
	child := n.children[path[0]]
	if t.remove(child, path[1:], b); len(child.bindings) == 0 && len(child.children) == 0 {
		delete(n.children, path[0])
	}
}

func (t *topic[T]) Match(matched []T, envelope *message.Envelope) []T {
	t.beginStep()
	t.reach(&t.root)
	for rest, more := envelope.Key, envelope.Key != ""; more && len(t.next) > 0; {
		var word string
		word, rest, more = strings.Cut(rest, ".")
		t.beginStep()
		for _, node := range t.current {
			if node.repeats {
				t.reach(node)
			}
			t.reach(node.children[word])
			t.reach(node.children[oneWord])
		}
	}
	for _, node := range t.next {
		matched = node.bindings.appendTargets(matched)
	}
	return matched
}

func (t *topic[T]) beginStep() {
	t.step++
	t.current, t.next = t.next, t.current[:0]
}

// reach makes node a candidate, and with it the run of # below it, since those can take no words at all.
func (t *topic[T]) reach(node *topicNode[T]) {
	for ; node != nil && node.seenAt != t.step; node = node.children[anyWords] {
		node.seenAt = t.step
		t.next = append(t.next, node)
	}
}
