package routing

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/message"
)

// A workload is many bindings on one exchange, and a message for them.
type workload struct {
	name         string
	kind         Type
	rule         func(i int) Rule
	key, headers string
}

func keyRule(format string) func(int) Rule {
	return func(i int) Rule { return NewRule(numbered(format, i), nil) }
}

func headersRule(format string) func(int) Rule {
	return func(i int) Rule { return NewRule("", table(numbered(format, i))) }
}

// numbered writes i for each @, and its digits for ① to ⑤.
func numbered(format string, i int) string {
	for place, digit := range fmt.Sprintf("%05d", i)[:5] {
		format = strings.ReplaceAll(format, string('①'+rune(place)), string(digit))
	}
	return strings.ReplaceAll(format, "@", fmt.Sprint(i))
}

// wildRule gives a random pattern of twelve of the words, and then one of its own.
func wildRule(words ...string) func(int) Rule {
	return func(i int) Rule {
		random, pattern := rand.New(rand.NewPCG(3, uint64(i))), ""
		for range 12 {
			pattern += words[random.IntN(len(words))] + "."
		}
		return NewRule(fmt.Sprint(pattern, "x", i), nil)
	}
}

var longKey = strings.Repeat("a.a.b.", 42) + "x7" // 127 words.

var plainWorkloads = []workload{
	{"direct", Direct, keyRule("k@"), "k7", ""},
	{"fanout", Fanout, keyRule(""), "", ""},
	{"topic", Topic, keyRule("orders.@.*"), "orders.7.new", ""},
	{"topic-hash", Topic, keyRule("#.@.#"), "orders.7.new", ""},
	{"topic-long-hashes", Topic, keyRule("#.#.#.#.#.#.x@"), longKey, ""},
	{"topic-long-wildcards", Topic, wildRule("#", "*"), longKey, ""},
	{"topic-long-mixed", Topic, wildRule("#", "*", "a", "b"), longKey, ""},
	{"headers-one", Headers, headersRule("id=@"), "", "id=7 region=eu"},
	{"headers-all", Headers, headersRule("x-match=all app=shop id=@"), "", "app=shop id=7 region=eu"},
	{"headers-grid", Headers, headersRule("a=① b=② c=③ d=④ e=⑤"), "", "a=0 b=0 c=0 d=0 e=7"},
	{"headers-any", Headers, headersRule("x-match=any id=@ user=@"), "", "id=7 user=8"},
	{"headers-present", Headers, headersRule("h@"), "", "h7=1 region=eu"},
	{"headers-with-x", Headers, headersRule("x-match=all-with-x x-app=shop x-id=@"), "", "x-app=shop x-id=7"},
	{"headers-alike", Headers, headersRule("app=shop"), "", "app=shop"},
}

func BenchmarkPlainBindings(b *testing.B) { benchmark(b, plainWorkloads) }

func benchmark(b *testing.B, workloads []workload) {
	for _, w := range workloads {
		for _, size := range []int{10, 100_000} {
			b.Run(fmt.Sprint(w.name, "/", size), func(b *testing.B) { w.run(b, size) })
		}
	}
}

// admitted binds until the router refuses, and returns how many it took.
func (w workload) admitted(router Router[int], most int) (n int) {
	for n < most && router.Admit(w.rule(n), n) == nil {
		n++
	}
	return n
}

// run times Match among as many bindings as the limits allow, and also reports what a binding costs to add, to keep and to remove.
func (w workload) run(b *testing.B, size int) {
	type target [2]int // As large as the state machine's.
	rules := make([]Rule, size)
	for i := range rules {
		rules[i] = w.rule(i)
	}
	rules = rules[:w.admitted(New[int](w.kind), size)]
	size = len(rules)
	each := func(change func(Rule, target)) float64 {
		start := time.Now()
		for i, rule := range rules {
			change(rule, target{i})
		}
		return float64(time.Since(start)) / float64(size)
	}
	router, before := New[target](w.kind), liveBytes()
	add := each(router.Add)
	kept := liveBytes() - before

	envelope := message.Envelope{Key: w.key, Headers: table(w.headers).Encode()}
	matched := router.Match(nil, &envelope)
	b.ReportAllocs()
	for b.Loop() {
		matched = router.Match(matched[:0], &envelope)
	}
	b.ReportMetric(float64(len(matched)), "matches")
	if size > 1000 { // Fewer are lost in the noise.
		b.ReportMetric(float64(size), "bindings")
		b.ReportMetric(add, "ns/add")
		b.ReportMetric(each(router.Remove), "ns/remove")
		b.ReportMetric(kept/float64(size), "B/binding")
	}
}

func liveBytes() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc)
}
