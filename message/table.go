package message

import (
	"iter"
	"math"
	"slices"
	"unsafe"

	"github.com/ferrymq/ferry/wire"
)

// A Table is a list of named values, such as a message's headers.
type Table []Field

// A Field is one entry of a Table. The items of a list are fields without names.
type Field struct {
	Name  string
	Value Value
}

// Kind says which of a Value's fields holds it. The numbers are stored.
type Kind uint8

// The kinds of value.
const (
	KindNull  Kind = iota
	KindBool       // Number is 0 or 1.
	KindInt        // Number.
	KindFloat      // Number holds the IEEE 754 bits.
	KindTime       // Number is milliseconds since 1970.
	KindText       // Text.
	KindBytes      // Text holds the bytes.
	KindList       // Fields, without names.
	KindTable      // Fields.
)

// A Value is a header's value.
type Value struct {
	Kind   Kind
	Form   Form
	Number int64
	Text   string
	Fields Table
}

// Get returns the first value with a name.
func (t Table) Get(name string) (Value, bool) {
	for i := range t {
		if t[i].Name == name {
			return t[i].Value, true
		}
	}
	return Value{}, false
}

// Without removes every field with a name, in place.
func (t Table) Without(name string) Table {
	return slices.DeleteFunc(t, func(f Field) bool { return f.Name == name })
}

// Int returns an integer value.
func Int(n int64) Value { return Value{Kind: KindInt, Number: n} }

// Text returns a text value.
func Text(text string) Value { return Value{Kind: KindText, Text: text} }

// Float returns a floating-point value.
func Float(f float64) Value { return Value{Kind: KindFloat, Number: int64(math.Float64bits(f))} }

// Float returns the number that a KindFloat value holds.
func (v Value) Float() float64 { return math.Float64frombits(uint64(v.Number)) }

// Equal reports whether two values have the same kind and content.
func (v Value) Equal(other Value) bool {
	return v.Kind == other.Kind && v.Number == other.Number && v.Text == other.Text &&
		slices.EqualFunc(v.Fields, other.Fields, func(a, b Field) bool {
			return a.Name == b.Name && a.Value.Equal(b.Value)
		})
}

// EncodedTable is a Table's stored form. An empty table takes no bytes.
type EncodedTable []byte

// Encode returns t's stored form.
func (t Table) Encode() EncodedTable {
	c := wire.Writer(nil)
	t.code(&c, 1)
	return c.Written()
}

// Decode returns the table, which shares memory with e. Bytes that Encode did not write give an empty one.
func (e EncodedTable) Decode() Table {
	var t Table
	c := wire.Reader(e)
	if t.code(&c, 1); c.Err() != nil {
		return nil
	}
	return t
}

// An EncodedField is one field of an EncodedTable, with which it shares memory.
type EncodedField struct {
	Name   string
	Kind   Kind
	Number int64
	Text   string // For a list or table, its fields, still encoded.
	Stored string // The whole field. Two fields are stored alike exactly when their names and values are equal.
}

// Fields yields the outermost fields in order, and allocates nothing. It stops at bytes that Encode did not write.
func (e EncodedTable) Fields() iter.Seq[EncodedField] {
	return func(yield func(EncodedField) bool) {
		for c := wire.Reader(e); c.More(); {
			var f EncodedField
			start := c.Offset()
			f.read(&c)
			f.Stored = unsafe.String(&e[start], c.Offset()-start)
			if c.Err() != nil || !yield(f) {
				return
			}
		}
	}
}

// read follows Field.code.
func (f *EncodedField) read(c *wire.Coder) {
	wire.View(c, &f.Name)
	wire.Uint(c, &f.Kind)
	switch f.Kind {
	case KindNull:
	case KindBool, KindInt, KindFloat, KindTime:
		wire.Int(c, &f.Number)
	case KindText, KindBytes, KindList, KindTable:
		wire.View(c, &f.Text)
	default:
		c.Fail()
	}
}

// code runs to the end of the current record.
func (t *Table) code(c *wire.Coder, depth int) {
	if !c.Reading() {
		for i := range *t {
			(*t)[i].code(c, depth)
		}
		return
	}
	for c.More() {
		if depth > MaxHeaderDepth {
			c.Fail()
			return
		}
		*t = append(*t, Field{})
		(*t)[len(*t)-1].code(c, depth)
	}
}

func (f *Field) code(c *wire.Coder, depth int) {
	wire.View(c, &f.Name)
	wire.Uint(c, &f.Value.Kind)
	switch f.Value.Kind {
	case KindNull:
	case KindBool, KindInt, KindFloat, KindTime:
		wire.Int(c, &f.Value.Number)
	case KindText, KindBytes:
		wire.View(c, &f.Value.Text)
	case KindList, KindTable:
		nested := c.Begin()
		f.Value.Fields.code(c, depth+1)
		c.End(nested)
	default:
		c.Fail()
	}
}
