// Package routing decides which of an exchange's bindings a message follows.
package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/message"
)

// Type is an exchange's way of matching. The numbers are stored.
type Type uint8

// The exchange types.
const (
	Direct Type = iota
	Fanout
	Topic
	Headers
	ConsistentHash
)

var typeNames = [...]string{Direct: "direct", Fanout: "fanout", Topic: "topic", Headers: "headers", ConsistentHash: "consistent-hash"}

// Valid reports whether t is one of the exchange types.
func (t Type) Valid() bool { return int(t) < len(typeNames) }

func (t Type) String() string {
	if !t.Valid() {
		return fmt.Sprintf("type %d", uint8(t))
	}
	return typeNames[t]
}

// A Rule is a binding's condition. Rules can be compared, so the headers are held as a string.
type Rule struct {
	Key      string
	Selector Selector // A further condition. One that does not compile matches nothing.
	headers  string
}

// NewRule returns the same rule for the same headers in any order.
func NewRule(key string, headers message.Table) Rule {
	byName := func(a, b message.Field) int { return strings.Compare(a.Name, b.Name) }
	return Rule{Key: key, headers: string(message.Table(slices.SortedStableFunc(slices.Values(headers), byName)).Encode())}
}

// Compare orders rules by key, then selector, then headers.
func (r Rule) Compare(other Rule) int {
	return cmp.Or(strings.Compare(r.Key, other.Key), strings.Compare(r.Selector.Tags, other.Selector.Tags),
		strings.Compare(r.Selector.SQL, other.Selector.SQL), strings.Compare(r.headers, other.headers))
}

// Headers returns the rule's headers, sorted by name.
func (r Rule) Headers() message.Table { return message.EncodedTable(r.headers).Decode() }

// A Router holds one exchange's bindings to targets of type T. It is not safe for concurrent use.
type Router[T comparable] interface {
	matcher[T]
	// Admit is Add, unless that would take the exchange past a limit on what a message can cost it. Then it says which
	// and changes nothing. Routers that have the same bindings give the same answer.
	Admit(rule Rule, target T) error
}

type matcher[T comparable] interface {
	// Add adds a binding that the router does not have, whatever the limits.
	Add(rule Rule, target T)
	// Remove removes a binding that the router has.
	Remove(rule Rule, target T)
	// Match appends the target of every binding that the message satisfies, in no promised order.
	Match(matched []T, envelope *message.Envelope) []T
}

// New returns an empty router of a valid type other than ConsistentHash, for which there is NewHashed.
func New[T comparable](t Type) Router[T] {
	if t == Headers {
		return &headers[T]{filters: newFilters()}
	}
	return &keyed[T]{kind: t, plain: byKeyAlone[T](t)}
}
