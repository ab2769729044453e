package selector

// bytesPerTest is how much text can be compared in the time of one test.
const bytesPerTest = 4096

// A Cost is the most that an expression can do for one message.
type Cost struct {
	Tests int // Its operators other than AND and OR, and the names or literals that stand as conditions.
	Scans int // Those of its tests that may read a whole header.
}

// Cost returns e's cost, in which long text counts as further tests.
func (e *Expression) Cost() Cost {
	var c Cost
	textBytes := c.add(e, true)
	c.Tests += textBytes / bytesPerTest
	return c
}

func (c *Cost) add(e *Expression, isCondition bool) (textBytes int) {
	joins := e.op == opAnd || e.op == opOr
	if !joins && (isCondition || len(e.operands) > 0) {
		c.Tests++
	}
	if e.op == opContains || e.op == opEqual && e.operands[0].op == opName && e.operands[1].op == opName {
		c.Scans++
	}
	for _, member := range e.set {
		textBytes = max(textBytes, len(member))
	}
	for _, operand := range e.operands {
		textBytes += c.add(operand, joins)
	}
	return textBytes + len(e.name.header) + len(e.literal.text)
}
