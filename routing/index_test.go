package routing

import (
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/message"
)

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

var someValues = []message.Value{
	{}, message.Text("1"), message.Text("2"), message.Text("01"), message.Text("1.0"), message.Text("true"),
	{Kind: message.KindInt, Number: 1}, message.Float(1), message.Float(math.Copysign(0, -1)),
	{Kind: message.KindBool, Number: 1}, {Kind: message.KindBytes, Text: "1"}, {Kind: message.KindTable, Fields: table("a=1")},
	message.Float(1.5), message.Float(-2), message.Float(math.NaN()), message.Float(math.Inf(1)), message.Float(math.Inf(-1)), message.Float(1 << 53),
	message.Text("-1"), message.Text("2.5"), message.Text("9007199254740993"), {Kind: message.KindInt, Number: 1<<53 + 1},
	{Kind: message.KindInt, Number: math.MinInt64}, {Kind: message.KindTime, Number: 3},
}

// headers may repeat a name.
func (g generator) headers(most int) (fields message.Table) {
	for range g.IntN(most + 1) {
		fields = append(fields, message.Field{Name: g.pick("a", "b", "c", "x-d", "TAGS"), Value: someValues[g.IntN(1+g.IntN(len(someValues)))]})
	}
	return fields
}

func (g generator) condition(depth int) string {
	if depth > 0 && g.IntN(3) > 0 {
		return "(" + g.condition(depth-1) + g.pick(" AND ", " AND ", " OR ") + g.condition(depth-1) + ")"
	}
	name := g.pick("a", "b", "c", `"x-d"`, "$key", "$priority")
	if g.IntN(3) == 0 {
		return g.ordering(name)
	}
	return name + g.pick(" = 1", " = 2", " = 0", " = 1.0", " = 0.0", " = '1'", " = TRUE", " = FALSE",
		" IN ('1', '2')", " IN ('1', 'true', '01')", " IS NOT NULL", " IS NULL", " > 1", " <> 1", " NOT IN ('1')")
}

var someBounds = []string{"-9223372036854775808", "-2", "-1", "-0.0", "0", "1", "1.0", "1.5", "2", "3", "9007199254740992", "9007199254740993", "1e300"}

func (g generator) ordering(name string) string {
	i := g.IntN(len(someBounds))
	low, high, op := someBounds[i], someBounds[i+g.IntN(len(someBounds)-i)], g.pick(" < ", " <= ", " > ", " >= ")
	return g.pick(name+op+low, low+op+name, "-"+name+op+low, name+op+"b", "NOT ("+name+op+low+")",
		name+" BETWEEN "+low+" AND "+high, name+" BETWEEN "+low+" AND "+high, name+" NOT BETWEEN "+low+" AND "+high,
		"("+name+" >= "+low+" AND "+name+" < "+high+")", "("+name+op+high+" AND "+name+" <= "+low+")")
}

func (g generator) rule() Rule {
	fields := g.headers(4)
	if mode := g.pick("", "all", "any", "all-with-x", "any-with-x"); mode != "" {
		fields = append(fields, message.Field{Name: matchHeader, Value: message.Text(mode)})
	}
	rule := NewRule(g.pick("1", "2", "*", "#"), fields)
	if g.IntN(3) > 0 {
		rule.Selector = Selector{g.pick("", "", "", "*", "1", "1 || 2"), g.pick("", "a ==", g.condition(1), g.condition(2), g.condition(3),
			g.ordering("a"), g.ordering("a")+" AND "+g.condition(1))}
	}
	return rule
}

func naiveHeaders(wanted, given message.Table) bool {
	mode := "all"
	if i := slices.IndexFunc(wanted, func(f message.Field) bool { return f.Name == matchHeader }); i >= 0 {
		mode = wanted[i].Value.Text
	}
	var hits []bool
	for _, want := range wanted {
		if want.Name != matchHeader && (strings.HasSuffix(mode, "-with-x") || !strings.HasPrefix(want.Name, "x-")) {
			i := slices.IndexFunc(given, func(f message.Field) bool { return f.Name == want.Name })
			hits = append(hits, i >= 0 && (want.Value.Kind == message.KindNull || want.Value.Equal(given[i].Value)))
		}
	}
	if strings.HasPrefix(mode, "any") {
		return slices.Contains(hits, true)
	}
	return !slices.Contains(hits, false)
}

// Bindings come and go at random, and the index must agree with trying them one by one, and end up empty.
// Its load must be that of a router which is given only the bindings that are left.
func TestIndexAgainstTryingEach(t *testing.T) {
	type tried struct {
		boundRule
		headers message.Table
		filter  *Filter
		err     error
	}
	for _, kind := range []Type{Direct, Fanout, Topic, Headers} {
		g := generator{rand.New(rand.NewPCG(4, uint64(kind)))}
		router := New[int](kind)
		var bound []tried
		for step := range 1500 {
			b := tried{boundRule: boundRule{g.rule(), step}}
			if i := g.IntN(600); i < len(bound) {
				router.Remove(bound[i].rule, bound[i].target)
				bound = slices.Delete(bound, i, i+1)
			} else {
				if len(bound) > 0 && g.IntN(3) == 0 {
					b.rule = bound[len(bound)/4].rule
				}
				b.headers = b.rule.Headers()
				b.filter, b.err = b.rule.Selector.Compile()
				router.Add(b.rule, b.target)
				bound = append(bound, b)
			}
			if step%100 == 99 {
				fresh := New[int](kind)
				for _, b := range slices.Backward(bound) {
					fresh.Add(b.rule, b.target)
				}
				for _, b := range bound {
					if got, want := router.(loaded[int]).load(b.rule), fresh.(loaded[int]).load(b.rule); got != want {
						t.Fatalf("%v, step %d: the load is %+v, and %+v without the history", kind, step, got, want)
					}
				}
			}
			given := g.headers(1 + step%16)
			envelope := message.Envelope{Key: g.pick("1", "2"), Headers: given.Encode(), Handling: message.Handling{Priority: uint8(g.IntN(3))}}
			var want []int
			for _, b := range bound {
				reached := map[Type]bool{
					Direct: b.rule.Key == envelope.Key, Fanout: true, Topic: naiveTopic([]string{b.rule.Key}, []string{envelope.Key}),
					Headers: kind == Headers && naiveHeaders(b.headers, given),
				}[kind]
				if reached && b.err == nil && b.filter.Matches(&envelope) {
					want = append(want, b.target)
				}
			}
			if got := slices.Sorted(slices.Values(router.Match(nil, &envelope))); !slices.Equal(got, want) {
				t.Fatalf("%v, step %d: headers %+v match %v, want %v", kind, step, given, got, want)
			}
		}
		for _, b := range bound {
			router.Remove(b.rule, b.target)
		}
		if h, ok := router.(*headers[int]); ok && (!h.index.empty() || len(h.filters.compiled)+len(h.filters.bindings)+len(h.filters.alikeTests) > 0) || !ok && router.(*keyed[int]).selective != nil {
			t.Errorf("%v: the router still has %+v", kind, router)
		}
	}
}

func (x *index[T]) countSeen(search uint64) (n int) {
	for _, e := range x.entries {
		if e.seenAt == search {
			n++
		}
	}
	for _, branch := range x.branches {
		n += branch.countSeen(search)
	}
	return n
}

func TestIndexLooksAtFewBindings(t *testing.T) {
	for _, w := range slices.Concat(plainWorkloads, indexedWorkloads) {
		if w.kind != Headers && w.rule(0).Selector == (Selector{}) {
			continue
		}
		router := New[int](w.kind)
		for i := range 2000 {
			router.Add(w.rule(i), i)
		}
		matched, seen := len(router.Match(nil, &message.Envelope{Key: w.key, Headers: table(w.headers).Encode()})), 0
		if h, ok := router.(*headers[int]); ok {
			seen = h.index.countSeen(1)
		} else {
			seen = router.(*keyed[int]).selective.reached[0].countSeen(1)
		}
		if matched == 0 || seen > matched+20 {
			t.Errorf("%s: looked at %d bindings to find %d", w.name, seen, matched)
		}
	}
}
