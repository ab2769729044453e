package rabbitmq

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
)

// A Table is a JSON object of arguments or headers, in its own order. A whole number is an integer, however it is written.
type Table message.Table

// MarshalJSON gives a timestamp in seconds, and text that is not UTF-8 in base64.
func (t Table) MarshalJSON() ([]byte, error) {
	return appendValue(nil, message.Value{Kind: message.KindTable, Fields: message.Table(t)}), nil
}

func appendValue(buf []byte, v message.Value) []byte {
	switch v.Kind {
	case message.KindBool:
		return strconv.AppendBool(buf, v.Number != 0)
	case message.KindInt:
		return strconv.AppendInt(buf, v.Number, 10)
	case message.KindTime:
		return strconv.AppendInt(buf, v.Number/1000, 10)
	case message.KindFloat:
		if number, err := json.Marshal(v.Float()); err == nil {
			return append(buf, number...)
		}
	case message.KindText, message.KindBytes:
		if !utf8.ValidString(v.Text) {
			v.Text = base64.StdEncoding.EncodeToString([]byte(v.Text))
		}
		text, _ := json.Marshal(v.Text) // Every string has a JSON form.
		return append(buf, text...)
	case message.KindList:
		return append(appendFields(append(buf, '['), v.Fields, false), ']')
	case message.KindTable:
		return append(appendFields(append(buf, '{'), v.Fields, true), '}')
	}
	return append(buf, "null"...)
}

func appendFields(buf []byte, fields message.Table, named bool) []byte {
	for i, field := range fields {
		if i > 0 {
			buf = append(buf, ',')
		}
		if named {
			buf = append(appendValue(buf, message.Text(field.Name)), ':')
		}
		buf = appendValue(buf, field.Value)
	}
	return buf
}

// maxTableBytes lets the largest headers be indented and escaped, and bounds what a table takes once it is decoded.
const maxTableBytes = 8 * message.MaxHeaderBytes

// UnmarshalJSON also takes null and [], which is how RabbitMQ writes some empty tables.
func (t *Table) UnmarshalJSON(data []byte) error {
	if len(data) > maxTableBytes {
		return fsm.Refuse(fsm.TooLarge, "a table of arguments or headers has %d bytes and the limit is %d; shorten it", len(data), maxTableBytes)
	}
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	v, err := readValue(decoder, 0)
	if err != nil {
		return err
	}
	if empty := v.Kind == message.KindNull || v.Kind == message.KindList && len(v.Fields) == 0; !empty && v.Kind != message.KindTable {
		return fsm.Refuse(fsm.Invalid, "%.64q is not a table of arguments or headers; give a JSON object", data)
	}
	if err := v.Fields.CheckLimits(); err != nil {
		return fsm.Refuse(fsm.TooLarge, "%v", err)
	}
	*t = Table(v.Fields)
	return nil
}

func readValue(decoder *json.Decoder, depth int) (message.Value, error) {
	if depth > message.MaxHeaderDepth {
		return message.Value{}, fsm.Refuse(fsm.TooLarge, "a table nests more than %d deep; flatten it", message.MaxHeaderDepth)
	}
	token, err := decoder.Token()
	switch token := token.(type) {
	case string:
		return message.Text(token), nil
	case json.Number:
		return readNumber(token)
	case bool:
		if token {
			return message.Value{Kind: message.KindBool, Number: 1}, nil
		}
		return message.Value{Kind: message.KindBool}, nil
	case json.Delim:
		return readFields(decoder, token == '{', depth+1)
	}
	return message.Value{}, err
}

func readNumber(number json.Number) (message.Value, error) {
	if n, err := number.Int64(); err == nil {
		return message.Int(n), nil
	}
	f, err := number.Float64()
	if err != nil {
		return message.Value{}, fsm.Refuse(fsm.Invalid, "the number %.64s is too large; give it as text", number)
	}
	if f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 {
		return message.Int(int64(f)), nil
	}
	return message.Float(f), nil
}

func readFields(decoder *json.Decoder, named bool, depth int) (v message.Value, err error) {
	if v.Kind = message.KindList; named {
		v.Kind = message.KindTable
	}
	for seen := map[string]bool{}; decoder.More(); {
		var field message.Field
		if named {
			token, err := decoder.Token()
			if err != nil {
				return v, err
			}
			if field.Name, _ = token.(string); seen[field.Name] {
				return v, fsm.Refuse(fsm.Invalid, "the key %.64q is given twice; give it once", field.Name)
			}
			seen[field.Name] = true
		}
		if field.Value, err = readValue(decoder, depth); err != nil {
			return v, err
		}
		v.Fields = append(v.Fields, field)
	}
	_, err = decoder.Token()
	return v, err
}
