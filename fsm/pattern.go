package fsm

import (
	"regexp"
	"strings"
)

// A Pattern is a regular expression, which matches in linear time. Beyond Go's syntax, it may begin by excluding names,
// as in ^(?!amq\.).*, since that is how RabbitMQ's policies and permissions say "all but".
type Pattern struct{ wanted, excluded *regexp.Regexp }

// CompilePattern returns nil with its error.
func CompilePattern(text string) (*Pattern, error) {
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
		p.wanted, err = regexp.Compile(text)
	} else if p.wanted, err = regexp.Compile(flags + "^(?:" + rest + ")"); err == nil {
		p.excluded, err = regexp.Compile(flags + "^(?:" + strings.Join(exclusions, "|") + ")")
	}
	if err != nil {
		return nil, err
	}
	return p, nil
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
	return p.wanted.MatchString(name) && (p.excluded == nil || !p.excluded.MatchString(name))
}
