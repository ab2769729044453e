package routing

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing/selector"
)

func selectorRule(tags, sql string) func(int) Rule {
	return func(i int) Rule { return Rule{Key: "k", Selector: Selector{numbered(tags, i), numbered(sql, i)}} }
}

// The cost of all these follows what matches.
var indexedWorkloads = []workload{
	{"tags", Fanout, selectorRule("a@ || b@", ""), "", "TAGS=b7 region=eu"},
	{"tags-one-key", Direct, selectorRule("a@ || b@", ""), "k", "TAGS=b7 region=eu"},
	{"equal", Topic, selectorRule("", "app = 'shop' AND id = @ AND age >= 18"), "k", "app=shop id=7 age=20"},
	{"in", Fanout, selectorRule("a || b", "region IN ('eu', 'us') AND id IN ('a@', 'b@', 'c@')"), "", "TAGS=a region=eu id=c7"},
	{"or", Fanout, selectorRule("", "app = 'shop' AND id = @ OR app = 'shop' AND user = @"), "", "app=shop id=7 user=8"},
	{"built-in", Headers, selectorRule("", "$key = 'k@'"), "k7", ""},
	{"above", Fanout, selectorRule("", "age > @"), "", "age=1"},
	{"between", Fanout, selectorRule("", "price BETWEEN @.0 AND @.9"), "", "price=777.5 region=eu"},
	{"half-open", Fanout, selectorRule("", "age >= 18 AND n >= @0 AND n < @9"), "", "age=20 n=7775"},
	{"in-and-range", Fanout, selectorRule("a || b", "age > @"), "", "TAGS=a age=1"},
	{"range-and-in", Fanout, selectorRule("a || b", "age < 1@ AND id IN ('a@', 'b@', 'c@')"), "", "TAGS=a age=1 id=c7"},
	{"either-range", Fanout, selectorRule("", "t < -@ OR t > @"), "", "t=2"},
}

func BenchmarkSelectorBindings(b *testing.B) {
	benchmark(b, append(indexedWorkloads, workload{"one-by-one", Fanout, selectorRule("", "name STARTSWITH 'n@.'"), "", "name=n7.x"},
		workload{"scans", Fanout, selectorRule("", "h CONTAINS '00@x'"), "", "h=a-usual-header-of-007x"},
		workload{"long-scans", Fanout, selectorRule("", "h CONTAINS '00@x'"), "", "h=" + strings.Repeat("0", 128_000)},
		workload{"open-ended", Fanout, selectorRule("", "age > @ AND name <> 'x'"), "", "age=100000 name=x"},
		workload{"overlapping", Fanout, selectorRule("", "age BETWEEN 0 AND @ AND name <> 'x'"), "", "age=0 name=x"},
		workload{"shared-member", Fanout, selectorRule("", "id IN ('all', '@') AND name <> 'x'"), "", "id=all name=x"}))
}

// fill numbers the format until it makes the largest selector.
func fill(format, separator string, most int) string {
	var text strings.Builder
	for i := 0; text.Len() < most-2*len(format)-100; i++ {
		text.WriteString(separator + strings.ReplaceAll(format, "@", fmt.Sprint(i)))
	}
	return text.String()[len(separator):]
}

// BenchmarkLargestSelectors times compiling, as Validate does, and also adding and removing a binding, as Apply does.
func BenchmarkLargestSelectors(b *testing.B) {
	const most = selector.MaxBytes
	for _, test := range []struct {
		name string
		Selector
	}{
		{"tags", Selector{Tags: fill("@", "||", most)}},
		{"in", Selector{SQL: "a IN (" + fill("'@'", ",", most) + ")"}},
		{"uuids", Selector{SQL: "a IN (" + fill("'@-4e1b-4c7a-9d3f-0a1b2c3d4e5f'", ",", most) + ")"}},
		{"in-long-name", Selector{SQL: strings.Repeat("a", most/2) + " IN (" + fill("'@'", ",", most/2) + ")"}},
		{"names", Selector{SQL: fill("a", " OR ", most)}},
		{"equal-or", Selector{SQL: fill("a=@", " OR ", most-20_000)}},
		{"ranges", Selector{SQL: fill("a@>1", " AND ", most)}},
		{"ranges-or", Selector{SQL: fill("a>@", " OR ", most-20_000)}},
		{"chains", Selector{SQL: fill(strings.Repeat("a<", 900)+"a", " OR ", 2*selector.MaxOperators)}},
		{"parentheses", Selector{SQL: fill(strings.Repeat("(", 900)+"a"+strings.Repeat(")", 900), " OR ", most)}},
		{"alternations", Selector{SQL: "((a IN (" + fill("'@'", ",", most-200) + ") OR b=1 AND c=1 AND d=1 AND e=1) AND f=1 OR g=1) AND h=1 OR i=1"}},
	} {
		b.Run(test.name+"/compile", func(b *testing.B) {
			for b.Loop() {
				if _, err := test.Compile(); err != nil {
					b.Fatal(err)
				}
			}
		})
		b.Run(test.name+"/bind-unbind", func(b *testing.B) {
			router, rule := New[int](Fanout), Rule{Selector: test.Selector}
			for i := range room {
				router.Add(Rule{Selector: Selector{Tags: "a"}}, i)
			}
			for b.Loop() {
				if router.Admit(rule, 0) == nil {
					router.Remove(rule, 0)
				}
			}
		})
	}
}

func BenchmarkFilter(b *testing.B) {
	repeat := func(n int, format, separator string) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = numbered(format, i)
		}
		return strings.Join(parts, separator)
	}
	long := "h=" + strings.Repeat("0", 128_000)
	for _, test := range []struct{ name, sql, headers string }{
		{"usual", "age >= 18 AND name IN ('x', 'y')", "age=20 name=y region=eu"},
		{"in-5000", fmt.Sprintf("id IN (%s)", repeat(5000, "'customer-@'", ",")), "id=customer-7"},
		{"many-headers", repeat(12_000, "h@ = 2", " OR "), repeat(12_000, "h@=1", " ")},
		{"long-number", repeat(15_000, "h > @", " OR "), long},
		{"long-scans", repeat(256, "h CONTAINS '00@x'", " OR "), long},
	} {
		b.Run(test.name, func(b *testing.B) {
			filter, err := Selector{SQL: test.sql}.Compile()
			if err != nil {
				b.Fatal(err)
			}
			envelope := message.Envelope{Headers: table(test.headers).Encode()}
			filter.Matches(&envelope)
			b.ReportAllocs()
			for b.Loop() {
				filter.Matches(&envelope)
			}
		})
	}
}
