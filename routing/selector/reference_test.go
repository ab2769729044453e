package selector

import (
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/message"
)

// A term is a random expression's source and its value for one message. The value is worked out as the term is built,
// straight from the manual, so the reference shares no code with the parser or the evaluator.
type term struct {
	source  string
	level   int // Of the grammar: 1 is OR, and 6 is a name or a literal.
	literal bool
	is      datum
}

// A datum is missing (nil), an error, or one of the types below.
type (
	datum     interface{ isDatum() }
	errDatum  struct{}
	boolDatum bool
	textDatum string
	numDatum  struct {
		exact   *big.Rat
		written string
		integer bool
	}
)

func (errDatum) isDatum()  {}
func (boolDatum) isDatum() {}
func (textDatum) isDatum() {}
func (numDatum) isDatum()  {}

func ofInteger(n int64) datum { return numDatum{big.NewRat(n, 1), strconv.FormatInt(n, 10), true} }

func ofFloat(f float64) datum {
	return numDatum{new(big.Rat).SetFloat64(f), strconv.FormatFloat(f, 'f', -1, 64), false}
}

var (
	integers = []int64{0, 1, 2, -1, math.MaxInt32, math.MinInt32, math.MaxInt32 + 1, 1<<53 + 1, math.MaxInt64, math.MinInt64}
	floats   = []float64{0, 1, 1.5, -1, 1 << 53, 1 << 63}
	texts    = []string{"", "1", "2", "+1", "-1", "01", "1.5", "1e0", "2147483648", "9007199254740993", "9223372036854775808", "true", "TRUE", "a'b", "NaN", "0x1", " 1"}
	decimal  = regexp.MustCompile(`^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)
)

type reference struct {
	*rand.Rand
	headers map[string]datum
}

func pick[T any](r reference, choices ...T) T { return choices[r.IntN(len(choices))] }

func (r reference) fillHeaders() (table message.Table) {
	for _, name := range []string{"a", "b", "c"} {
		var v message.Value
		switch n, f, text, b := pick(r, integers...), pick(r, floats...), pick(r, texts...), r.IntN(2); r.IntN(9) {
		case 0:
			continue
		case 1:
		case 2, 3:
			v, r.headers[name] = integer(n), ofInteger(n)
		case 4:
			v, r.headers[name] = message.Float(f), ofFloat(f)
		case 5:
			v, r.headers[name] = message.Value{Kind: message.KindBool, Number: int64(b)}, boolDatum(b == 1)
		default:
			v, r.headers[name] = message.Text(text), textDatum(text)
		}
		table = append(table, message.Field{Name: name, Value: v})
	}
	return table
}

func (r reference) name() term {
	name := pick(r, "a", "b", "c")
	return term{name, 6, false, r.headers[name]}
}

func (r reference) numeric() term {
	switch n, f := pick(r, integers...), pick(r, floats...); r.IntN(3) {
	case 0:
		return term{strconv.FormatInt(n, 10) + pick(r, "", "L"), 6, true, ofInteger(n)}
	case 1:
		return term{strconv.FormatFloat(f, 'e', -1, 64), 6, true, ofFloat(f)}
	}
	return r.name()
}

func quote(text string) string { return "'" + strings.ReplaceAll(text, "'", "''") + "'" }

func (r reference) operand(depth int) term {
	switch text, b := pick(r, texts...), r.IntN(2) == 0; r.IntN(8) {
	case 0:
		return term{quote(text), 6, true, textDatum(text)}
	case 1:
		return term{strconv.FormatBool(b), 6, true, boolDatum(b)}
	case 2:
		return r.condition(depth - 1)
	case 3, 4:
		return r.name()
	}
	return r.numeric()
}

// at writes t as an operand of that level, in parentheses only if it needs them.
func (t term) at(level int) string {
	if t.level < level {
		return "(" + t.source + ")"
	}
	return t.source
}

func (r reference) condition(depth int) term {
	if depth < 0 {
		return r.name()
	}
	not, equals, negate := "", "=", func(d datum) datum { return d }
	if r.IntN(2) == 0 {
		not, equals, negate = " NOT", "<>", refNot
	}
	switch name, text := r.name(), pick(r, texts...); r.IntN(11) {
	case 0, 1:
		a, b := r.condition(depth-1), r.condition(depth-1)
		return term{a.at(1) + " OR " + b.at(2), 1, false, refNot(refAnd(refNot(a.is), refNot(b.is)))}
	case 2, 3:
		a, b := r.condition(depth-1), r.condition(depth-1)
		return term{a.at(2) + " and " + b.at(3), 2, false, refAnd(a.is, b.is)}
	case 4:
		a := r.condition(depth - 1)
		return term{"NOT " + a.at(5), 5, false, refNot(a.is)}
	case 5:
		a, b := r.operand(depth), r.operand(depth)
		return term{a.at(3) + equals + b.at(4), 3, false, negate(refEqual(a, b))}
	case 6:
		a := r.operand(depth)
		var is datum = boolDatum(a.is == nil)
		if a.is == (errDatum{}) {
			is = a.is
		}
		return term{a.at(3) + " IS" + not + " NULL", 3, false, negate(is)}
	case 7:
		a, b, op := r.numeric(), r.numeric(), pick(r, "<", "<=", ">", ">=")
		return term{a.source + op + b.source, 4, false, refOrder(a, op, b)}
	case 8:
		low, high := r.numeric(), r.numeric()
		if low.literal && high.literal && refOrder(low, ">", high) == boolDatum(true) {
			low, high = high, low
		}
		is := refAnd(refOrder(name, ">=", low), refOrder(name, "<=", high))
		return term{name.source + not + " BETWEEN " + low.source + " AND " + high.source, 4, false, negate(is)}
	case 9:
		var is datum
		other := pick(r, texts...)
		if name.is != nil {
			is = boolDatum(written(name.is) == text || written(name.is) == other)
		}
		return term{name.source + not + " IN (" + quote(text) + "," + quote(other) + ")", 4, false, negate(is)}
	default:
		op := pick(r, "CONTAINS", "STARTSWITH", "ENDSWITH")
		test := map[string]func(string, string) bool{"CONTAINS": strings.Contains, "STARTSWITH": strings.HasPrefix, "ENDSWITH": strings.HasSuffix}[op]
		is := name.is != nil && text != "" && test(written(name.is), text) == (not == "")
		return term{name.source + not + " " + op + quote(text), 4, false, boolDatum(is)}
	}
}

func written(d datum) string {
	switch d := d.(type) {
	case numDatum:
		return d.written
	case boolDatum:
		return strconv.FormatBool(bool(d))
	}
	return string(d.(textDatum))
}

func refTruth(d datum) datum {
	switch d.(type) {
	case textDatum, numDatum:
		return boolDatum(false)
	}
	return d
}

func refNot(d datum) datum {
	if b, ok := refTruth(d).(boolDatum); ok {
		return !b
	}
	return d
}

func refAnd(a, b datum) datum {
	a, b = refTruth(a), refTruth(b)
	if a == boolDatum(true) || a == nil && b != boolDatum(true) {
		return b
	}
	return a
}

// refNumber returns nil for an error.
func refNumber(t, beside term) *big.Rat {
	switch d := t.is.(type) {
	case numDatum:
		return d.exact
	case textDatum:
		if other, _ := beside.is.(numDatum); beside.literal && other.integer {
			bits := 32
			if _, err := strconv.ParseInt(other.written, 10, 32); err != nil {
				bits = 64
			}
			if n, err := strconv.ParseInt(string(d), 10, bits); err == nil {
				return big.NewRat(n, 1)
			}
		} else if f, _ := strconv.ParseFloat(string(d), 64); decimal.MatchString(string(d)) {
			return new(big.Rat).SetFloat64(f)
		}
	}
	return nil
}

func refOrder(a term, op string, b term) datum {
	if a.is == nil || b.is == nil {
		return nil
	}
	x, y := refNumber(a, b), refNumber(b, a)
	if x == nil || y == nil {
		return errDatum{}
	}
	return boolDatum(strings.Contains(op, []string{"<", "=", ">"}[x.Cmp(y)+1]))
}

func refEqual(a, b term) datum {
	_, aText := a.is.(textDatum)
	_, bText := b.is.(textDatum)
	_, aBool := a.is.(boolDatum)
	_, bBool := b.is.(boolDatum)
	switch {
	case a.is == errDatum{} || b.is == errDatum{} || aBool && a.literal && bText:
		return errDatum{}
	case b.is == nil:
		return boolDatum(a.is == nil)
	case a.is == nil:
		return nil
	case aText && (bText || !b.literal) || bText && !a.literal:
		return boolDatum(written(a.is) == written(b.is))
	case aText && bBool:
		return boolDatum(boolDatum(strings.ToLower(written(a.is)) == "true") == b.is)
	case aBool || bBool:
		return boolDatum(a.is == b.is)
	}
	return refOrder(a, "=", b)
}

func TestAgainstTheReference(t *testing.T) {
	asVerdict := map[datum]verdict{boolDatum(true): yes, boolDatum(false): no, nil: unknown, errDatum{}: failed}
	seen := map[verdict]int{}
	for seed := range uint64(30_000) {
		r := reference{rand.New(rand.NewPCG(seed, 5)), map[string]datum{}}
		headers := r.fillHeaders()
		envelope := &message.Envelope{Headers: headers.Encode()}
		condition := r.condition(r.IntN(4))
		want := asVerdict[refTruth(condition.is)]
		if got := judge(t, "", condition.source, envelope); got != want {
			t.Fatalf("seed %d: %s on %+v: the verdict is %d, want %d", seed, condition.source, headers, got, want)
		}
		seen[want]++
		e, _ := Compile("", condition.source)
		checkNeeds(t, e, condition.source, envelope)
	}
	for _, v := range asVerdict {
		if seen[v] < 1000 {
			t.Errorf("only %d expressions have verdict %d", seen[v], v)
		}
	}
}

// follows reports whether f is a fact that a message listed, or a range around it.
func (f Fact) follows(listed Fact) bool {
	bounds, isRange := f.Range()
	number, _ := listed.Range()
	return f == listed || isRange && bounds.Property == number.Property && bounds.Low <= number.Low && number.High <= bounds.High
}

// checkNeeds checks what an index relies on: that a match meets every need, and that Has agrees with Facts.
func checkNeeds(t *testing.T, e *Expression, sql string, envelope *message.Envelope) {
	t.Helper()
	s := Open(envelope)
	defer s.Close()
	for _, need := range e.Needs() {
		if s.Satisfies(e) && !slices.ContainsFunc(need, s.Has) {
			t.Errorf("%s matches %q without any of %q", sql, envelope.Headers, need)
		}
		for _, fact := range need {
			if listed := slices.ContainsFunc(slices.Collect(s.Facts(fact.Form())), fact.follows); listed != s.Has(fact) {
				t.Errorf("%s on %q: Has and Facts differ on %q", sql, envelope.Headers, fact)
			}
		}
	}
}
