package routing

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/message"
)

type boundRule struct {
	rule   Rule
	target int
}

func matches(t Type, rule Rule, route message.Envelope) bool {
	router := New[int](t)
	router.Add(rule, 1)
	return len(router.Match(nil, &route)) > 0
}

func TestStoredNumbersStay(t *testing.T) {
	for number, name := range []string{"direct", "fanout", "topic", "headers", "consistent-hash", "type 5"} {
		if got := Type(number); got.String() != name || got.Valid() != (number < 5) {
			t.Errorf("type %d is %v (valid=%v), want %s", number, got, got.Valid(), name)
		}
	}
}

func TestTopicPatterns(t *testing.T) {
	for _, test := range []struct {
		pattern      string
		hits, misses []string
	}{
		{"a.b", []string{"a.b"}, []string{"a", "a.b.c", "a.B", "a.b.", ".a.b"}},
		{"a.*.c", []string{"a.b.c", "a..c"}, []string{"a.c", "a.b.b.c"}},
		{"a.#", []string{"a", "a.", "a.b.c"}, []string{"", "ab", "b.a"}},
		{"#.a.#", []string{"a", "b.a", "a.b", "b.b.a.b.b"}, []string{"", "b"}},
		// An empty key has no words.
		{"", []string{""}, []string{"a", "."}},
		{"*", []string{"a", "*", "#"}, []string{"", ".", "a.b"}},
		{"#", []string{"", ".", "a", "a.b.c"}, nil},
		{"#.#", []string{"", "a", "a.b.c"}, nil},
		{"*.#", []string{"a", "."}, []string{""}},
		// Any other key has one more word than it has dots, and words may be empty.
		{"*.*", []string{".", "a.", ".b"}, []string{"a", ".."}},
		{"a..b", []string{"a..b"}, []string{"a.b", "a.x.b"}},
		// Wildcards are whole words of patterns. In keys and within words they are plain text.
		{"a.b", nil, []string{"a.*", "a.#", "#", "*.*"}},
		{"a.*", []string{"a.*", "a.#"}, []string{"#", "a.#.#"}},
		{"a*.#b", []string{"a*.#b"}, []string{"ab.b", "a.b"}},
	} {
		for _, key := range slices.Concat(test.hits, test.misses) {
			if got := matches(Topic, NewRule(test.pattern, nil), message.Envelope{Key: key}); got != slices.Contains(test.hits, key) {
				t.Errorf("pattern %q and key %q: match is %v", test.pattern, key, got)
			}
		}
	}
}

// A matcher that backtracks would not finish this.
func TestTopicWithManyWildcards(t *testing.T) {
	key := strings.Repeat("a.", 127)
	for _, pattern := range []string{"#.#.#.#.#.#.x", strings.Repeat("#.", 127) + "x", strings.Repeat("#.a.", 63) + "x"} {
		router := New[int](Topic)
		router.Add(NewRule(pattern, nil), 1)
		if hit, miss := router.Match(nil, &message.Envelope{Key: key + "x"}), router.Match(nil, &message.Envelope{Key: key + "y"}); len(hit) != 1 || len(miss) != 0 {
			t.Errorf("%.20s: matched %d and %d times, want 1 and 0", pattern, len(hit), len(miss))
		}
	}
}

// table reads "a=1 b", where a name alone is null.
func table(text string) (fields message.Table) {
	for field := range strings.FieldsSeq(text) {
		name, value, given := strings.Cut(field, "=")
		if fields = append(fields, message.Field{Name: name}); given {
			fields[len(fields)-1].Value = message.Text(value)
		}
	}
	return fields
}

func TestHeaders(t *testing.T) {
	for _, test := range []struct {
		binding      string
		hits, misses []string
	}{
		{"b=2 a=1", []string{"a=1 b=2", "c=3 b=2 a=1"}, []string{"", "a=1", "a=1 b=3", "a=1 b"}},
		{"x-match=all a=1 b=2", []string{"a=1 b=2"}, []string{"b=2"}},
		{"x-match=any a=1 b=2", []string{"a=1", "a=9 b=2"}, []string{"", "a=2 b=1"}},
		{"", []string{"", "a=1"}, nil},
		{"x-match=any", nil, []string{"", "x-match=any"}},
		{"a", []string{"a", "a=1"}, []string{"b=1"}},
		{"a=1 x-b=2", []string{"a=1"}, []string{"x-b=2"}},
		{"x-match=any x-b=2", nil, []string{"x-b=2"}},
		{"x-match=all-with-x a=1 x-b=2", []string{"a=1 x-b=2"}, []string{"a=1"}},
		{"x-match=any-with-x a=1 x-b=2", []string{"x-b=2"}, []string{"x-match=any-with-x"}},
	} {
		if err := CheckHeaders(table(test.binding)); err != nil {
			t.Errorf("binding %q: %v", test.binding, err)
		}
		for _, given := range slices.Concat(test.hits, test.misses) {
			got := matches(Headers, NewRule("ignored", table(test.binding)), message.Envelope{Headers: table(given).Encode()})
			if got != slices.Contains(test.hits, given) {
				t.Errorf("binding %q and headers %q: match is %v", test.binding, given, got)
			}
		}
	}
	for _, binding := range []string{"x-match=most", "x-match=ANY", "x-match"} {
		if CheckHeaders(table(binding)) == nil {
			t.Errorf("binding %q is accepted", binding)
		}
	}
}

