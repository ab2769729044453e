package routing

import "fmt"

// These bound what a message can cost an exchange apart from its matches. They decide replicated state, so a change of
// them, or of how they are counted, is a change of the cluster's version.
const (
	// MaxTests bounds the tests in any set of selectors that the index cannot tell apart, and those in costly selectors.
	MaxTests = 25_000
	// ordinaryTests is how many tests a selector can have before the rest count as costly.
	ordinaryTests = 16
	// scanTests is what a test counts as, among the costly ones, if it may read a whole header.
	scanTests = 10
	// MaxPatternWords bounds the words of a topic exchange's patterns that one key can fit.
	MaxPatternWords = 60_000
)

// A load is how much of each limit is used. It depends on which bindings there are, and not on how they came.
type load struct {
	alikeTests   int // Among the selectors that are indexed as one rule's is.
	costlyTests  int
	patternWords int
}

type loaded[T comparable] interface {
	matcher[T]
	load(rule Rule) load
}

// admit adds the binding and takes it back if need be, so that its selector is compiled only once.
func admit[T comparable](router loaded[T], rule Rule, target T) error {
	before := router.load(rule)
	router.Add(rule, target)
	err := router.load(rule).check(before)
	if err != nil {
		router.Remove(rule, target)
	}
	return err
}

// check refuses only what adds to a load, since a snapshot may hold more than the limits allow.
func (l load) check(before load) error {
	switch {
	case l.costlyTests > max(MaxTests, before.costlyTests):
		return fmt.Errorf("its costly selectors would count as %d tests and the limit is %d, where each CONTAINS or = or <> between two names "+
			"counts as %d, and each test past a selector's first %d as one; use IN in place of a run of ORs and STARTSWITH in place of CONTAINS, "+
			"or divide the bindings among several exchanges", l.costlyTests, MaxTests, scanTests, ordinaryTests)
	case l.alikeTests > max(MaxTests, before.alikeTests):
		return fmt.Errorf("it would have %d tests to try one by one, in selectors that no index can tell apart, and the limit is %d; "+
			"give each selector an =, an IN or a range of its own that few others overlap, joined to the rest by AND, or divide the bindings among several exchanges",
			l.alikeTests, MaxTests)
	case l.patternWords > max(MaxPatternWords, before.patternWords):
		return fmt.Errorf("one key could fit %d words of its patterns and the limit is %d; use fewer # in a pattern and "+
			"fewer different arrangements of * and #, or divide the bindings among several exchanges", l.patternWords, MaxPatternWords)
	}
	return nil
}
