package message

import (
	"regexp"
	"slices"
	"strings"
)

// The headers of W3C's trace context.
const (
	traceParent = "traceparent"
	traceState  = "tracestate"
	baggage     = "baggage"
)

// parentForm is a version, a trace, a span and flags. Only versions after 00 may have more.
var parentForm = regexp.MustCompile(`^([0-9a-f]{2})-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}(-.*)?$`)

// A Trace is the W3C trace context of a call that publishes.
type Trace Table

// TraceOf reads it from the values that a call has for each header. Without one valid traceparent, it is empty.
func TraceOf(values func(name string) []string) Trace {
	parents := values(traceParent)
	if len(parents) != 1 || !isTraceParent(parents[0]) {
		return nil
	}
	trace := Trace{{traceParent, Text(parents[0])}}
	for _, name := range [...]string{traceState, baggage} {
		if list := strings.Join(values(name), ","); list != "" {
			trace = append(trace, Field{name, Text(list)})
		}
	}
	return trace
}

func isTraceParent(text string) bool {
	parts := parentForm.FindStringSubmatch(text)
	if parts == nil {
		return false
	}
	version, trace, span, more := parts[1], parts[2], parts[3], parts[4]
	return version != "ff" && (version != "00" || more == "") && strings.Trim(trace, "0") != "" && strings.Trim(span, "0") != ""
}

// Inherit gives m the trace of the call that carries it, unless it has a traceparent of its own. It replaces no header.
func (m *Message) Inherit(trace Trace) {
	has := func(name string) bool {
		return slices.ContainsFunc(m.Headers, func(f Field) bool { return strings.EqualFold(f.Name, name) })
	}
	if len(trace) == 0 || has(traceParent) {
		return
	}
	for _, field := range trace {
		if !has(field.Name) {
			m.Headers = append(m.Headers, field)
		}
	}
}
