package selector

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd    tokenKind = iota
	tokenSymbol           // A keyword, an operator, or any character that begins no other token.
	tokenName
	tokenQuotedName
	tokenString
	tokenInteger
	tokenFloat
	tokenUnclosed // The opening of a string, quoted name or comment that never ends.
)

// A token is a piece of the source, as it was typed.
type token struct {
	kind   tokenKind
	offset int
	text   string
	symbol string // A symbol's text, in capitals. Empty for other kinds.
}

// keywords are listed by length.
var keywords = [...][]string{
	2: {"OR", "IS", "IN"}, 3: {"AND", "NOT"}, 4: {"NULL", "TRUE"}, 5: {"FALSE"}, 7: {"BETWEEN"}, 8: {"CONTAINS", "ENDSWITH"}, 10: {"STARTSWITH"},
}

// keyword returns the word in capitals, or "" if it is not a keyword.
func keyword(word string) string {
	if len(word) < len(keywords) {
		for _, keyword := range keywords[len(word)] {
			if strings.EqualFold(keyword, word) {
				return keyword
			}
		}
	}
	return ""
}

func isPair(text string) bool {
	switch text {
	case "<>", "<=", ">=", "!=", "==", "=>", "=<", "&&", "||": // All but three are slips, read whole so that the error can give their remedy.
		return true
	}
	return false
}

const byteOrderMark = '\uFEFF'

// unquoted returns what a string or a quoted name stands for.
func (t token) unquoted() string {
	if t.kind == tokenString {
		return strings.ReplaceAll(t.text[1:len(t.text)-1], "''", "'")
	}
	return strings.ReplaceAll(t.text[1:len(t.text)-1], `""`, `"`)
}

// tokenAt returns the first token at or after the offset.
func tokenAt(source string, offset int) token {
	rest := skipBlanks(source[offset:])
	kind, size := measureToken(rest)
	t := token{kind: kind, offset: len(source) - len(rest), text: rest[:size]}
	switch kind {
	case tokenSymbol:
		t.symbol = t.text
	case tokenName:
		if t.symbol = keyword(t.text); t.symbol != "" {
			t.kind = tokenSymbol
		}
	}
	return t
}

// skipBlanks skips spaces and whole comments.
func skipBlanks(text string) string {
	for {
		if text != "" && (text[0] <= ' ' || text[0] >= utf8.RuneSelf) {
			text = strings.TrimLeftFunc(text, isSpace)
		}
		switch {
		case strings.HasPrefix(text, "--"):
			text = strings.TrimLeftFunc(text, func(r rune) bool { return r != '\n' && r != '\r' })
		case strings.HasPrefix(text, "/*"):
			_, after, closed := strings.Cut(text[2:], "*/")
			if !closed {
				return text
			}
			text = after
		default:
			return text
		}
	}
}

// measureToken takes a keyword for a name.
func measureToken(text string) (kind tokenKind, size int) {
	switch {
	case text == "":
		return tokenEnd, 0
	case strings.HasPrefix(text, "/*"):
		return tokenUnclosed, 2
	case text[0] == '\'':
		return measureQuoted(text, tokenString)
	case text[0] == '"':
		return measureQuoted(text, tokenQuotedName)
	case isLetter(text[0]):
		for size < len(text) && (isLetter(text[size]) || isDigit(text[size])) {
			size++
		}
		return tokenName, size
	case len(text) >= 2 && isPair(text[:2]):
		return tokenSymbol, 2
	}
	switch size, whole := measureNumber(text); {
	case size == 0:
		_, size = utf8.DecodeRuneInString(text)
		return tokenSymbol, size
	case !whole:
		return tokenFloat, size
	case size < len(text) && (text[size] == 'L' || text[size] == 'l'):
		return tokenInteger, size + 1
	default:
		return tokenInteger, size
	}
}

// measureQuoted reads to the closing quote. A doubled quote stands for itself.
func measureQuoted(text string, kind tokenKind) (tokenKind, int) {
	quote, size := text[0], 0
	for size < len(text) && text[size] == quote {
		inside := strings.IndexByte(text[size+1:], quote)
		if inside < 0 {
			return tokenUnclosed, 1
		}
		size += inside + 2
	}
	return kind, size
}

// measureNumber returns the length of the unsigned decimal number that begins the text, and whether it is all digits.
func measureNumber(text string) (size int, whole bool) {
	digits := skipDigits(text, 0)
	size = digits
	if size < len(text) && text[size] == '.' {
		size = skipDigits(text, size+1)
	}
	if digits == 0 && size <= 1 {
		return 0, false
	}
	if size < len(text) && (text[size] == 'e' || text[size] == 'E') {
		exponent := len(text) - len(withoutSign(text[size+1:]))
		if end := skipDigits(text, exponent); end > exponent {
			size = end
		}
	}
	return size, size == digits
}

func skipDigits(text string, offset int) int {
	for offset < len(text) && isDigit(text[offset]) {
		offset++
	}
	return offset
}

func withoutSign(text string) string {
	if text != "" && (text[0] == '+' || text[0] == '-') {
		return text[1:]
	}
	return text
}

func isSpace(r rune) bool { return unicode.IsSpace(r) || r == byteOrderMark }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }

func isLetter(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || c == '_' || c == '$'
}
