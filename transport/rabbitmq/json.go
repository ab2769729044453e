package rabbitmq

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strings"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm"
)

// Decode is json.Unmarshal with refusals that say where the fault is. They never quote the text, which may have a password.
func Decode(data []byte, into any) error {
	if !utf8.Valid(data) { // It would be changed without a word.
		return fsm.Refuse(fsm.Invalid, "the JSON is not UTF-8; convert it, and give a binary payload in base64")
	}
	err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), into)
	if syntax, is := errors.AsType[*json.SyntaxError](err); is {
		return fsm.Refuse(fsm.Invalid, "this is not JSON: it goes wrong at byte %d; check its quotes and commas", syntax.Offset)
	}
	if wrong, is := errors.AsType[*json.UnmarshalTypeError](err); is {
		field := wrong.Field[strings.LastIndex(wrong.Field, ".")+1:]
		return fsm.Refuse(fsm.Invalid, "%s has the wrong type or size; give %s", cmp.Or(field, "the JSON"), describeType(wrong.Type))
	}
	if err != nil && fsm.CodeOf(err) == 0 {
		return fsm.Refuse(fsm.Invalid, "the JSON has a wrong value: %.200v", err)
	}
	return err
}

func describeType(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case zero.CanInt():
		return fmt.Sprintf("a whole number of %d bits", t.Bits())
	case zero.CanUint():
		return fmt.Sprintf("a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-t.Bits()))
	case t.Kind() == reflect.String:
		return "a string"
	case t.Kind() == reflect.Bool:
		return "true or false"
	case t.Kind() == reflect.Slice:
		return "an array"
	}
	return "an object"
}

// A Flag is a boolean, which scripts also write as text.
type Flag bool

// UnmarshalJSON implements json.Unmarshaler.
func (f *Flag) UnmarshalJSON(data []byte) error {
	switch text := strings.Trim(string(data), `"`); text {
	case "true", "false", "null":
		*f = text == "true"
		return nil
	}
	return fsm.Refuse(fsm.Invalid, "%.64q is not a boolean; give true or false", data)
}
