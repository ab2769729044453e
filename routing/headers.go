package routing

import (
	"errors"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/message"
)

// matchHeader is the binding header that says whether all of the others must match, or any.
const matchHeader = "x-match"

// headers matches a message's headers against each binding's, by RabbitMQ's rules:
// a null value asks only that the header be present, and names that begin with "x-" are skipped
// unless x-match ends in "-with-x".
type headers[T comparable] map[binding[T]]headersCondition

type headersCondition struct {
	wanted message.Table
	any    bool
}

// CheckHeaders says what is wrong with the headers of a binding, if anything.
func CheckHeaders(table message.Table) error {
	for _, field := range table {
		if field.Name == matchHeader && !slices.Contains([]string{"all", "any", "all-with-x", "any-with-x"}, field.Value.Text) {
			return errors.New(`the x-match header must be "all", "any", "all-with-x" or "any-with-x"`)
		}
	}
	return nil
}

func (h headers[T]) Add(rule Rule, target T) {
	table := rule.Headers()
	mode, _ := lookUp(table, matchHeader)
	withX := strings.HasSuffix(mode.Text, "-with-x")
	wanted := slices.DeleteFunc(table, func(f message.Field) bool {
		return f.Name == matchHeader || strings.HasPrefix(f.Name, "x-") && !withX
	})
	h[binding[T]{rule, target}] = headersCondition{wanted, strings.HasPrefix(mode.Text, "any")}
}

func (h headers[T]) Remove(rule Rule, target T) { delete(h, binding[T]{rule, target}) }

func (h headers[T]) Match(matched []T, envelope *message.Envelope) []T {
	given := envelope.Headers.Decode()
	slices.SortStableFunc(given, byName)
	for b, condition := range h {
		if condition.matches(given) {
			matched = append(matched, b.target)
		}
	}
	return matched
}

func (c headersCondition) matches(given message.Table) bool {
	for _, want := range c.wanted {
		value, present := lookUp(given, want.Name)
		equal := present && (want.Value.Kind == message.KindNull || want.Value.Equal(value))
		if equal == c.any {
			return equal // One hit settles "any", and one miss settles "all".
		}
	}
	return !c.any
}

func byName(a, b message.Field) int { return strings.Compare(a.Name, b.Name) }

func lookUp(sorted message.Table, name string) (message.Value, bool) {
	i, found := slices.BinarySearchFunc(sorted, message.Field{Name: name}, byName)
	if !found {
		return message.Value{}, false
	}
	return sorted[i].Value, true
}
