package selector

import (
	"cmp"
	"math"
	"strconv"
	"strings"
)

type kind uint8

const (
	kindMissing kind = iota // Also NULL and UNKNOWN.
	kindBool
	kindInteger
	kindFloat
	kindText
	kindOpaque // A list or table, which is present but equals nothing.
	kindFailed // An error, which abandons the whole expression.
)

// A value is a literal, a property of a message, or the result of an expression.
type value struct {
	kind    kind
	literal bool
	number  int64 // An integer, 0 or 1 for a boolean, or a float's bits.
	text    string
}

func textValue(text string) value { return value{kind: kindText, text: text} }

func integerValue(n int64) value { return value{kind: kindInteger, number: n} }

func floatValue(f float64) value { return value{kind: kindFloat, number: int64(math.Float64bits(f))} }

func boolValue(b bool) value {
	if b {
		return value{kind: kindBool, number: 1}
	}
	return value{kind: kindBool}
}

func (v value) isNumber() bool { return v.kind == kindInteger || v.kind == kindFloat }

// float returns a number as a float, which rounds a large integer.
func (v value) float() float64 {
	if v.kind == kindInteger {
		return float64(v.number)
	}
	return math.Float64frombits(uint64(v.number))
}

// readsTrue reports whether a boolean or text counts as TRUE when it is compared with one.
func (v value) readsTrue() bool {
	return v.kind == kindBool && v.number != 0 || v.kind == kindText && strings.EqualFold(v.text, "true")
}

// negative returns minus a number. Anything else has no negative.
func (v value) negative() value {
	switch {
	case v.kind == kindInteger && v.number != math.MinInt64:
		return integerValue(-v.number)
	case v.isNumber():
		return floatValue(-v.float())
	case v.kind == kindFailed:
		return v
	}
	return value{}
}

// An order is how one number lies to another.
type order int8

const (
	below order = iota - 1
	same
	above
	unordered // One is NaN.
)

// compareNumbers is exact, even between a float and an integer that no float can hold.
func compareNumbers(a, b value) order {
	if a.kind == kindInteger && b.kind == kindInteger {
		return order(cmp.Compare(a.number, b.number))
	}
	x, y := a.float(), b.float()
	switch {
	case math.IsNaN(x) || math.IsNaN(y):
		return unordered
	case x != y || a.kind == b.kind:
		return order(cmp.Compare(x, y))
	case a.kind == kindFloat:
		return -compareNumbers(b, a)
	case y == 1<<63:
		return below
	}
	return order(cmp.Compare(a.number, int64(y)))
}

// parseInteger reads a decimal integer. Unlike strconv, it allocates nothing when it fails.
func parseInteger(text string) (n int64, ok bool) {
	digits := withoutSign(text)
	if digits == "" || skipDigits(digits, 0) < len(digits) {
		return 0, false
	}
	limit := "9223372036854775807"
	if text[0] == '-' {
		limit = "9223372036854775808"
	}
	if digits = strings.TrimLeft(digits, "0"); len(digits) > len(limit) || len(digits) == len(limit) && digits > limit {
		return 0, false
	}
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

// parseFloat reads a finite decimal number, and none of the other spellings that strconv knows.
func parseFloat(text string) (f float64, ok bool) {
	unsigned := withoutSign(text)
	if size, _ := measureNumber(unsigned); size == 0 || size < len(unsigned) {
		return 0, false
	}
	f, err := strconv.ParseFloat(text, 64)
	return f, err == nil
}
