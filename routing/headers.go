package routing

import (
	"errors"
	"slices"
	"strings"
	"unsafe"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing/selector"
)

// matchHeader is the binding header that says whether all of the others must match, or any.
const matchHeader = "x-match"

// headers matches a message's headers against each binding's, by RabbitMQ's rules:
// a null value asks only that the header be present, and names that begin with "x-" are skipped
// unless x-match ends in "-with-x".
type headers[T comparable] struct {
	index    index[T]
	filters  filters
	searches uint64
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

func (h *headers[T]) Add(rule Rule, target T) {
	if ofHeaders, possible := headerNeeds(rule.headers); possible {
		filter, needs := h.filters.acquire(withoutKey(rule))
		h.index.add(filtered[T]{bind(rule, target), filter}, needs, ofHeaders)
	}
}

func (h *headers[T]) Remove(rule Rule, target T) {
	if ofHeaders, possible := headerNeeds(rule.headers); possible {
		filter, needs := h.filters.release(withoutKey(rule))
		h.index.remove(filtered[T]{bind(rule, target), filter}, needs, ofHeaders)
	}
}

func (h *headers[T]) Admit(rule Rule, target T) error { return admit(h, rule, target) }

func (h *headers[T]) load(rule Rule) load { return h.filters.load(withoutKey(rule)) }

func withoutKey(rule Rule) Rule {
	rule.Key = ""
	return rule
}

func (h *headers[T]) Match(matched []T, envelope *message.Envelope) []T {
	h.searches++
	s := search{selector.Open(envelope), h.searches}
	defer s.subject.Close()
	return h.index.match(matched, &s)
}

// A headersCondition is a binding's headers, read in place.
type headersCondition struct {
	table      message.EncodedTable
	any, withX bool
}

func conditionOf(encoded string) headersCondition {
	table := message.EncodedTable(unsafe.Slice(unsafe.StringData(encoded), len(encoded)))
	for field := range table.Fields() {
		if field.Name == matchHeader {
			return headersCondition{table, strings.HasPrefix(field.Text, "any"), strings.HasSuffix(field.Text, "-with-x")}
		}
	}
	return headersCondition{table: table}
}

func (c headersCondition) facts(yield func(selector.Fact) bool) {
	for field := range c.table.Fields() {
		skipped := field.Name == matchHeader || !c.withX && strings.HasPrefix(field.Name, "x-")
		if !skipped && !yield(selector.HeaderFact(field)) {
			return
		}
	}
}

// headerNeeds returns needs that a message meets exactly when its headers match, and whether any message can.
func headerNeeds(encoded string) (needs []selector.Need, possible bool) {
	c := conditionOf(encoded)
	facts := slices.Collect(c.facts)
	if c.any {
		return []selector.Need{selector.NeedOf(facts...)}, len(facts) > 0
	}
	needs = make([]selector.Need, len(facts))
	for i := range facts {
		needs[i] = facts[i : i+1]
	}
	return needs, true
}

func headersMatch(encoded string, subject *selector.Subject) bool {
	c := conditionOf(encoded)
	for fact := range c.facts {
		if subject.Has(fact) == c.any {
			return c.any // One hit settles "any", and one miss settles "all".
		}
	}
	return !c.any
}
