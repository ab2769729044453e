package selector

import (
	"slices"
	"strings"
)

// A verdict is the outcome of a condition.
type verdict uint8

const (
	no verdict = iota
	yes
	unknown
	failed // An error, which abandons the whole expression.
)

func verdictOf(b bool) verdict {
	if b {
		return yes
	}
	return no
}

func (v verdict) negatedIf(negated bool) verdict {
	if negated && v <= yes {
		return yes - v
	}
	return v
}

// Satisfies reports whether the expression is TRUE of the message.
func (s *Subject) Satisfies(e *Expression) bool { return s.test(e) == yes }

func (s *Subject) test(e *Expression) verdict {
	switch e.op {
	case opLiteral, opName, opMinus:
		v := s.evaluate(e)
		if v.kind == kindMissing {
			return unknown
		}
		return verdictOf(v.kind == kindBool && v.number != 0)
	case opNot:
		return s.test(e.operands[0]).negatedIf(true)
	case opAnd:
		return s.testUntil(no, e.operands)
	case opOr:
		return s.testUntil(yes, e.operands)
	}
	left := s.evaluate(e.operands[0])
	if left.kind == kindFailed {
		return failed
	}
	switch e.op {
	case opEqual:
		return s.equal(left, s.evaluate(e.operands[1])).negatedIf(e.negated)
	case opIsNull:
		return verdictOf(left.kind == kindMissing).negatedIf(e.negated)
	case opBetween:
		return s.between(left, e)
	case opIn:
		return s.in(left, e.set).negatedIf(e.negated)
	case opContains, opStartsWith, opEndsWith:
		return s.textTest(left, e)
	default:
		return s.ordering(e.op, left, s.evaluate(e.operands[1]))
	}
}

func (s *Subject) evaluate(e *Expression) value {
	switch e.op {
	case opLiteral:
		return e.literal
	case opName:
		return s.lookUp(e.name)
	case opMinus:
		return s.evaluate(e.operands[0]).negative()
	}
	switch v := s.test(e); v {
	case unknown:
		return value{}
	case failed:
		return value{kind: kindFailed}
	default:
		return boolValue(v == yes)
	}
}

// testUntil is AND when FALSE decides, and OR when TRUE does.
func (s *Subject) testUntil(decisive verdict, operands []*Expression) verdict {
	result := decisive.negatedIf(true)
	for _, operand := range operands {
		switch v := s.test(operand); v {
		case decisive, failed:
			return v
		case unknown:
			result = unknown
		}
	}
	return result
}

func (s *Subject) equal(a, b value) verdict {
	switch {
	case b.kind == kindFailed:
		return failed
	case b.kind == kindMissing:
		return verdictOf(a.kind == kindMissing)
	case a.kind == kindMissing:
		return unknown
	case a.kind == kindText && b.kind == kindText:
		return verdictOf(a.text == b.text)
	case a.isNumber() && b.isNumber():
		return verdictOf(compareNumbers(a, b) == same)
	case a.kind == kindBool && b.kind == kindBool:
		return verdictOf(a.number == b.number)
	case a.kind == kindBool && a.literal && b.kind == kindText:
		return failed // As in RocketMQ, where only name = TRUE works.
	case a.kind == kindText:
		return s.equalText(a, b)
	case b.kind == kindText:
		return s.equalText(b, a)
	}
	return no
}

// equalText compares text with a value of another kind. A literal says how to read the text,
// and anything else is itself written as text.
func (s *Subject) equalText(text, other value) verdict {
	switch {
	case !other.literal:
		written, ok := s.asText(other)
		return verdictOf(ok && written == text.text)
	case other.kind == kindBool:
		return verdictOf(text.readsTrue() == other.readsTrue())
	}
	number := s.numberBeside(text, other)
	if number.kind == kindFailed {
		return failed
	}
	return verdictOf(compareNumbers(number, other) == same)
}

// numberBeside returns v as a number to compare with other, or fails. As in RocketMQ, text beside an integer literal
// must be an integer, and one of 32 bits unless the literal needs more.
func (s *Subject) numberBeside(v, other value) value {
	switch {
	case v.isNumber():
		return v
	case v.kind != kindText:
		return value{kind: kindFailed}
	case !other.literal || other.kind != kindInteger:
		return s.asNumber(v.text, kindFloat)
	}
	number := s.asNumber(v.text, kindInteger)
	if fits32(other.number) && !fits32(number.number) {
		return value{kind: kindFailed}
	}
	return number
}

func fits32(n int64) bool { return n == int64(int32(n)) }

func (s *Subject) ordering(op operator, a, b value) verdict {
	if b.kind != kindFailed && (a.kind == kindMissing || b.kind == kindMissing) {
		return unknown
	}
	x, y := s.numberBeside(a, b), s.numberBeside(b, a)
	if x.kind == kindFailed || y.kind == kindFailed {
		return failed
	}
	switch compareNumbers(x, y) {
	case below:
		return verdictOf(op == opLess || op == opLessOrEqual)
	case same:
		return verdictOf(op == opLessOrEqual || op == opGreaterOrEqual)
	case above:
		return verdictOf(op == opGreater || op == opGreaterOrEqual)
	default:
		return no
	}
}

// between is v >= low AND v <= high.
func (s *Subject) between(v value, e *Expression) verdict {
	result := s.ordering(opGreaterOrEqual, v, s.evaluate(e.operands[1]))
	if result == yes || result == unknown {
		if upper := s.ordering(opLessOrEqual, v, s.evaluate(e.operands[2])); upper != yes {
			result = upper
		}
	}
	return result.negatedIf(e.negated)
}

func (s *Subject) in(v value, set []string) verdict {
	if v.kind == kindMissing {
		return unknown
	}
	text, ok := s.asText(v)
	_, found := slices.BinarySearch(set, text)
	return verdictOf(ok && found)
}

func (s *Subject) textTest(v value, e *Expression) verdict {
	text, ok := s.asText(v)
	part := e.literal.text
	switch {
	case !ok || part == "":
		return no // In the NOT forms too.
	case e.op == opContains:
		return verdictOf(strings.Contains(text, part) != e.negated)
	case e.op == opStartsWith:
		return verdictOf(strings.HasPrefix(text, part) != e.negated)
	default:
		return verdictOf(strings.HasSuffix(text, part) != e.negated)
	}
}
