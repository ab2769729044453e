package selector

import (
	"cmp"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"unsafe"

	"github.com/ferrymq/ferry/message"
)

// A builtIn is a name for a part of the envelope.
type builtIn uint8

const (
	notBuiltIn builtIn = iota
	builtInID
	builtInKey
	builtInExchange
	builtInOrderKey
	builtInPriority
	builtInDeathQueue
	builtInDeathReason
	builtInDeathCount
)

var builtInNames = [...]string{
	builtInID: "$id", builtInKey: "$key", builtInExchange: "$exchange", builtInOrderKey: "$order_key", builtInPriority: "$priority",
	builtInDeathQueue: "$death_queue", builtInDeathReason: "$death_reason", builtInDeathCount: "$death_count",
}

// A name is a built-in, or else a header's.
type name struct {
	header  string
	builtIn builtIn
}

func nameOf(identifier string) name {
	if strings.HasPrefix(identifier, "$") {
		if i := slices.Index(builtInNames[:], identifier); i > 0 {
			return name{builtIn: builtIn(i)}
		}
	}
	return name{header: identifier}
}

// A Subject is a message under test. However many expressions look at it, it reads the headers at most once,
// and parses each long one at most once. It belongs to one goroutine.
type Subject struct {
	envelope message.Envelope

	decoded bool
	headers []message.EncodedField
	byName  []int32 // Places in headers, sorted. Empty if there are few.

	parsed  map[parsing]value
	facts   [formCount][]Fact
	listed  Forms  // Which of facts are filled in.
	scratch []byte // Holds their bytes.
	digits  []byte // Holds the last number that was written as text.
}

// A parsing identifies the reading of one text as one kind of number.
type parsing struct {
	start *byte
	size  int
	as    kind
}

const (
	fewHeaders = 12 // Searching this many one by one beats sorting them.
	shortText  = 32 // Parsing this many bytes again beats remembering the result.
)

var subjects = sync.Pool{New: func() any { return &Subject{parsed: map[parsing]value{}} }}

// Open returns a message's subject, which the caller must close.
func Open(envelope *message.Envelope) *Subject {
	s := subjects.Get().(*Subject)
	s.envelope = *envelope
	return s
}

// Close lets go of the message, and ends the use of s and of the facts that it listed.
func (s *Subject) Close() {
	s.reset()
	subjects.Put(s)
}

func (s *Subject) reset() {
	for f := range s.listed.all() {
		clear(s.facts[f])
		s.facts[f] = s.facts[f][:0]
	}
	clear(s.headers)
	clear(s.parsed)
	s.envelope, s.decoded, s.listed = message.Envelope{}, false, 0
	s.headers, s.byName, s.scratch = s.headers[:0], s.byName[:0], s.scratch[:0]
}

func (s *Subject) decode() {
	if s.decoded {
		return
	}
	s.decoded = true
	for field := range s.envelope.Headers.Fields() {
		s.headers = append(s.headers, field)
	}
	if len(s.headers) > fewHeaders {
		for i := range s.headers {
			s.byName = append(s.byName, int32(i))
		}
		slices.SortFunc(s.byName, func(a, b int32) int {
			return cmp.Or(strings.Compare(s.headers[a].Name, s.headers[b].Name), cmp.Compare(a, b))
		})
	}
}

// header returns the first header of that name, or nil.
func (s *Subject) header(name string) *message.EncodedField {
	if s.decode(); len(s.byName) > 0 {
		i, found := slices.BinarySearchFunc(s.byName, name, func(place int32, name string) int {
			return strings.Compare(s.headers[place].Name, name)
		})
		if !found {
			return nil
		}
		return &s.headers[s.byName[i]]
	}
	for i := range s.headers {
		if s.headers[i].Name == name {
			return &s.headers[i]
		}
	}
	return nil
}

func (s *Subject) lookUp(n name) value {
	switch n.builtIn {
	case notBuiltIn:
		return headerValue(s.header(n.header))
	case builtInID:
		return optionalText(s.envelope.ID)
	case builtInKey:
		return textValue(s.envelope.Key)
	case builtInExchange:
		return textValue(s.envelope.Exchange)
	case builtInOrderKey:
		return optionalText(s.envelope.OrderKey)
	case builtInPriority:
		return integerValue(int64(s.envelope.Priority))
	}
	switch death := s.envelope.Deaths.Latest(); {
	case n.builtIn == builtInDeathCount:
		return integerValue(int64(min(death.Count, math.MaxInt64)))
	case len(s.envelope.Deaths) == 0:
		return value{}
	case n.builtIn == builtInDeathQueue:
		return textValue(death.Queue)
	default:
		return textValue(death.Cause.String())
	}
}

func optionalText(text string) value {
	if text == "" {
		return value{}
	}
	return textValue(text)
}

func headerValue(field *message.EncodedField) value {
	if field == nil {
		return value{}
	}
	switch field.Kind {
	case message.KindNull:
		return value{}
	case message.KindBool:
		return boolValue(field.Number != 0)
	case message.KindInt, message.KindTime:
		return integerValue(field.Number)
	case message.KindFloat:
		return value{kind: kindFloat, number: field.Number}
	case message.KindText, message.KindBytes:
		return textValue(field.Text)
	default:
		return value{kind: kindOpaque}
	}
}

// asNumber reads text as an integer or a float, or fails.
func (s *Subject) asNumber(text string, as kind) value {
	if len(text) <= shortText {
		return parseNumber(text, as)
	}
	key := parsing{unsafe.StringData(text), len(text), as}
	number, known := s.parsed[key]
	if !known {
		number = parseNumber(text, as)
		s.parsed[key] = number
	}
	return number
}

func parseNumber(text string, as kind) value {
	if as == kindInteger {
		if n, ok := parseInteger(text); ok {
			return integerValue(n)
		}
	} else if f, ok := parseFloat(text); ok {
		return floatValue(f)
	}
	return value{kind: kindFailed}
}

// asText writes a number or a boolean as a publisher of text would. The result lasts until the next call.
func (s *Subject) asText(v value) (text string, ok bool) {
	switch v.kind {
	case kindText:
		return v.text, true
	case kindBool:
		return strconv.FormatBool(v.number != 0), true
	case kindInteger:
		s.digits = strconv.AppendInt(s.digits[:0], v.number, 10)
	case kindFloat:
		s.digits = strconv.AppendFloat(s.digits[:0], v.float(), 'f', -1, 64)
	default:
		return "", false
	}
	return view(s.digits), true
}

func view(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }
