package message

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/wire"
)

var everyKind = Table{
	{"null", Value{}},
	{"bool", Value{Kind: KindBool, Number: 1}},
	{"int", Value{Kind: KindInt, Number: math.MinInt64}},
	{"float", Float(math.NaN())},
	{"time", Value{Kind: KindTime, Number: -1}},
	{"text", Text("héllo")},
	{"bytes", Value{Kind: KindBytes, Text: "\x00\xff"}},
	{"list", Value{Kind: KindList, Fields: Table{{"", Text("")}, {"", Value{}}}}},
	{"table", Value{Kind: KindTable, Fields: Table{{"empty", Value{Kind: KindTable}}}}},
}

var full = Message{
	"shop", "orders.asia", everyKind, Handling{"id", "customer", 9, true, 3, time.Second, NewCopies([]string{"cc"})},
	Deaths{{"work", Expired, 2, 3, "shop", "orders", true, time.Minute, true}}, "text/plain", "request", "replies",
	Details{"gzip", "order", "app", "ann", "cluster", 1, 2, 3, "birth"}, []byte("body"),
}

// nested returns a table that is depth deep.
func nested(depth int) Table {
	if depth == 1 {
		return Table{{"leaf", Text("x")}}
	}
	return Table{{"inner", Value{Kind: KindTable, Fields: nested(depth - 1)}}}
}

func sealed(content []byte) Encoded {
	return append(binary.LittleEndian.AppendUint32(nil, crc32.Checksum(content, crc32.MakeTable(crc32.Castagnoli))), content...)
}

