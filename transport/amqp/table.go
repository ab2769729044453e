package amqp

import (
	"math"

	"github.com/ferrymq/ferry/message"
)

// Field tables use RabbitMQ's type letters, which are not the specification's.
// A value's message.Form is its letter where that is not the usual one for its kind, and above that a decimal's scale.

// hugeTime is the form of a timestamp too large for milliseconds, which is kept as an integer.
const hugeTime = 'T'

func (d *decoder) table() message.Table { return d.fields(d.bytes(d.long()), true, 1) }

// fields reads the inside of a table or an array.
func (d *decoder) fields(data []byte, named bool, depth int) (table message.Table) {
	inner := decoder{rest: data, borrow: d.borrow}
	for len(inner.rest) > 0 {
		if depth > message.MaxHeaderDepth {
			inner.fail(fault(preconditionFailed, "a table nests more than %d deep; flatten it", message.MaxHeaderDepth))
			break
		}
		var field message.Field
		if named {
			field.Name = inner.shortString()
		}
		field.Value = inner.value(depth)
		table = append(table, field)
	}
	if inner.err != nil {
		d.fail(inner.err)
	}
	return table
}

func (d *decoder) value(depth int) message.Value {
	letter := d.octet()
	inForm := func(v message.Value) message.Value {
		v.Form = message.Form(letter)
		return v
	}
	switch letter {
	case 'S':
		return message.Text(d.longString())
	case 'x':
		return message.Value{Kind: message.KindBytes, Text: d.longString()}
	case 't':
		return message.Value{Kind: message.KindBool, Number: int64(min(d.octet(), 1))}
	case 'l', 'L':
		return message.Int(int64(d.longLong()))
	case 'I':
		return inForm(message.Int(int64(int32(d.long()))))
	case 'i':
		return inForm(message.Int(int64(d.long())))
	case 's':
		return inForm(message.Int(int64(int16(d.short()))))
	case 'u':
		return inForm(message.Int(int64(d.short())))
	case 'b':
		return inForm(message.Int(int64(int8(d.octet()))))
	case 'B':
		return inForm(message.Int(int64(d.octet())))
	case 'd':
		return message.Value{Kind: message.KindFloat, Number: int64(d.longLong())}
	case 'f':
		return inForm(message.Float(float64(math.Float32frombits(d.long()))))
	case 'D':
		scale := d.octet()
		v := inForm(message.Float(float64(int32(d.long())) / math.Pow10(int(scale))))
		v.Form |= message.Form(scale) << 8
		return v
	case 'T':
		seconds := int64(d.longLong())
		if seconds*1000/1000 != seconds {
			return inForm(message.Int(seconds))
		}
		return message.Value{Kind: message.KindTime, Number: seconds * 1000}
	case 'A':
		return message.Value{Kind: message.KindList, Fields: d.fields(d.bytes(d.long()), false, depth+1)}
	case 'F':
		return message.Value{Kind: message.KindTable, Fields: d.fields(d.bytes(d.long()), true, depth+1)}
	case 'V':
	default:
		d.fail(fault(internalError, "a table has a field of the unknown type %q; use RabbitMQ's type letters", letter))
	}
	return message.Value{}
}

func (e *encoder) table(table message.Table) { e.fields(table, true) }

func (e *encoder) fields(table message.Table, named bool) {
	mark := e.beginSized()
	for i := range table {
		if named {
			e.shortString(table[i].Name)
		}
		e.value(&table[i].Value)
	}
	e.endSized(mark)
}

var usualLetters = [...]byte{
	message.KindNull: 'V', message.KindBool: 't', message.KindInt: 'l', message.KindFloat: 'd', message.KindTime: 'T',
	message.KindText: 'S', message.KindBytes: 'x', message.KindList: 'A', message.KindTable: 'F',
}

func (e *encoder) value(v *message.Value) {
	letter := byte(v.Form)
	if letter == 0 {
		letter = usualLetters[v.Kind]
	}
	switch e.octet(letter); letter {
	case 'S', 'x':
		e.longString(v.Text)
	case 't', 'b', 'B':
		e.octet(byte(v.Number))
	case 's', 'u':
		e.short(uint16(v.Number))
	case 'I', 'i':
		e.long(uint32(v.Number))
	case 'l', 'd':
		e.longLong(uint64(v.Number))
	case 'f':
		e.long(math.Float32bits(float32(v.Float())))
	case 'D':
		scale := byte(v.Form >> 8)
		e.octet(scale)
		e.long(uint32(int32(math.Round(v.Float() * math.Pow10(int(scale))))))
	case 'T':
		if v.Form == hugeTime {
			e.longLong(uint64(v.Number))
		} else {
			e.longLong(uint64(v.Number / 1000))
		}
	case 'A', 'F':
		e.fields(v.Fields, letter == 'F')
	}
}
