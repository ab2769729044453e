package selector

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// A SyntaxError says where a selector goes wrong, and how.
type SyntaxError struct {
	Part         string // "tag list" or "condition".
	Line, Column int    // Both count from 1, and the column counts characters.
	Problem      string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("the selector's %s is wrong at line %d, column %d: %s", e.Part, e.Line, e.Column, e.Problem)
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func syntaxError(part, source string, offset int, problem string) *SyntaxError {
	before := lineEnds.Replace(strings.TrimPrefix(source[:offset], string(byteOrderMark)))
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return &SyntaxError{part, 1 + strings.Count(before, "\n"), 1 + utf8.RuneCountInString(line), problem}
}

// remedy returns advice for a token that people bring from other languages or from a word processor.
func remedy(found string) string {
	switch strings.ToUpper(found) {
	case "!=", "≠":
		return `write <> for "not equal"`
	case "==":
		return "write a single ="
	case "=>", "≥":
		return "write >="
	case "=<", "≤":
		return "write <="
	case "&&", "&":
		return "write AND"
	case "||", "|":
		return "write OR, or give a || b as a tag list"
	case "!":
		return "write NOT"
	case "LIKE", "ILIKE":
		return "there is no LIKE, so use STARTSWITH, ENDSWITH or CONTAINS"
	case "‘", "’", "“", "”", "„", "‚", "`", "´":
		return `use straight quotes: 'text', or "name" for a header`
	case "-", ".":
		return `there is no arithmetic, and a header's name with such a character needs double quotes, as in "x-region"`
	case "+", "*", "/", "%":
		return "there is no arithmetic"
	case "[", "]":
		return "write a list in parentheses, as in IN ('a', 'b')"
	case ";":
		return "leave the semicolon out"
	}
	return ""
}
