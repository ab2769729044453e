package selector

import (
	"encoding/binary"
	"iter"
	"math"
	"math/bits"

	"github.com/ferrymq/ferry/message"
)

// A Fact is something that is true of a message or not, such as "the header region reads eu", in a form to index by.
//
// It is a length and a name, a tag, and a value. That is also how a header is stored, with its kind as the tag,
// so the fields of a headers binding are facts as they stand, and take no memory of their own.
type Fact string

// A form is a way of reading a property.
type form uint8

const (
	formPresent form = iota // The header is there, if only as null.
	formStored              // The header has this kind and this value.
	formText
	formInteger
	formFloat
	formBool
	formRange // It is a number within a Range.

	ofBuiltIn form = 8 // Added to the form of a fact about a built-in.
	formCount      = 2 * ofBuiltIn

	formTags = 0x40 // A tag is a header's kind, or this plus a form.
)

// Forms is a set of the ways in which facts read a message.
type Forms uint16

func (set Forms) all() iter.Seq[form] {
	return func(yield func(form) bool) {
		for set != 0 && yield(form(bits.TrailingZeros16(uint16(set)))) {
			set &= set - 1
		}
	}
}

// HeaderFact returns the fact that a message has this very header or, if it is null, any header of its name.
func HeaderFact(field message.EncodedField) Fact { return Fact(field.Stored) }

// Form returns the set of just f's form.
func (f Fact) Form() Forms {
	_, form, _ := f.split()
	return 1 << form
}

func (f Fact) split() (subject string, _ form, content string) {
	size, start := binary.Uvarint([]byte(f[:min(len(f), binary.MaxVarintLen64)]))
	end := start + int(size)
	subject, content = string(f[start:end]), string(f[end+1:])
	switch tag := f[end]; {
	case tag >= formTags:
		return subject, form(tag - formTags), content
	case message.Kind(tag) == message.KindNull:
		return subject, formPresent, content
	default:
		return subject, formStored, content
	}
}

func appendFact(buf []byte, n name, f form, content string) []byte {
	subject, tag := n.header, byte(formTags+f)
	switch {
	case n.builtIn != notBuiltIn:
		subject, tag = builtInNames[n.builtIn], tag+byte(ofBuiltIn)
	case f == formPresent:
		tag = byte(message.KindNull)
	}
	buf = append(binary.AppendUvarint(buf, uint64(len(subject))), subject...)
	return append(append(buf, tag), content...)
}

// content returns what a fact of that form says of v, if there is such a fact. The result lasts until the next call.
// Whenever v equals a literal, it has the literal's content in the literal's form.
func (s *Subject) content(v value, f form) (content string, ok bool) {
	switch {
	case f == formText:
		return s.asText(v)
	case f == formBool && (v.kind == kindBool || v.kind == kindText):
		return s.asText(boolValue(v.readsTrue()))
	case f == formInteger && v.kind == kindText:
		v = s.asNumber(v.text, kindInteger)
	case (f == formFloat || f == formRange) && v.kind == kindText:
		v = s.asNumber(v.text, kindFloat)
	}
	switch {
	case f == formBool || !v.isNumber() || math.IsNaN(v.float()):
		return "", false
	case f == formRange:
		s.digits = appendRanks(s.digits[:0], rank(v), rank(v))
		return view(s.digits), true
	case f == formFloat && v.float() == 0:
		v = floatValue(0) // Of either sign.
	case f == formFloat:
		v = floatValue(v.float())
	case v.kind == kindFloat:
		whole := integerValue(int64(v.float()))
		if compareNumbers(whole, v) != same {
			return "", false
		}
		v = whole
	}
	s.digits = binary.LittleEndian.AppendUint64(s.digits[:0], uint64(v.number))
	return view(s.digits), true
}

// Has reports whether the fact is true of the message.
func (s *Subject) Has(fact Fact) bool {
	subject, f, wanted := fact.split()
	n := name{header: subject}
	switch {
	case f <= formStored:
		header := s.header(subject)
		return header != nil && (f == formPresent || header.Stored == string(fact))
	case f >= ofBuiltIn:
		n, f = nameOf(subject), f-ofBuiltIn
	}
	content, ok := s.content(s.lookUp(n), f)
	return ok && (content == wanted || f == formRange && inRange(content, wanted))
}

// Headers returns how many headers the message has.
func (s *Subject) Headers() int {
	s.decode()
	return len(s.headers)
}

// Facts yields, once each, all facts of those forms that are true of the message.
// Of the ranges that hold a number, it yields only the narrowest.
func (s *Subject) Facts(forms Forms) iter.Seq[Fact] {
	return func(yield func(Fact) bool) {
		for f := range forms.all() {
			for _, fact := range s.factsOf(f) {
				if !yield(fact) {
					return
				}
			}
		}
	}
}

func (s *Subject) factsOf(f form) []Fact {
	if s.listed&(1<<f) != 0 {
		return s.facts[f]
	}
	s.listed |= 1 << f
	if f >= ofBuiltIn {
		for b := builtInID; int(b) < len(builtInNames); b++ {
			s.listValue(name{builtIn: b}, f, s.lookUp(name{builtIn: b}))
		}
		return s.facts[f]
	}
	s.decode()
	for i := range s.headers {
		switch header := &s.headers[i]; {
		case s.header(header.Name) != header: // Only the first of a name counts.
		case f == formPresent:
			s.list(name{header: header.Name}, f, "")
		case f != formStored:
			s.listValue(name{header: header.Name}, f, headerValue(header))
		case header.Kind != message.KindNull:
			s.facts[f] = append(s.facts[f], HeaderFact(*header))
		}
	}
	return s.facts[f]
}

func (s *Subject) listValue(n name, f form, v value) {
	if content, ok := s.content(v, f&^ofBuiltIn); ok {
		s.list(n, f, content)
	}
}

func (s *Subject) list(n name, f form, content string) {
	start := len(s.scratch)
	s.scratch = appendFact(s.scratch, n, f&^ofBuiltIn, content)
	s.facts[f] = append(s.facts[f], Fact(view(s.scratch[start:])))
}
