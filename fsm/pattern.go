package fsm

import (
	"regexp"
	"regexp/syntax"
	"strings"
)

// A Pattern is a regular expression, which matches in linear time. Beyond Go's syntax, it may begin by excluding names,
// as in ^(?!amq\.).*, since that is how RabbitMQ's policies and permissions say "all but".
type Pattern struct{ wanted, excluded *regexp.Regexp }

// compilePattern returns nil with its error.
func compilePattern(text string) (*Pattern, error) {
	rest, folds := strings.CutPrefix(text, "(?i)")
	rest, anchored := strings.CutPrefix(rest, "^")
	var exclusions []string
	for anchored && strings.HasPrefix(rest, "(?!") {
		exclusion, after, closed := cutOutside(rest[len("(?!"):], ")")
		if !closed {
			break
		}
		exclusions, rest = append(exclusions, "(?:"+exclusion+")"), after
	}
	p, flags := &Pattern{}, ""
	if folds {
		flags = "(?i)"
	}
	var err error
	if exclusions == nil || !isOneBranch(rest) { // Another branch would escape the exclusions.
		p.wanted, err = compileBounded(text)
	} else if p.wanted, err = compileBounded(flags + "^(?:" + rest + ")"); err == nil {
		p.excluded, err = compileBounded(flags + "^(?:" + strings.Join(exclusions, "|") + ")")
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// parsePattern is compilePattern for what a client gave, with a refusal that says what the pattern is for.
func parsePattern(what, text string) (*Pattern, error) {
	if err := checkLength(what, text, maxPatternBytes); err != nil {
		return nil, err
	}
	p, err := compilePattern(text)
	if err != nil && CodeOf(err) == 0 {
		err = Refuse(Invalid, "the %s %q is not a regular expression (%q); for every name, use \".*\"", what, text, err.Error())
	}
	return p, err
}

func checkPattern(what, pattern string) error {
	_, err := parsePattern(what, pattern)
	return err
}

// compileBounded refuses what is short to write and slow to match, since the log waits for permissions and policies.
func compileBounded(text string) (*regexp.Regexp, error) {
	if parsed, err := syntax.Parse(text, syntax.Perl); err == nil && countSteps(parsed) > maxPatternSteps {
		return nil, Refuse(TooLarge, "the pattern has %d steps once its counts are written out, and the limit is %d; use * or + in place of {n,m}",
			countSteps(parsed), maxPatternSteps)
	}
	return regexp.Compile(text)
}

// countSteps is about the work that a pattern may take for each character of a name.
func countSteps(re *syntax.Regexp) int {
	steps := 1
	if re.Op == syntax.OpLiteral {
		steps = len(re.Rune)
	}
	for _, part := range re.Sub {
		steps += countSteps(part)
	}
	if re.Op == syntax.OpRepeat {
		steps *= max(re.Min, re.Max, 1)
	}
	return steps
}

// patternToken takes quoted text, an escape or a class as one, so that a mark inside it counts for nothing.
var patternToken = regexp.MustCompile(`(?s)\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*(?:\]|$)|[()|]`)

// cutOutside cuts at the first mark that is outside every group.
func cutOutside(text, mark string) (before, after string, found bool) {
	depth := 0
	for _, at := range patternToken.FindAllStringIndex(text, -1) {
		switch token := text[at[0]:at[1]]; {
		case token == mark && depth == 0:
			return text[:at[0]], text[at[1]:], true
		case token == "(":
			depth++
		case token == ")":
			depth--
		}
	}
	return text, "", false
}

func isOneBranch(text string) bool {
	_, _, branches := cutOutside(text, "|")
	_, _, unbalanced := cutOutside(text, ")")
	return !branches && !unbalanced
}

// MatchString reports whether the pattern matches any part of the name.
func (p *Pattern) MatchString(name string) bool {
	if p.wanted.String() == ".*" { // Nearly every permission, which is checked for each command on each node.
		return true
	}
	return p.wanted.MatchString(name) && (p.excluded == nil || !p.excluded.MatchString(name))
}
