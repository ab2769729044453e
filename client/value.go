package client

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/internal/lists"
)

// A Value is a header's typed value. The zero Value is null. Each accessor also reports whether the value has that type.
type Value struct {
	_    [0]func() // Forbids ==, which would compare pointers. Use Equal.
	wire *api.Value
}

// A Table holds values by name.
type Table map[string]Value

// Text makes a value of a UTF-8 string.
func Text(s string) Value { return Value{wire: &api.Value{Kind: &api.Value_Text{Text: s}}} }

// Int makes a value of an integer.
func Int(n int64) Value { return Value{wire: &api.Value{Kind: &api.Value_Int{Int: n}}} }

// Float makes a value of a floating-point number.
func Float(f float64) Value { return Value{wire: &api.Value{Kind: &api.Value_Float{Float: f}}} }

// Bool makes a value of a boolean.
func Bool(b bool) Value { return Value{wire: &api.Value{Kind: &api.Value_Bool{Bool: b}}} }

// Bytes makes a value of a copy of b.
func Bytes(b []byte) Value {
	return Value{wire: &api.Value{Kind: &api.Value_Bytes{Bytes: bytes.Clone(b)}}}
}

// Time makes a value of a time, kept to the millisecond.
func Time(t time.Time) Value {
	return Value{wire: &api.Value{Kind: &api.Value_Time{Time: timestamppb.New(t.Truncate(time.Millisecond))}}}
}

// List makes a value of values in order.
func List(values ...Value) Value {
	return Value{wire: &api.Value{Kind: &api.Value_List{List: &api.List{Values: lists.Map(values, Value.toAPI)}}}}
}

// Nested makes a value of a copy of a table.
func Nested(t Table) Value {
	return Value{wire: &api.Value{Kind: &api.Value_Table{Table: &api.Table{Fields: t.toAPI()}}}}
}

// IsNull reports whether the value is null, as that of a missing header is.
func (v Value) IsNull() bool { return v.wire.GetKind() == nil }

// Text returns what [Text] was given.
func (v Value) Text() (string, bool) { return v.wire.GetText(), is[*api.Value_Text](v) }

// Int returns what [Int] was given.
func (v Value) Int() (int64, bool) { return v.wire.GetInt(), is[*api.Value_Int](v) }

// Float returns what [Float] was given.
func (v Value) Float() (float64, bool) { return v.wire.GetFloat(), is[*api.Value_Float](v) }

// Bool returns what [Bool] was given.
func (v Value) Bool() (value, ok bool) { return v.wire.GetBool(), is[*api.Value_Bool](v) }

// Bytes returns what [Bytes] was given.
func (v Value) Bytes() ([]byte, bool) { return bytes.Clone(v.wire.GetBytes()), is[*api.Value_Bytes](v) }

// Time returns what [Time] was given, in UTC.
func (v Value) Time() (time.Time, bool) {
	if !is[*api.Value_Time](v) {
		return time.Time{}, false
	}
	return v.wire.GetTime().AsTime(), true
}

// List returns what [List] was given.
func (v Value) List() ([]Value, bool) {
	return lists.Map(v.wire.GetList().GetValues(), valueFromAPI), is[*api.Value_List](v)
}

// Table returns what [Nested] was given.
func (v Value) Table() (Table, bool) {
	return tableFromAPI(v.wire.GetTable().GetFields()), is[*api.Value_Table](v)
}

func is[Kind any](v Value) bool {
	_, ok := v.wire.GetKind().(Kind)
	return ok
}

// Equal reports whether two values have the same type and content.
func (v Value) Equal(other Value) bool { return proto.Equal(v.toAPI(), other.toAPI()) }

// String gives text as it is, bytes in base64, a time in RFC 3339, and the rest as in JSON.
func (v Value) String() string {
	switch kind := v.wire.GetKind().(type) {
	case *api.Value_Text:
		return kind.Text
	case *api.Value_Int:
		return strconv.FormatInt(kind.Int, 10)
	case *api.Value_Float:
		return strconv.FormatFloat(kind.Float, 'g', -1, 64)
	case *api.Value_Bool:
		return strconv.FormatBool(kind.Bool)
	case *api.Value_Bytes:
		return base64.StdEncoding.EncodeToString(kind.Bytes)
	case *api.Value_Time:
		return kind.Time.AsTime().Format(time.RFC3339Nano)
	case *api.Value_List, *api.Value_Table:
		encoded, _ := v.MarshalJSON() // Every value has a JSON form.
		return string(encoded)
	default:
		return "null"
	}
}

// MarshalJSON gives the nearest JSON type. Bytes, times and floats that are not finite become strings, as in String.
func (v Value) MarshalJSON() ([]byte, error) {
	switch kind := v.wire.GetKind().(type) {
	case *api.Value_List:
		list, _ := v.List()
		return json.Marshal(list)
	case *api.Value_Table:
		if table, _ := v.Table(); table != nil {
			return json.Marshal(table)
		}
		return []byte("{}"), nil
	case *api.Value_Text, *api.Value_Bytes, *api.Value_Time:
		return json.Marshal(v.String())
	case *api.Value_Float:
		if math.IsNaN(kind.Float) || math.IsInf(kind.Float, 0) {
			return json.Marshal(v.String())
		}
	}
	return []byte(v.String()), nil
}

func (v Value) toAPI() *api.Value {
	if v.wire == nil {
		return &api.Value{}
	}
	return v.wire
}

func valueFromAPI(v *api.Value) Value { return Value{wire: v} }

func (t Table) toAPI() map[string]*api.Value {
	fields := make(map[string]*api.Value, len(t))
	for name, value := range t {
		fields[name] = value.toAPI()
	}
	return fields
}

func tableFromAPI(fields map[string]*api.Value) Table {
	if len(fields) == 0 {
		return nil
	}
	table := make(Table, len(fields))
	for name, value := range fields {
		table[name] = valueFromAPI(value)
	}
	return table
}
