package fsm

import (
	"regexp"
	"strings"
	"testing"
)

func TestPatternsMayBeginByExcluding(t *testing.T) {
	for _, test := range []struct{ pattern, matched, passed string }{
		{`^(?!amq\.).*`, "orders amqp my.amq.x", "amq.gen-1"},
		{`^(?!amq\.)`, "orders", "amq.topic"},
		{`^(?!a|b)(?!.*\.dlq$)(c|d).*$`, "c d.dlq.1", "a b c.dlq ec"},
		{`(?i)^(?!AMQ)q?A`, "Qa ab", "amq b"},
		{`^(?![)|]|\)|\Q)(\E|[[:digit:])]|[])]|(x))[^|]`, "a", ") | 1 ] x"},
		{`^(?!)`, "", "a"},
	} {
		p, err := compilePattern(test.pattern)
		if err != nil {
			t.Fatal(err)
		}
		for want, names := range map[bool]string{true: test.matched, false: test.passed} {
			for name := range strings.FieldsSeq(names) {
				if p.MatchString(name) != want {
					t.Errorf("%s matches %s: %v, want %v", test.pattern, name, !want, want)
				}
			}
		}
	}
	for _, text := range []string{`(?!a)b`, `^a(?!b)`, `^(?!a)b|c`, `^(?!a)*`, `^(?!a`, `^(?!a)b)(c`, `^(?!*)`, `^(?!a)(?=b)`} {
		if p, err := compilePattern(text); err == nil || p != nil {
			t.Errorf("%s compiles", text)
		}
	}
}

func TestPatternsThatAreSlowToMatchAreRefused(t *testing.T) {
	slow := strings.Repeat(`.{0,1000}`, 5)
	for text, want := range map[string]Code{
		slow: TooLarge, "^(?!" + slow + ")": TooLarge, "^(?!a)" + slow: TooLarge, `((a?b?c?d?e?){30}){30}`: TooLarge,
		`^[a-z]{1,255}\.\w{1,255}\.[0-9a-f]{32}$`: 0, strings.Repeat(".?", maxPatternBytes/2): 0, strings.Repeat("(|)", maxPatternBytes/3): 0,
	} {
		if _, err := parsePattern("filter", text); CodeOf(err) != want {
			t.Errorf("%.40s: %v, want code %v", text, err, want)
		}
	}
}

func FuzzPattern(f *testing.F) {
	f.Add(`amq\.`, `.*`, "amq.gen")
	f.Add(`[]|)]|\Q)\E|[[:alpha:]]`, `(a|[^]])`, ")")
	f.Fuzz(func(t *testing.T, exclusion, rest, name string) {
		p, err := compilePattern("^(?!" + exclusion + ")(" + rest + ")")
		if CodeOf(err) == TooLarge {
			return
		}
		var parts [2]*regexp.Regexp
		for i, text := range []string{exclusion, rest} {
			_, unbalanced := regexp.Compile(text)
			if parts[i], _ = regexp.Compile("^(?:" + text + ")"); unbalanced != nil || parts[i] == nil {
				return
			}
		}
		if want := !parts[0].MatchString(name) && parts[1].MatchString(name); err != nil || p.MatchString(name) != want {
			t.Errorf("got %v (%v), want %v", p, err, want)
		}
	})
}
