package routing

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/message"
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
}

func BenchmarkSelectorBindings(b *testing.B) {
	benchmark(b, append(indexedWorkloads, workload{"one-by-one", Fanout, selectorRule("", "age > @"), "", "age=1"}))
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
