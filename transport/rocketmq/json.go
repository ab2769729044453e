package rocketmq

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// Every send has a JSON header, so this file reads and writes them in place, where encoding/json would allocate for each field.

const maxJSONDepth = 16

func (r *request) decodeJSON(header []byte) error {
	s := scanner{rest: header}
	s.object(func(name string) {
		switch name {
		case "code":
			r.code = requestCode(s.integer())
		case "opaque":
			r.opaque = int32(s.integer())
		case "version":
			r.version = int32(s.integer())
		case "flag":
			r.setFlags(s.integer())
		case "language":
			language, _ := s.scalar()
			r.fromGo = language == "GO"
		case "extFields":
			r.decodeJSONFields(&s)
		default:
			s.skip(0)
		}
	})
	if s.peek(); s.failed || len(s.rest) > 0 {
		return malformed("its header is not a JSON object with up to %d fields", maxFields)
	}
	return nil
}

func (r *request) decodeJSONFields(s *scanner) {
	if s.peek() != '{' {
		s.skip(0)
		return
	}
	s.object(func(name string) {
		if value, given := s.scalar(); len(r.fields) == maxFields {
			s.fail()
		} else if given {
			r.fields = append(r.fields, field{name, value})
		}
	})
}

// A scanner reads JSON, and overwrites its escapes. Once it has failed, it has nothing left.
type scanner struct {
	rest   []byte
	failed bool
}

func (s *scanner) fail() { s.rest, s.failed = nil, true }

// peek returns the next byte that is not a space, or zero.
func (s *scanner) peek() byte {
	for ; len(s.rest) > 0; s.rest = s.rest[1:] {
		if b := s.rest[0]; b > ' ' {
			return b
		}
	}
	return 0
}

func (s *scanner) accept(b byte) bool {
	if s.peek() != b {
		return false
	}
	s.rest = s.rest[1:]
	return true
}

func (s *scanner) expect(b byte) {
	if !s.accept(b) {
		s.fail()
	}
}

func (s *scanner) list(open, end byte, item func()) {
	if s.expect(open); s.accept(end) {
		return
	}
	for more := true; more; more = s.accept(',') {
		item()
	}
	s.expect(end)
}

// object has value read each member's.
func (s *scanner) object(value func(name string)) {
	s.list('{', '}', func() {
		name := s.text()
		s.expect(':')
		value(name)
	})
}

func (s *scanner) skip(depth int) {
	switch b := s.peek(); {
	case depth > maxJSONDepth:
		s.fail()
	case b == '{':
		s.object(func(string) { s.skip(depth + 1) })
	case b == '[':
		s.list('[', ']', func() { s.skip(depth + 1) })
	default:
		s.scalar()
	}
}

// scalar returns a string, or a number or boolean as it is written. Null is not given.
func (s *scanner) scalar() (text string, given bool) {
	if s.peek() == '"' {
		return s.text(), true
	}
	end := 0
	for end < len(s.rest) && isWordByte(s.rest[end]) {
		end++
	}
	if text, s.rest = view(s.rest[:end]), s.rest[end:]; end == 0 {
		s.fail()
	}
	return text, text != "null"
}

func isWordByte(b byte) bool {
	return '0' <= b && b <= '9' || 'a' <= b && b <= 'z' || b == '-' || b == '+' || b == '.' || b == 'E'
}

func (s *scanner) integer() int64 {
	text, given := s.scalar()
	n, err := strconv.ParseInt(text, 10, 32)
	if given && err != nil {
		s.fail()
	}
	return n
}

func (s *scanner) text() string {
	s.expect('"')
	text := s.rest[:0]
	for len(s.rest) > 0 {
		plain := 0
		for plain < len(s.rest) && s.rest[plain] != '"' && s.rest[plain] != '\\' {
			plain++
		}
		if len(text) == 0 {
			text = s.rest[:plain]
		} else {
			text = append(text, s.rest[:plain]...)
		}
		if s.rest = s.rest[plain:]; s.accept('"') {
			return view(text)
		}
		text = utf8.AppendRune(text, s.escape()) // No escape is shorter than what it stands for.
	}
	s.fail()
	return ""
}

func (s *scanner) escape() rune {
	if first, ok := hexEscape(s.rest); ok {
		s.rest = s.rest[6:]
		second, _ := hexEscape(s.rest)
		if pair := utf16.DecodeRune(first, second); pair != utf8.RuneError {
			s.rest = s.rest[6:]
			return pair
		}
		return first
	}
	if len(s.rest) >= 2 {
		if i := bytes.IndexByte([]byte(`"\/bfnrt`), s.rest[1]); i >= 0 {
			s.rest = s.rest[2:]
			return rune("\"\\/\b\f\n\r\t"[i])
		}
	}
	s.fail()
	return 0
}

func hexEscape(text []byte) (rune, bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	n, err := strconv.ParseUint(view(text[2:6]), 16, 16)
	return rune(n), err == nil
}

const hexDigits = "0123456789ABCDEF"

func appendJSON(buf []byte, text string) []byte {
	buf = append(buf, '"')
	for i := range len(text) {
		switch b := text[i]; {
		case b == '"' || b == '\\':
			buf = append(buf, '\\', b)
		case b < ' ':
			buf = append(buf, '\\', 'u', '0', '0', hexDigits[b>>4], hexDigits[b&15])
		default:
			buf = append(buf, b)
		}
	}
	return append(buf, '"')
}
