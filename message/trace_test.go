package message_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/message"
)

func TestAMessageInheritsOnlyAValidTrace(t *testing.T) {
	const ids = "-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	for _, c := range []struct{ call, own, want string }{
		{call: "traceparent:00" + ids + " tracestate:a=1 tracestate:b=2 baggage:k=v", want: "traceparent:00" + ids + " tracestate:a=1,b=2 baggage:k=v"},
		{call: "traceparent:01" + ids + "-more", want: "traceparent:01" + ids + "-more"},
		{call: "traceparent:00" + ids + " tracestate:a=1", own: "Traceparent:own", want: "Traceparent:own"},
		{call: "traceparent:00" + ids + " baggage:k=v", own: "baggage:own", want: "baggage:own traceparent:00" + ids},
		{call: "tracestate:a=1 baggage:k=v"},
		{call: "traceparent:00" + ids + " traceparent:00" + ids},
		{call: "traceparent:00" + ids + "-more"},
		{call: "traceparent:ff" + ids},
		{call: "traceparent:00" + strings.ToUpper(ids)},
		{call: "traceparent:00-00000000000000000000000000000000-00f067aa0ba902b7-01"},
		{call: "traceparent:00-4bf92f3577b34da6a3ce929d0e0e4736-0000000000000000-01"},
	} {
		call := http.Header{}
		for pair := range strings.FieldsSeq(c.call) {
			name, value, _ := strings.Cut(pair, ":")
			call.Add(name, value)
		}
		var m message.Message
		if name, value, has := strings.Cut(c.own, ":"); has {
			m.Headers = message.Table{{Name: name, Value: message.Text(value)}}
		}
		m.Inherit(message.TraceOf(call.Values))
		var got []string
		for _, header := range m.Headers {
			got = append(got, header.Name+":"+header.Value.Text)
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("a call with %q and a message with %q gave %q, want %q", c.call, c.own, got, c.want)
		}
	}
}
