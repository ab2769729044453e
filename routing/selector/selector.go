// Package selector is the language of tag lists and SQL92 conditions, which docs/selectors.md describes.
//
// The verdict on a message decides replicated state, so a change of meaning is a change of the cluster's version.
package selector

import (
	"fmt"
	"slices"
	"strings"
)

const (
	// MaxBytes bounds a tag list, and a condition. It leaves room for an IN list of 6,000 UUIDs.
	MaxBytes = 256 << 10
	// MaxDepth bounds recursion. A run of ANDs, or of ORs, is one level however long it is.
	MaxDepth = 1000
	// MaxOperators bounds the time to compile. A run of ANDs, or of ORs, is one operator.
	MaxOperators = 25_000
	// MaxScans bounds the tests whose cost grows with a header's size: CONTAINS, and = or <> between two names.
	// All the others together take time in proportion to the selector plus the message.
	MaxScans = 256
)

// TagHeader is the header that a tag list looks at.
const TagHeader = "TAGS"

// An Expression is a compiled selector, or a part of one. It never changes, so goroutines can share it.
type Expression struct {
	op       operator
	negated  bool // The NOT form of <>, IS NULL, BETWEEN, IN or a text operator.
	height   uint16
	name     name
	literal  value
	operands []*Expression
	set      []string // Sorted rather than hashed, so that a look-up reads no more of a long header than a member is long.
}

type operator uint8

const (
	opLiteral operator = iota
	opName
	opMinus
	opNot
	opAnd
	opOr
	opEqual
	opIsNull
	opLess
	opLessOrEqual
	opGreater
	opGreaterOrEqual
	opBetween
	opIn
	opContains
	opStartsWith
	opEndsWith
)

// Compile returns the expression that both the tag list and the condition hold, or nil if neither asks anything.
func Compile(tags, sql string) (*Expression, error) {
	if size := max(len(tags), len(sql)); size > MaxBytes {
		return nil, fmt.Errorf("the selector has %d bytes and the limit is %d (256 KiB); shorten it, or divide it among several bindings",
			size, MaxBytes)
	}
	tagged, err := parseTags(tags)
	if err != nil || trim(sql) == "" {
		return tagged, err
	}
	condition, err := parseSQL(sql)
	if err != nil || tagged == nil {
		return condition, err
	}
	return &Expression{op: opAnd, operands: []*Expression{tagged, condition}}, nil
}

// parseTags turns a || b into TAGS IN ('a', 'b').
func parseTags(list string) (*Expression, error) {
	if whole := trim(list); whole == "" || whole == "*" {
		return nil, nil
	}
	tags := make([]string, 0, strings.Count(list, "||")+1)
	offset := 0
	for part := range strings.SplitSeq(list, "||") {
		if bar := strings.IndexByte(part, '|'); bar >= 0 {
			return nil, syntaxError("tag list", list, offset+bar,
				`expected "||", found a lone "|"; write a || b for either tag, or the condition TAGS = 'a|b' for a tag with a bar in it`)
		}
		if tag := trim(part); tag != "" {
			tags = append(tags, tag)
		}
		offset += len(part) + len("||")
	}
	if len(tags) == 0 {
		return nil, syntaxError("tag list", list, strings.IndexByte(list, '|'), `expected a tag, found only "||"; write * for every message`)
	}
	return &Expression{op: opIn, operands: []*Expression{{op: opName, name: name{header: TagHeader}}}, set: setOf(tags)}, nil
}

func trim(text string) string { return strings.TrimFunc(text, isSpace) }

func setOf[T ~string](members []T) []T {
	slices.Sort(members)
	return slices.Compact(members)
}
