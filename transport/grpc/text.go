package grpc

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/message"
)

// Other protocols allow any bytes where protobuf demands UTF-8. Encoding checks that anyway,
// so a response is repaired only once it has failed, and sound ones pay nothing.

// asText spells out as \xNN each byte that is not UTF-8, so that different ids and keys stay different.
// What was within the limit on names stays within it, so that it can be published again.
func asText(s string) string {
	if utf8.ValidString(s) {
		return s
	}
	var text []byte
	for rest := s; rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		before := len(text)
		if r == utf8.RuneError && size == 1 {
			text = fmt.Appendf(text, `\x%02x`, rest[0])
		} else {
			text = append(text, rest[:size]...)
		}
		if rest = rest[size:]; len(s) <= message.MaxNameBytes && len(text) > message.MaxNameBytes {
			return string(text[:before])
		}
	}
	return string(text)
}

// repairText makes all of m's strings UTF-8, except that a header's value becomes bytes.
func repairText(m protoreflect.Message) {
	if v, ok := m.Interface().(*api.Value); ok && !utf8.ValidString(v.GetText()) {
		v.Kind = &api.Value_Bytes{Bytes: []byte(v.GetText())}
	}
	m.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		switch {
		case field.IsMap():
			repairMap(value.Map())
		case field.IsList():
			for list, i := value.List(), 0; i < list.Len(); i++ {
				list.Set(i, repaired(list.Get(i)))
			}
		default:
			m.Set(field, repaired(value))
		}
		return true
	})
}

func repaired(value protoreflect.Value) protoreflect.Value {
	switch v := value.Interface().(type) {
	case string:
		return protoreflect.ValueOfString(asText(v))
	case protoreflect.Message:
		repairText(v)
	}
	return value
}

// repairMap never lets a repaired name take the place of another.
func repairMap(entries protoreflect.Map) {
	var names []string
	entries.Range(func(key protoreflect.MapKey, value protoreflect.Value) bool {
		if entries.Set(key, repaired(value)); !utf8.ValidString(key.String()) {
			names = append(names, key.String())
		}
		return true
	})
	slices.Sort(names)
	for _, name := range names {
		from, to := protoreflect.ValueOfString(name).MapKey(), protoreflect.ValueOfString(asText(name)).MapKey()
		if !entries.Has(to) {
			entries.Set(to, entries.Get(from))
		}
		entries.Clear(from)
	}
}
