package selector

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/ferrymq/ferry/message"
)

func integer(n int64) message.Value { return message.Value{Kind: message.KindInt, Number: n} }

func envelopeOf(m message.Message) *message.Envelope {
	envelope := message.Encoded(m.Append(nil)).Envelope()
	return &envelope
}

var sample = envelopeOf(message.Message{
	Exchange: "shop", Key: "orders.eu", Handling: message.Handling{ID: "m1", Priority: 5},
	Deaths: message.Deaths{{Queue: "work", Cause: message.Expired, Count: 3}, {Queue: "first", Cause: message.Rejected, Count: 1}},
	Headers: message.Table{
		{Name: "TAGS", Value: message.Text("a b")}, {Name: "age", Value: message.Text("20")}, {Name: "age", Value: message.Text("second")},
		{Name: "name", Value: message.Text("it's")}, {Name: "price", Value: message.Text("20.5")}, {Name: "big", Value: message.Text("3000000000")},
		{Name: "yes", Value: message.Text("tRue")}, {Name: "x-region", Value: message.Text("eu")}, {Name: "$id", Value: message.Text("own")},
		{Name: "padded", Value: message.Text(strings.Repeat("0", 100) + "7")},
		{Name: "int", Value: integer(20)}, {Name: "huge", Value: integer(1<<53 + 1)}, {Name: "float", Value: message.Float(20.5)},
		{Name: "nan", Value: message.Float(math.NaN())}, {Name: "flag", Value: message.Value{Kind: message.KindBool, Number: 1}},
		{Name: "time", Value: message.Value{Kind: message.KindTime, Number: 1700000000000}}, {Name: "nothing"},
		{Name: "bytes", Value: message.Value{Kind: message.KindBytes, Text: "7"}}, {Name: "list", Value: message.Value{Kind: message.KindList}},
	},
})

func judge(t *testing.T, tags, sql string, envelope *message.Envelope) verdict {
	t.Helper()
	e, err := Compile(tags, sql)
	if err != nil {
		t.Fatalf("%.200s%.200s: %v", tags, sql, err)
	}
	s := Open(envelope)
	defer s.Close()
	return s.test(e)
}

var verdicts = map[verdict][]string{
	yes: {
		"age >= 18 and name In ('x', 'it''s')", "age = 20L", "age = 20.", "age = 2e1", "age > .5", "age > 0.0", "18 < age", "age > -1", "age = +20",
		"price > 20.0", "price > age", "big > 2147483648", "big > 1.0", "padded = 7", "age BETWEEN 20 AND 20", "age NOT BETWEEN 1 AND 19.5",
		"yes = TRUE", "name = FALSE", "NOT name", "none = other", "age <> none", "none IS NULL", "age IS NOT NULL", "(NOT age) = TRUE",
		"name CONTAINS 't'", "name STARTSWITH 'it'", "name ENDSWITH 's'", "name NOT CONTAINS 'x'", "name NOT IN ('x')",
		"TRUE OR name > 1", "none > 1 OR TRUE", "TRUE OR FALSE AND FALSE", "age > 1 = TRUE", "\uFEFFage /* c */ =\u00a020 -- d\r\n AND TRUE --",
		"int >= 18", "int < 20.5", "int = 20.0", "float > 20", "float = 20.5", "-int = -20", "int = age", "int = '20'", "int IN ('20')",
		"huge = 9007199254740993", "huge > 9007199254740992.0", "huge > 1", "huge > -9223372036854775808", "huge < 9223372036854775808.0",
		"flag", "flag = TRUE", "TRUE = flag", "flag <> 1", "time > 1699999999999", "nothing IS NULL", "bytes = 7", "list IS NOT NULL", "nan <> nan",
		`"x-region" = 'eu'`, `"$id" = 'own'`, `age <> ("x-region")`, "$id = 'm1'", "$key = 'orders.eu'", "$exchange = 'shop'", "$order_key IS NULL",
		"$priority = 5", "$death_queue = 'work' AND $death_reason = 'expired' AND $death_count = 3",
	},
	no: {
		"age", "yes", "age = '20.0'", "age = none", "20 = none", "none <> other", "NOT age = 20", "AGE IS NOT NULL", "FALSE AND name > 1", "none > 1 AND FALSE",
		"none CONTAINS 'a'", "none NOT CONTAINS 'a'", "name STARTSWITH ''", "name NOT ENDSWITH ''", "age BETWEEN none AND 1",
		"huge = 9007199254740992", "NOT flag", "nan > 0", "nan <= 0", "list = 'a'", "list IN ('')", "int",
	},
	unknown: {
		"none", "NULL", "NOT none", "none = 1", "none <> 1", "none = age", "none > 1", "name > none", "none BETWEEN 1 AND 2", "none NOT IN ('a')",
		"none AND TRUE", "none OR FALSE", "nothing = 1", "-age < 0",
	},
	failed: {
		"price > 20", "price = 20", "name > 1", "name <> 1.0", "big > 1", "name < age", "TRUE = yes", "name > 1 OR TRUE", "NOT (name > 1)",
		"(name > 1) IS NULL", "none AND name > 1", "flag > 0", "list > 0", "NOT age > 1",
	},
}

