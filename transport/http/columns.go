package http

import (
	"encoding/json"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/ferrymq/ferry/message"
)

// This file picks the fields of any JSON object. A nested one is named as in message_stats.publish.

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

func (kept columns) pick(data []byte) []byte {
	if kept == nil {
		return data
	}
	return kept.appendPicked(nil, gjson.ParseBytes(data))
}

func (kept columns) appendPicked(out []byte, value gjson.Result) []byte {
	if kept == nil || !value.IsObject() {
		return append(out, value.Raw...)
	}
	out = append(out, '{')
	start := len(out)
	value.ForEach(func(name, field gjson.Result) bool {
		if inner, named := kept[name.Str]; named {
			if len(out) > start {
				out = append(out, ',')
			}
			out = inner.appendPicked(append(append(out, name.Raw...), ':'), field)
		}
		return true
	})
	return append(out, '}')
}
