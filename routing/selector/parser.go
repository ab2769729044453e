package selector

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A parser has a method for each level of the grammar. After its first error it sees only the end of the source,
// so every method returns at once, with an expression that is thrown away.
type parser struct {
	source    string
	next      token
	depth     int
	scans     int
	operators int
	err       error
}

func parseSQL(source string) (*Expression, error) {
	p := parser{source: source, next: tokenAt(source, 0)}
	start := p.next
	e := p.or()
	if p.next.kind != tokenEnd {
		p.expected("an operator, AND, OR or the end")
	}
	if p.checkCondition(start, e); p.err != nil {
		return nil, p.err
	}
	return e, nil
}

func (p *parser) or() *Expression { return p.run("OR", opOr, (*parser).and) }

func (p *parser) and() *Expression { return p.run("AND", opAnd, (*parser).equality) }

// run parses conditions joined by one keyword into one flat expression.
func (p *parser) run(keyword string, op operator, operand func(*parser) *Expression) *Expression {
	start := p.next
	first := operand(p)
	if p.next.symbol != keyword {
		return first
	}
	operands := []*Expression{p.checkCondition(start, first)}
	for p.accept(keyword) {
		at := p.next
		operands = append(operands, p.checkCondition(at, operand(p)))
	}
	return p.combine(start, op, false, operands...)
}

func (p *parser) equality() *Expression {
	left := p.comparison()
	for {
		at := p.next
		switch {
		case p.accept("=") || p.accept("<>"):
			left = p.equal(at, left)
		case p.accept("IS"):
			negated := p.accept("NOT")
			p.require("NULL", "NULL or NOT NULL after IS")
			left = p.combine(at, opIsNull, negated, left)
		default:
			return left
		}
	}
}

func (p *parser) equal(at token, left *Expression) *Expression {
	start := p.next
	right := p.comparison()
	switch {
	case left.isLiteral(kindMissing) || right.isLiteral(kindMissing):
		p.fail(at, "nothing can be compared with NULL; write IS NULL or IS NOT NULL")
	case left.op == opName && right.op == opName:
		if start.kind == tokenQuotedName {
			// Read as a name, region = "eu" would quietly pick the messages that have neither header.
			p.fail(start, "expected a value, found a name in double quotes; write text in single quotes, "+
				"or put the name in parentheses to compare two headers")
		}
		p.countScan(at)
	}
	return p.combine(at, opEqual, at.symbol == "<>", left, right)
}

func (p *parser) comparison() *Expression {
	left := p.unary()
	for {
		at := p.next
		negated := p.accept("NOT")
		switch {
		case p.accept("BETWEEN"):
			left = p.between(at, negated, left)
		case p.accept("IN"):
			left = p.in(at, negated, left)
		case p.accept("CONTAINS"):
			p.countScan(at)
			left = p.textTest(at, opContains, negated, left)
		case p.accept("STARTSWITH"):
			left = p.textTest(at, opStartsWith, negated, left)
		case p.accept("ENDSWITH"):
			left = p.textTest(at, opEndsWith, negated, left)
		case negated:
			p.expected("BETWEEN, IN, CONTAINS, STARTSWITH or ENDSWITH after NOT")
		case p.accept("<"):
			left = p.ordering(at, opLess, left)
		case p.accept("<="):
			left = p.ordering(at, opLessOrEqual, left)
		case p.accept(">"):
			left = p.ordering(at, opGreater, left)
		case p.accept(">="):
			left = p.ordering(at, opGreaterOrEqual, left)
		default:
			return left
		}
	}
}

func (p *parser) ordering(at token, op operator, left *Expression) *Expression {
	return p.combine(at, op, false, p.checkOrdered(at, left), p.bound())
}

func (p *parser) between(at token, negated bool, left *Expression) *Expression {
	p.checkOrdered(at, left)
	start := p.next
	low := p.bound()
	p.require("AND", "AND between the bounds")
	high := p.bound()
	if low.op == opLiteral && high.op == opLiteral && compareNumbers(low.literal, high.literal) == above {
		p.fail(start, "expected the lower bound first; swap the bounds")
	}
	return p.combine(at, opBetween, negated, left, low, high)
}

func (p *parser) bound() *Expression {
	start := p.next
	return p.checkOrdered(start, p.unary())
}

func (p *parser) in(at token, negated bool, left *Expression) *Expression {
	switch left.op {
	case opName:
	case opNot:
		p.fail(at, "expected a name before IN, but NOT binds more tightly; write a NOT IN (...)")
	default:
		p.fail(at, "expected a name before IN")
	}
	p.require("(", `"(" after IN`)
	var members []string
	for more := true; more; more = p.accept(",") {
		members = append(members, p.text())
	}
	p.require(")", `"," or ")"`)
	e := p.combine(at, opIn, negated, left)
	e.set = setOf(members)
	return e
}

func (p *parser) textTest(at token, op operator, negated bool, left *Expression) *Expression {
	e := p.combine(at, op, negated, left)
	e.literal.text = p.text()
	return e
}

func (p *parser) text() string {
	if p.next.kind != tokenString {
		p.expected("text in single quotes")
		return ""
	}
	return p.take().unquoted()
}

