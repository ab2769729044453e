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
// It visits a node at most once for a message, with all the places in the key at which the pattern so far can end.
// Backtracking would take exponential time on a pattern such as #.a.#.a.#.x, and following the candidates a word at a
// time would visit each # again for every word.
type topic[T comparable] struct {
	root   topicNode[T]
	places places[T]
	shapes shapes
	key    splitKey // Scratch space for Match.
}

type topicNode[T comparable] struct {
	children map[string]*topicNode[T] // By plain word.
	one, any *topicNode[T]
	bindings bindings[T]
}

// pathOf returns a pattern's words, with each run of wildcards as its stars and then at most one #.
// That means the same, and lets such patterns share their nodes.
func pathOf(pattern string) []string {
	all := appendWords(make([]string, 0, strings.Count(pattern, ".")+1), pattern)
	path := all[:0]
	for _, word := range all {
		switch last := len(path) - 1; {
		case last < 0 || path[last] != anyWords || word != oneWord && word != anyWords:
			path = append(path, word)
		case word == oneWord:
			path = append(path[:last], oneWord, anyWords)
		}
	}
	return path
}

func (n *topicNode[T]) child(word string) *topicNode[T] {
	switch word {
	case oneWord:
		return n.one
	case anyWords:
		return n.any
	default:
		return n.children[word]
	}
}

// setChild removes the child if given nil.
func (n *topicNode[T]) setChild(word string, child *topicNode[T]) {
	switch {
	case word == oneWord:
		n.one = child
	case word == anyWords:
		n.any = child
	case child == nil:
		delete(n.children, word)
	case n.children == nil:
		n.children = map[string]*topicNode[T]{word: child}
	default:
		n.children[word] = child
	}
}

func (n *topicNode[T]) empty() bool {
	return len(n.bindings) == 0 && len(n.children) == 0 && n.one == nil && n.any == nil
}

func (t *topic[T]) Add(rule Rule, target T) {
	node, path := &t.root, pathOf(rule.Key)
	for _, word := range path {
		child := node.child(word)
		if child == nil {
			child = &topicNode[T]{}
			node.setChild(word, child)
		}
		node = child
	}
	if node.bindings = t.places.add(node.bindings, bind(rule, target)); len(node.bindings) == 1 {
		t.shapes.count(path, 1)
	}
}

func (t *topic[T]) Remove(rule Rule, target T) {
	t.remove(&t.root, pathOf(rule.Key), 0, bind(rule, target))
}

func (t *topic[T]) remove(n *topicNode[T], path []string, depth int, b binding[T]) {
	if depth == len(path) {
		if n.bindings = t.places.remove(n.bindings, b); len(n.bindings) == 0 {
			t.shapes.count(path, -1)
		}
		return
	}
	child := n.child(path[depth])
	if t.remove(child, path, depth+1, b); child.empty() {
		n.setChild(path[depth], nil)
	}
}

func (t *topic[T]) Match(matched []T, envelope *message.Envelope) []T {
	if t.key.words = appendWords(t.key.words, envelope.Key); len(t.key.words) <= maxWords { // No message within the limits has more.
		matched = t.root.matchAt(matched, &t.key, 0)
	}
	t.key.forget()
	return matched
}

// matchAt matches below a node that is reached at one place in the key, as all are until a # is passed.
func (n *topicNode[T]) matchAt(matched []T, key *splitKey, place int) []T {
	if n.any != nil {
		onwards := span(place, len(key.words))
		matched = n.any.matchAmong(matched, key, &onwards)
	}
	if place == len(key.words) {
		return n.bindings.appendTargets(matched)
	}
	if n.one != nil {
		matched = n.one.matchAt(matched, key, place+1)
	}
	if child := n.children[key.words[place]]; child != nil {
		matched = child.matchAt(matched, key, place+1)
	}
	return matched
}

// matchAmong matches below a node that is reached at a set of places, which it uses up.
func (n *topicNode[T]) matchAmong(matched []T, key *splitKey, at *positions) []T {
	switch at.count() {
	case 0:
		return matched
	case 1:
		return n.matchAt(matched, key, at.first())
	}
	if n.any != nil {
		onwards := span(at.first(), len(key.words))
		matched = n.any.matchAmong(matched, key, &onwards)
	}
	if at.take(len(key.words)) {
		matched = n.bindings.appendTargets(matched)
	}
	if n.one != nil {
		next := *at
		next.advance()
		matched = n.one.matchAmong(matched, key, &next)
	}
	// Go through the children or the places, whichever is quicker.
	switch places := at.count(); {
	case len(n.children) == 0:
	case 4*len(n.children) < places:
		for word, child := range n.children {
			matched = child.matchAfter(matched, key, word, at)
		}
	default:
		for *at != (positions{}) {
			place := at.first()
			if child := n.children[key.words[place]]; child != nil {
				matched = child.matchAfter(matched, key, key.words[place], at)
			}
			at.take(place)
		}
	}
	return matched
}

// matchAfter enters a plain word's node from the places at which the key has that word, and takes those out of from.
func (n *topicNode[T]) matchAfter(matched []T, key *splitKey, word string, from *positions) []T {
	at := key.placesOf(word)
	at.divide(from)
	at.advance()
	return n.matchAmong(matched, key, &at)
}
