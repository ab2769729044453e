package selector

import "github.com/ferrymq/ferry/message"

// A Need is a set of facts, of which a message must have at least one.
type Need []Fact

// NeedOf returns the need for any of the facts, which it reorders.
func NeedOf(facts ...Fact) Need { return setOf(facts) }

// These keep the work of Needs in proportion to the expression. Past them it finds fewer needs, which is still right.
const (
	needDepth    = 6 // Alternations of AND and OR.
	needsOfAnyOr = 4
)

// Needs returns needs that every message satisfying e meets. One that meets them all may still not satisfy it.
func (e *Expression) Needs() []Need { return e.appendNeeds(nil, needDepth) }

func (e *Expression) appendNeeds(needs []Need, depth int) []Need {
	switch {
	case depth == 0 || e.negated && e.op != opIsNull:
	case e.op == opAnd:
		var all []Need
		for _, operand := range e.appendRun(nil, opAnd) {
			all = operand.appendNeeds(all, depth-1)
		}
		return append(needs, joinRanges(all)...)
	case e.op == opOr:
		return append(needs, needsOfEither(e.appendRun(nil, opOr), depth-1)...)
	case e.op == opLess || e.op == opLessOrEqual:
		return appendAtMost(needs, e.operands[0], e.operands[1])
	case e.op == opGreater || e.op == opGreaterOrEqual:
		return appendAtMost(needs, e.operands[1], e.operands[0])
	case e.op == opBetween && e.operands[0].op == opName && e.operands[1].op == opLiteral && e.operands[2].op == opLiteral:
		return append(needs, Need{rangeFact(e.operands[0].name, rank(e.operands[1].literal), rank(e.operands[2].literal))})
	case e.op == opIn && len(e.operands[0].name.header) <= message.MaxNameBytes: // Every fact repeats the name.
		need := make(Need, len(e.set))
		for i, member := range e.set {
			need[i] = Fact(appendFact(nil, e.operands[0].name, formText, member))
		}
		return append(needs, need)
	case e.op == opIsNull && e.negated && e.operands[0].op == opName && e.operands[0].name.builtIn == notBuiltIn:
		return append(needs, Need{Fact(appendFact(nil, e.operands[0].name, formPresent, ""))})
	case e.op == opEqual:
		for i, side := range e.operands {
			if other := e.operands[1-i]; side.op == opName && other.op == opLiteral {
				return append(needs, Need{equalityFact(side.name, other.literal)})
			}
		}
	}
	return needs
}

// appendRun appends the operands of a run of ANDs or of ORs, however it is parenthesised.
func (e *Expression) appendRun(operands []*Expression, op operator) []*Expression {
	if e.op != op {
		return append(operands, e)
	}
	for _, operand := range e.operands {
		operands = operand.appendRun(operands, op)
	}
	return operands
}

// needsOfEither joins one need of each branch into a need of the whole. It does so in a few ways,
// since it cannot know which of a branch's needs is the rare one.
func needsOfEither(branches []*Expression, depth int) []Need {
	var (
		joined [needsOfAnyOr]Need
		ways   int
	)
	for _, branch := range branches {
		needs := branch.appendNeeds(nil, depth)
		if len(needs) == 0 {
			return nil
		}
		ways = max(ways, min(len(needs), len(joined)))
		for i := range joined {
			joined[i] = append(joined[i], needs[i%len(needs)]...)
		}
	}
	for i := range ways {
		joined[i] = NeedOf(joined[i]...)
	}
	return joined[:ways]
}

var literalForms = [...]form{kindBool: formBool, kindInteger: formInteger, kindFloat: formFloat, kindText: formText}

func equalityFact(n name, literal value) Fact {
	f := literalForms[literal.kind]
	content, _ := new(Subject).content(literal, f)
	return Fact(appendFact(nil, n, f, content))
}