func TestStoredForm(t *testing.T) {
	m := Message{"x", "k", Table{{"h", Text("v")}}, Handling{"i", "o", 7, true, 0, 1, ""}, Deaths{{"q", Expired, 3, 2, "y", "l", true, 3, true}}, "t", "c", "r", Details{}, []byte("b")}
	want := sealed([]byte("\x01x\x01k" + "\x05\x01h\x05\x01v" + "\x08\x01i\x01o\x07\x01\x02\x00" +
		"\x0d\x0c\x01q\x02\x03\x04\x01y\x01l\x01\x06\x01" + "\x06\x01t\x01c\x01r" + "\x01b"))
	if got := m.Append(nil); !bytes.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	for number, field := range everyKind {
		if int(field.Value.Kind) != number {
			t.Errorf("%s is stored as %d, want %d", field.Name, field.Value.Kind, number)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	for i, want := range []Message{{}, full, {Headers: nested(MaxHeaderDepth)}, {Body: make([]byte, 1<<20)}} {
		encoded := Encoded(want.Append([]byte("before"))[len("before"):])
		if got, err := encoded.Decode(); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("message %d is read back as another (%v)", i, err)
		}
		if r := encoded.Envelope(); r.Exchange != want.Exchange || r.Key != want.Key || !reflect.DeepEqual(r.Headers.Decode(), want.Headers) ||
			r.Handling != want.Handling || !slices.Equal(r.Deaths.Decode(), want.Deaths) || int(r.BodySize) != len(want.Body) {
			t.Errorf("message %d has envelope %+v", i, r)
		}
	}
}

func TestDamageIsNoticed(t *testing.T) {
	whole := Encoded(full.Append(nil))
	for i := range whole {
		changed := slices.Clone(whole)
		changed[i] ^= 0x10
		for _, damaged := range []Encoded{changed, whole[:i]} {
			if _, err := damaged.Decode(); !errors.Is(err, ErrDamaged) {
				t.Fatalf("damage at byte %d gives %v", i, err)
			}
		}
	}
}

func TestUnreadableHeaders(t *testing.T) {
	for name, headers := range map[string]Table{"too deep": nested(MaxHeaderDepth + 1), "a newer kind": {{"h", Value{Kind: KindTable + 1}}}} {
		if _, err := Encoded((&Message{Headers: headers}).Append(nil)).Decode(); err == nil {
			t.Errorf("%s: the message was decoded", name)
		}
		if got := headers.Encode().Decode(); got != nil {
			t.Errorf("%s: the table reads as %v", name, got)
		}
	}
}

func TestClonedEnvelopeSharesNothing(t *testing.T) {
	encoded := Encoded(full.Append(nil))
	envelope := encoded.Envelope().Clone()
	if clear(encoded); !reflect.DeepEqual(envelope, Encoded(full.Append(nil)).Envelope()) {
		t.Errorf("the envelope has become %+v", envelope)
	}
}

func TestHistoryHasOneDeathForEachQueueAndCause(t *testing.T) {
	m := Message{Key: "work", Handling: Handling{Expires: true, TTL: time.Second}}
	m.Die("work", Rejected, 1)
	m.Key = "wait"
	m.Die("wait", Expired, 2)
	m.Die("work", Rejected, 3)
	want := Deaths{{"work", Rejected, 2, 1, "", "work", true, time.Second, true}, {"wait", Expired, 1, 2, "", "wait", false, 0, false}}
	if !slices.Equal(m.Deaths, want) || m.Expires {
		t.Errorf("got %+v, want the history %+v and no TTL", m, want)
	}
	for i := range 2 * maxDeaths {
		m.Die(strings.Repeat("q", i), Expired, 4)
	}
	if len(m.Deaths) != maxDeaths {
		t.Errorf("the history has %d deaths, want %d", len(m.Deaths), maxDeaths)
	}
}

func TestLimits(t *testing.T) {
	text := func(n int) string { return strings.Repeat("x", n) }
	for cause, overBy := range map[string]func(int) Message{
		"the body":             func(n int) Message { return Message{Body: make([]byte, 16<<20+n)} },
		"the exchange name":    func(n int) Message { return Message{Exchange: text(255 + n)} },
		"the routing key":      func(n int) Message { return Message{Key: text(255 + n)} },
		"the id":               func(n int) Message { return Message{Handling: Handling{ID: text(255 + n)}} },
		"the order key":        func(n int) Message { return Message{Handling: Handling{OrderKey: text(255 + n)}} },
		"the content type":     func(n int) Message { return Message{ContentType: text(255 + n)} },
		"the correlation id":   func(n int) Message { return Message{CorrelationID: text(255 + n)} },
		"the reply-to":         func(n int) Message { return Message{ReplyTo: text(255 + n)} },
		"the content encoding": func(n int) Message { return Message{Details: Details{ContentEncoding: text(255 + n)}} },
		"the type":             func(n int) Message { return Message{Details: Details{Type: text(255 + n)}} },
		"the app id":           func(n int) Message { return Message{Details: Details{AppID: text(255 + n)}} },
		"the user id":          func(n int) Message { return Message{Details: Details{UserID: text(255 + n)}} },
		"the cluster id":       func(n int) Message { return Message{Details: Details{ClusterID: text(255 + n)}} },
		"a header's name":      func(n int) Message { return Message{Headers: Table{{Name: text(255 + n)}}} },
		"the headers nest":     func(n int) Message { return Message{Headers: nested(16 + n)} },
		"the headers have": func(n int) Message {
			return Message{Headers: Table{{"", Value{Kind: KindList, Fields: Table{{"", Text(text(128<<10 - 2*fieldOverhead + n))}}}}}}
		},
	} {
		at, past := overBy(0), overBy(1)
		if err := at.CheckLimits(); err != nil {
			t.Errorf("at the limit: %v", err)
		}
		if err := past.CheckLimits(); err == nil || !strings.HasPrefix(err.Error(), cause) {
			t.Errorf("past the limit, got %v, want an error that begins %q", err, cause)
		}
	}
}

// FuzzDecode also gives its input a right checksum, to reach the code behind it.
func FuzzDecode(f *testing.F) {
	f.Add(full.Append(nil)[checksumBytes:])
	f.Add((&Message{Headers: nested(MaxHeaderDepth)}).Append(nil)[checksumBytes:])
	f.Fuzz(func(t *testing.T, content []byte) {
		for _, encoded := range []Encoded{content, sealed(content)} {
			envelope := encoded.Envelope()
			headers := envelope.Headers.Decode()
			m, err := encoded.Decode()
			if err != nil {
				continue
			}
			if envelope.Exchange != m.Exchange || envelope.Key != m.Key || !reflect.DeepEqual(headers, m.Headers) {
				t.Errorf("%+v has envelope %+v", m, envelope)
			}
			if again, err := Encoded(m.Append(nil)).Decode(); err != nil || !reflect.DeepEqual(again, m) {
				t.Errorf("%+v is read back as %+v (%v)", m, again, err)
			}
		}
	})
}

func TestFormsAndDetailsAreStoredAfterTheProperties(t *testing.T) {
	headers := Table{{"l", Value{Kind: KindList, Fields: Table{{"", Value{Kind: KindInt, Form: 'b', Number: 1}}}}}, {"n", Value{}}}
	const storedHeaders = "\x0a\x01l\x07\x03\x00\x02\x02\x01n\x00"
	for stored, m := range map[string]Message{
		"\x00\x00\x00\x00\x00" + "\x03\x00\x00\x00":                                                                         {},
		"\x00\x00\x00\x00\x00" + "\x11\x00\x00\x00" + "\x02\x03\x01\x01e\x01t\x01a\x01u\x01c" + "\x00":                      {Details: Details{"e", "t", "a", "u", "c", 1, 2, 3, ""}},
		"\x00\x00" + storedHeaders + "\x00\x00" + "\x0f\x00\x00\x00" + "\x00\x00\x00\x00\x00\x00\x00\x00" + "\x03\x00b\x00": {Headers: headers},
	} {
		want := sealed([]byte(stored + "\x01b"))
		if m.Body = []byte("b"); !bytes.Equal(m.Append(nil), want) {
			t.Errorf("got %q, want %q", m.Append(nil), want)
		}
		if got, err := want.Decode(); err != nil || !reflect.DeepEqual(got, m) {
			t.Errorf("%+v is read back as %+v (%v)", m, got, err)
		}
	}
	if got := headers.Encode(); string(got) != storedHeaders[1:] {
		t.Errorf("routing sees the headers as %q, want them without their forms", got)
	}
}

func TestEnvelopeKeepsPropertiesInACommand(t *testing.T) {
	sent, w := Encoded(full.Append(nil)).Envelope(), wire.Writer(nil)
	sent.Code(&w)
	var got Envelope
	if got.Code(new(wire.Reader(w.Written()))); got.Properties.CorrelationID() != full.CorrelationID || got.Properties.Timestamp() != full.Timestamp {
		t.Errorf("got %+v, want the properties of %+v", got, full)
	}
}

func TestReaddressingDropsCopies(t *testing.T) {
	keys := []string{"a", "", "\xff"}
	m := Message{Headers: Table{{CopiesHeader, Value{Kind: KindList}}, {"h", Value{}}}, Handling: Handling{Copies: NewCopies(keys)}}
	if got := slices.Collect(m.Copies.Keys()); !slices.Equal(got, keys) {
		t.Errorf("the copies are %q, want %q", got, keys)
	}
	if m.Readdress("k"); !reflect.DeepEqual(m, Message{Key: "k", Headers: Table{{CopiesHeader, Value{Kind: KindList}}, {"h", Value{}}}}) {
		t.Errorf("got %+v, want one key and the headers as they were", m)
	}
}