func TestHeadersOfAnotherKindDiffer(t *testing.T) {
	values := []message.Value{
		message.Text("1"), message.Float(1), {Kind: message.KindInt, Number: 1}, {Kind: message.KindBool, Number: 1},
		{Kind: message.KindTable, Fields: table("a=1")}, {Kind: message.KindTable, Fields: table("a=2")},
	}
	for i, wanted := range values {
		for j, given := range values {
			route := message.Envelope{Headers: message.Table{{Name: "h", Value: given}}.Encode()}
			if got := matches(Headers, NewRule("", message.Table{{Name: "h", Value: wanted}}), route); got != (i == j) {
				t.Errorf("%+v and %+v: match is %v", wanted, given, got)
			}
		}
	}
}

func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func naiveTopic(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return naiveTopic(pattern[1:], key) || len(key) > 0 && naiveTopic(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && naiveTopic(pattern[1:], key[1:])
}

// Bindings come and go at random, and each router must agree with trying them one by one.
func TestAgainstNaiveMatching(t *testing.T) {
	naive := map[Type]func(rule Rule, key string, headers message.Table) bool{
		Direct: func(rule Rule, key string, _ message.Table) bool { return rule.Key == key },
		Fanout: func(Rule, string, message.Table) bool { return true },
		Topic:  func(rule Rule, key string, _ message.Table) bool { return naiveTopic(words(rule.Key), words(key)) },
		Headers: func(rule Rule, _ string, headers message.Table) bool {
			return !slices.ContainsFunc(rule.Headers(), func(want message.Field) bool {
				return !slices.ContainsFunc(headers, func(f message.Field) bool { return f.Name == want.Name && f.Value.Equal(want.Value) })
			})
		},
	}
	for exchangeType, accepts := range naive {
		random := rand.New(rand.NewPCG(1, uint64(exchangeType)))
		pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
		randomKey := func() string {
			parts := make([]string, random.IntN(5))
			for i := range parts {
				parts[i] = pick("a", "b", "", "*", "#")
			}
			return strings.Join(parts, ".")
		}
		randomHeaders := func() message.Table { return table(pick("", "b=1", "b=2") + " " + pick("", "a=1", "a=2")) }

		router := New[int](exchangeType)
		var bound []boundRule
		for step := range 2000 {
			if i := random.IntN(40); i < len(bound) {
				router.Remove(bound[i].rule, bound[i].target)
				bound = slices.Delete(bound, i, i+1)
			} else if b := (boundRule{NewRule(randomKey(), randomHeaders()), random.IntN(8)}); !slices.Contains(bound, b) {
				router.Add(b.rule, b.target)
				bound = append(bound, b)
			}
			key, headers := randomKey(), randomHeaders()
			want := []int{-1}
			for _, b := range bound {
				if accepts(b.rule, key, headers) {
					want = append(want, b.target)
				}
			}
			got := router.Match([]int{-1}, &message.Envelope{Key: key, Headers: headers.Encode()})
			slices.Sort(got)
			if slices.Sort(want); !slices.Equal(got, want) {
				t.Fatalf("%v, step %d: key %q matches %v, want %v", exchangeType, step, key, got, want)
			}
		}
	}
}

func TestRemovedPatternsLeaveNothing(t *testing.T) {
	router := byKeyAlone[int](Topic).(*topic[int])
	patterns := []string{"a.b.c", "a", "a.#", "", "#.*.a", "*.#.#.a"}
	for _, change := range []func(Rule, int){router.Add, router.Remove} {
		for _, pattern := range patterns {
			change(NewRule(pattern, nil), 1)
		}
	}
	if !router.root.empty() || len(router.places) > 0 || router.shapes.words != 0 || len(router.shapes.patterns) > 0 {
		t.Errorf("the router still has %+v and %v", router.root, router.places)
	}
}

// Long keys spread their places over several machine words, so these are checked against regular expressions.
func TestTopicWithLongKeys(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 2))
	join := func(n int, choices ...string) string {
		parts := make([]string, n)
		for i := range parts {
			parts[i] = choices[random.IntN(len(choices))]
		}
		return strings.Join(parts, ".")
	}
	patterns := []string{strings.Repeat("*.", 127) + "#", "#" + strings.Repeat(".", 254), strings.Repeat(".", 255)}
	for range 200 {
		patterns = append(patterns, join(1+random.IntN(12), "#", "#", "*", "a", "b", "c", ""))
	}
	router := New[int](Topic)
	asExpression := strings.NewReplacer("#.", `(\w*\.)*`, "*.", `\w*\.`, ".", `\.`)
	var expressions []*regexp.Regexp
	for i, pattern := range patterns {
		router.Add(NewRule(pattern, nil), i)
		expressions = append(expressions, regexp.MustCompile("^"+asExpression.Replace(pattern+".")+"$"))
	}
	keys := []string{strings.Repeat(".", 255), strings.Repeat(".", 254)}
	for _, n := range []int{15, 16, 17, 62, 63, 64, 65, 126, 127, 128} {
		keys = append(keys, join(n, "a", "b", "c", ""), join(n, "a", "a", "a", "a", "a", "a", "d", "b"), join(n+60, "", "", "", "", "a"))
	}
	for _, key := range keys {
		var want []int
		for i, expression := range expressions {
			if patterns[i] != "" && expression.MatchString(key+".") {
				want = append(want, i)
			}
		}
		if got := slices.Sorted(slices.Values(router.Match(nil, &message.Envelope{Key: key}))); !slices.Equal(got, want) {
			t.Errorf("key %q matches %v, want %v", key, got, want)
		}
	}
	if got := router.Match(nil, &message.Envelope{Key: strings.Repeat(".", 1000)}); len(got) > 0 {
		t.Errorf("a key past the limit matches %v", got)
	}
}