func TestVerdicts(t *testing.T) {
	for want, conditions := range verdicts {
		for _, sql := range conditions {
			if got := judge(t, "", sql, sample); got != want {
				t.Errorf("%s: the verdict is %d, want %d", sql, got, want)
			}
		}
	}
	const bare = "$id IS NULL AND $key = '' AND $exchange = '' AND $priority = 0 AND $death_queue IS NULL AND $death_reason IS NULL AND $death_count = 0"
	if judge(t, "", bare, &message.Envelope{}) != yes {
		t.Errorf("an empty message fails %s", bare)
	}
}

func TestTags(t *testing.T) {
	for tags, want := range map[string]bool{"a b": true, "x||a b": true, "\uFEFF x ||\ta b || \r\n": true, "a": false, "a || b": false, "A B": false, "x || *": false} {
		if got := judge(t, tags, "", sample) == yes; got != want || judge(t, tags, "", &message.Envelope{}) == yes {
			t.Errorf("%q: the match is %v, or an untagged message matches", tags, got)
		}
	}
}

var mistakes = []struct{ tags, sql, at, says string }{
	{"a | b", "", "1:3", "write a || b"}, {"é || a|||b", "", "1:9", `lone "|"`}, {" || ", "", "1:2", "expected a tag"},
	{"", "a != 1", "1:3", "write <>"}, {"", "a == 1", "1:3", "single ="}, {"", "a like 'x%'", "1:3", "STARTSWITH"}, {"", "a NOT LIKE 'x'", "1:7", "no LIKE"},
	{"", "a = 1 && b = 2", "1:7", "write AND"}, {"", "a || b", "1:3", "write OR"}, {"", "a = ‘x’", "1:5", "straight quotes"},
	{"", "a = 'x’", "1:5", "a straight ' to close"}, {"", `a = "x"`, "1:5", "single quotes"}, {"", "x-region = 'eu'", "1:2", "double quotes"},
	{"", "größe > 1", "1:3", "double quotes"}, {"", "a + 1 > 2", "1:3", "no arithmetic"}, {"", "a /* b", "1:3", "*/"},
	{"", "a = 'é'\r\n AND 'é' = b c", "2:14", `found "c"`}, {"", "\uFEFFa =", "1:4", "found the end"}, {"", "(a = 1", "1:7", `")"`},
	{"", "a = 1)", "1:6", "the end"}, {"", "-- a", "1:5", "expected a name"}, {"", "a \x1b", "1:3", `"\x1b"`},
	{"", "a > 'x'", "1:5", "no order"}, {"", "TRUE < a", "1:6", "no order"}, {"", "a <= NULL", "1:6", "no order"}, {"", "a BETWEEN 'a' AND 'b'", "1:11", "no order"},
	{"", "a = NULL", "1:3", "IS NULL"}, {"", "NULL <> a", "1:6", "IS NULL"}, {"", "a IS 1", "1:6", "NULL or NOT NULL"},
	{"", "a IN (1)", "1:7", "single quotes"}, {"", "a IN ()", "1:7", "single quotes"}, {"", "'a' IN ('a')", "1:5", "a name before IN"},
	{"", "NOT a IN ('a')", "1:7", "a NOT IN"}, {"", "a CONTAINS b", "1:12", "single quotes"}, {"", "a BETWEEN 2 AND 1.5", "1:11", "swap"},
	{"", "1", "1:1", "expected a condition"}, {"", "('a')", "1:1", "expected a condition"}, {"", "a OR 1", "1:6", "expected a condition"},
	{"", "a = 9223372036854775808", "1:5", "64 bits"}, {"", "a = 1e999", "1:5", "64-bit float"},
}

