package http

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/ferrymq/ferry/message"
)

// This file picks and sorts by the fields of any JSON object. A nested one is named as in message_stats.publish.

// columns names the fields to keep, each with those to keep inside it. Nil keeps everything.
type columns map[string]columns

func (c *call) columns() (kept columns) {
	for name := range strings.FieldsFuncSeq(c.r.URL.Query().Get("columns"), func(r rune) bool { return r == ',' }) {
		kept = kept.with(fieldPath(name))
	}
	return kept
}

func fieldPath(name string) []string { return strings.SplitN(name, ".", message.MaxHeaderDepth) }

func (kept columns) with(path []string) columns {
	if len(path) == 0 {
		return nil
	}
	if kept == nil {
		kept = columns{}
	}
	if inner, named := kept[path[0]]; !named || inner != nil {
		kept[path[0]] = inner.with(path[1:])
	}
	return kept
}

func (kept columns) has(name string) bool {
	_, named := kept[name]
	return kept == nil || named
}

func (kept columns) encode(object any) (json.RawMessage, error) {
	data, err := json.Marshal(object)
	return kept.pick(data), err
}

func (kept columns) pick(data json.RawMessage) json.RawMessage {
	var fields map[string]json.RawMessage
	if kept == nil || json.Unmarshal(data, &fields) != nil || fields == nil {
		return data
	}
	for name, value := range fields {
		if inner, named := kept[name]; named {
			fields[name] = inner.pick(value)
		} else {
			delete(fields, name)
		}
	}
	data, _ = json.Marshal(fields) // They were JSON a moment ago.
	return data
}

// A sortKey is a number, or else a field's text. A missing field counts as zero.
type sortKey struct {
	number float64
	text   string
}

func keyOf(data json.RawMessage, path []string) (key sortKey) {
	for _, name := range path {
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(data, &fields) // Only an object has any.
		data = fields[name]
	}
	if json.Unmarshal(data, &key.number) != nil && json.Unmarshal(data, &key.text) != nil {
		key.text = string(data)
	}
	return key
}

// sortByField keeps the order of equals.
func sortByField[T, Object any](items []T, describe func(T) Object, field string) {
	type keyed struct {
		sortKey
		place int
	}
	keys, path := make([]keyed, len(items)), fieldPath(field)
	for i, item := range items {
		data, _ := json.Marshal(describe(item)) // Sending it will fail too.
		keys[i] = keyed{keyOf(data, path), i}
	}
	slices.SortFunc(keys, func(a, b keyed) int {
		return cmp.Or(cmp.Compare(a.number, b.number), cmp.Compare(a.text, b.text), cmp.Compare(a.place, b.place))
	})
	unsorted := slices.Clone(items)
	for i, key := range keys {
		items[i] = unsorted[key.place]
	}
}