func (p *parser) unary() *Expression {
	at := p.next
	switch {
	case p.accept("NOT"):
		start := p.next
		return p.combine(at, opNot, false, p.checkCondition(start, p.nested(at, (*parser).unary)))
	case p.accept("+"):
		return p.nested(at, (*parser).unary)
	case p.accept("-"):
		return p.minus(at)
	case p.accept("("):
		e := p.nested(at, (*parser).or)
		p.require(")", `an operator, AND, OR or ")"`)
		return e
	}
	return p.primary()
}

func (p *parser) minus(at token) *Expression {
	if p.next.kind == tokenInteger {
		return p.number("-") // The least integer has no positive twin.
	}
	e := p.nested(at, (*parser).unary)
	if e.op == opLiteral && e.literal.isNumber() {
		return literal(e.literal.negative())
	}
	return p.combine(at, opMinus, false, e)
}

func (p *parser) primary() *Expression {
	switch kind := p.next.kind; {
	case kind == tokenName:
		return &Expression{op: opName, name: nameOf(p.take().text)}
	case kind == tokenQuotedName:
		return &Expression{op: opName, name: name{header: p.take().unquoted()}}
	case kind == tokenString:
		return literal(textValue(p.text()))
	case kind == tokenInteger || kind == tokenFloat:
		return p.number("")
	case p.accept("TRUE"):
		return literal(boolValue(true))
	case p.accept("FALSE"):
		return literal(boolValue(false))
	case !p.accept("NULL"):
		p.expected(`a name, a value or "("`)
	}
	return literal(value{})
}

func (p *parser) number(sign string) *Expression {
	t := p.take()
	if t.kind == tokenFloat {
		float, ok := parseFloat(t.text)
		if !ok {
			p.fail(t, "expected a number that fits in a 64-bit float")
		}
		return literal(floatValue(float))
	}
	integer, ok := parseInteger(sign + strings.TrimRight(t.text, "Ll"))
	if !ok {
		p.fail(t, "expected an integer that fits in 64 bits; write it as a float, or in single quotes as text")
	}
	return literal(integerValue(integer))
}

func literal(v value) *Expression {
	v.literal = true
	return &Expression{op: opLiteral, literal: v}
}

func (e *Expression) isLiteral(k kind) bool { return e.op == opLiteral && e.literal.kind == k }

func (p *parser) checkCondition(start token, e *Expression) *Expression {
	if e.op == opMinus || e.op == opLiteral && e.literal.kind != kindBool && e.literal.kind != kindMissing {
		p.fail(start, "expected a condition, found only a number or text; compare it with a name, as in age >= 18")
	}
	return e
}

func (p *parser) checkOrdered(at token, e *Expression) *Expression {
	if e.op == opLiteral && !e.literal.isNumber() {
		p.fail(at, "expected a number or a name, since text, TRUE, FALSE and NULL have no order; write numbers without quotes")
	}
	return e
}

// nested bounds the parser's recursion, and combine bounds that of whatever walks the result.
func (p *parser) nested(at token, parse func(*parser) *Expression) *Expression {
	p.depth++
	p.checkDepth(at, p.depth)
	e := parse(p)
	p.depth--
	return e
}

func (p *parser) combine(at token, op operator, negated bool, operands ...*Expression) *Expression {
	e := &Expression{op: op, negated: negated, operands: operands}
	for _, operand := range operands {
		e.height = max(e.height, operand.height+1)
	}
	p.checkDepth(at, int(e.height))
	if p.operators++; p.operators > MaxOperators {
		p.fail(at, fmt.Sprintf("it has more than %d operators; use IN, or divide it among several selectors", MaxOperators))
	}
	return e
}

func (p *parser) checkDepth(at token, depth int) {
	if depth > MaxDepth {
		p.fail(at, fmt.Sprintf("it nests more than %d deep; flatten it, since a run of ANDs or of ORs needs no parentheses", MaxDepth))
	}
}

func (p *parser) countScan(at token) {
	if p.scans++; p.scans > MaxScans {
		p.fail(at, fmt.Sprintf("it uses CONTAINS, or = or <> between two names, more than %d times; use IN, STARTSWITH or ENDSWITH", MaxScans))
	}
}

func (p *parser) take() token {
	t := p.next
	p.next = tokenAt(p.source, t.offset+len(t.text))
	return t
}

func (p *parser) accept(symbol string) bool {
	if p.next.symbol != symbol {
		return false
	}
	p.take()
	return true
}

func (p *parser) require(symbol, description string) {
	if !p.accept(symbol) {
		p.expected(description)
	}
}

func (p *parser) expected(what string) {
	t := p.next
	found := fmt.Sprintf("%.40q", t.text)
	first, _ := utf8.DecodeRuneInString(t.text)
	switch advice := remedy(t.text); {
	case t.kind == tokenEnd:
		found = "the end"
	case t.kind == tokenUnclosed && t.text == "/*":
		what, found = "*/ to close this comment", "the end"
	case t.kind == tokenUnclosed:
		what, found = "a straight "+t.text+" to close this one", "the end; inside quotes, write a quote twice"
	case advice != "":
		found += "; " + advice
	case first >= utf8.RuneSelf && unicode.IsLetter(first):
		found += "; put text in single quotes, and a name with such a letter in double quotes"
	}
	p.fail(t, "expected "+what+", found "+found)
}

func (p *parser) fail(at token, problem string) {
	if p.err == nil {
		p.err = syntaxError("condition", p.source, at.offset, problem)
	}
	p.next = token{offset: len(p.source)}
}