func TestMistakes(t *testing.T) {
	for _, test := range mistakes {
		_, err := Compile(test.tags, test.sql)
		wrong, ok := errors.AsType[*SyntaxError](err)
		if !ok || fmt.Sprint(wrong.Line, ":", wrong.Column) != test.at || !strings.Contains(err.Error(), test.says) {
			t.Errorf("%q: got %v, want %q at %s", test.tags+test.sql, err, test.says, test.at)
		}
	}
}

func TestLimits(t *testing.T) {
	repeat := strings.Repeat
	for _, test := range []struct {
		most int
		says string
		sql  func(n int) string
	}{
		{MaxBytes, "256 KiB", func(n int) string { return "flag" + repeat(" ", n-4) }},
		{MaxDepth, "deep", func(n int) string { return repeat("(", n) + "flag" + repeat(")", n) }},
		{MaxDepth, "deep", func(n int) string { return repeat("NOT ", n) + "flag" }},
		{MaxDepth, "deep", func(n int) string { return repeat("+", n) + "flag" }},
		{MaxDepth, "deep", func(n int) string { return "flag" + repeat(" = TRUE", n) }},
		{MaxDepth, "deep", func(n int) string { return repeat("(", n) + "flag" + repeat(" OR a)", n) }},
		{MaxOperators, "25000 operators", func(n int) string { return repeat("a<1OR ", min(n, 40_000)-1) + "flag" }},
		{MaxScans, "CONTAINS", func(n int) string { return repeat("name CONTAINS 'x' OR ", n) + "flag" }},
		{MaxScans, "two names", func(n int) string { return repeat("name = age OR ", n) + "flag" }},
	} {
		if judge(t, "", test.sql(test.most), sample) != yes {
			t.Errorf("%.30s… does not match", test.sql(test.most))
		}
		for _, n := range []int{test.most + 1, 10 * test.most} {
			if _, err := Compile("", test.sql(n)); err == nil || !strings.Contains(err.Error(), test.says) {
				t.Errorf("%.30s… of size %d gives %v", test.sql(n), n, err)
			}
		}
	}
	var uuids strings.Builder
	for i := range 6000 {
		fmt.Fprintf(&uuids, "'%036d', ", i)
	}
	for _, sql := range []string{repeat("int = 1 OR ", 20_000) + "flag", repeat("flag AND ", 20_000) + "flag", "age IN (" + uuids.String() + "'20')"} {
		if judge(t, "", sql, sample) != yes {
			t.Errorf("%.30s… does not match", sql)
		}
	}
}

func TestEvaluationAllocatesNothing(t *testing.T) {
	s := Open(sample)
	defer s.Close()
	for _, conditions := range verdicts {
		for _, sql := range conditions {
			e, _ := Compile("", sql)
			if n := testing.AllocsPerRun(5, func() {
				s.reset()
				s.envelope = *sample
				s.Satisfies(e)
			}); n > 0 {
				t.Errorf("%s: %v allocations", sql, n)
			}
		}
	}
}

func TestGoroutinesShareAnExpression(t *testing.T) {
	e, _ := Compile("", "n IN ('1', '3')")
	var group sync.WaitGroup
	for n := range int64(4) {
		envelope := envelopeOf(message.Message{Headers: message.Table{{Name: "n", Value: integer(n)}}})
		group.Go(func() {
			for range 1000 {
				s := Open(envelope)
				if s.Satisfies(e) != (n%2 == 1) {
					t.Errorf("the verdict on %d is wrong", n)
				}
				s.Close()
			}
		})
	}
	group.Wait()
}

func FuzzCompile(f *testing.F) {
	for _, conditions := range verdicts {
		for _, sql := range conditions {
			f.Add("", sql, []byte(sample.Headers))
		}
	}
	for _, test := range mistakes {
		f.Add(test.tags, test.sql, []byte{})
	}
	f.Fuzz(func(t *testing.T, tags, sql string, headers []byte) {
		e, err := Compile(tags, sql)
		if wrong, ok := errors.AsType[*SyntaxError](err); ok && wrong.Line+wrong.Column > max(len(tags), len(sql))+2 {
			t.Errorf("the position is outside the selector: %v", err)
		}
		if e != nil {
			checkNeeds(t, e, sql, sample)
			checkNeeds(t, e, sql, &message.Envelope{Headers: message.EncodedTable(headers).Decode().Encode()})
			judge(t, tags, sql, &message.Envelope{Headers: headers, Deaths: headers})
		}
	})
}
