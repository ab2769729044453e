package rocketmq

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/internal/room"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/node"
)

func written(isBinary bool, r *request) []byte {
	var out frames
	out.begin(isBinary, int32(r.code), r.opaque, 0, "a \"remark\"\n")
	out.finish(r.fields, r.body)
	return out.buf
}

// FuzzFrames demands that whatever is read is read the same once it has been written again, in either encoding.
func FuzzFrames(f *testing.F) {
	sample := &request{asker: asker{code: 310, opaque: -7}, fields: []field{{"b", "topic"}, {"i", "a\x01\"é\\\x02"}}, body: []byte("body")}
	f.Add(append(written(true, sample), written(false, sample)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		in := frameReader{source: bufio.NewReaderSize(bytes.NewReader(data), 64), borrow: func(int) (*room.Lease, error) { return nil, nil }}
		for {
			var first request
			frame, err := in.next()
			if err != nil || first.decode(frame) != nil {
				return
			}
			first.code = requestCode(int16(first.code))
			for _, isBinary := range []bool{false, true} {
				var again request
				err := again.decode(written(isBinary, &first)[4:])
				if err != nil || again.code != first.code || again.opaque != first.opaque || again.binary != isBinary ||
					!slices.Equal(again.fields, first.fields) || !bytes.Equal(again.body, first.body) {
					t.Fatalf("%+v is read again as %+v (%v)", first, again, err)
				}
			}
		}
	})
}

// FuzzJSONText demands that text is read as encoding/json reads it.
func FuzzJSONText(f *testing.F) {
	for _, text := range []string{`""`, `"a\u0001b\u0002"`, `"\ud83d\ude00\ud83d\u0041\udc00"`, `"\"\\\/\b\f\n\r\t é"`, ` "\n " `, `"\u00`, `"\x"`} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var r request
		err := r.decodeJSON([]byte(`{"other":[{"a":null},1e3], "extFields":{"x":` + text + `}}`))
		var want *string
		if json.Unmarshal([]byte(text), &want) == nil && want != nil && utf8.ValidString(text) && (err != nil || r.peek("x") != *want) {
			t.Errorf("%s is read as %q (%v), want %q", text, r.peek("x"), err, *want)
		}
	})
}

// FuzzBatch demands that a batch that is accepted becomes messages with the same properties in their records.
func FuzzBatch(f *testing.F) {
	f.Add([]byte(strings.Repeat("\x00", 16)+"\x00\x00\x00\x01b\x00\x10TAGS\x01a\x02DELAY\x013\x02x"), int32(0))
	f.Add([]byte("\x78\x9c\x03\x00\x00\x00\x00\x01"), int32(compressedFlag))
	f.Add([]byte("\x04\x22\x4d\x18\x64\x40\xa7\x00\x00\x00\x00\x05\x5d\xcc\x02"), int32(compressedFlag|lz4Codec))
	f.Add([]byte("\x28\xb5\x2f\xfd\x20\x00\x01\x00\x00"), int32(compressedFlag|zstdCodec))
	f.Fuzz(func(t *testing.T, body []byte, sysFlag int32) {
		var c connection
		var b batch
		if inflate(&request{body: body}, sysFlag, func() error { return nil }, func(plain []byte) error { return c.addMembers(&b, draft{topic: "t"}, plain) }) != nil {
			return
		}
		for _, p := range b.publishings {
			m, err := p.Message.Decode()
			if err != nil {
				t.Fatal(err)
			}
			var out frames
			out.record(&record{topic: "t", Record: node.Record{Message: p.Message}}, netip.MustParseAddrPort("127.0.0.1:1"))
			d := decoder{rest: out.buf[84:]}
			gotBody, _ := d.take(d.long()), d.take(uint32(d.octet()))
			headers, err := decodeProperties(nil, view(d.take(uint32(d.short()))))
			if err != nil || d.failed || len(d.rest) > 0 || string(gotBody) != cmp.Or(string(m.Body), compressedNothing) {
				t.Fatalf("%+v has the record %q (%v)", m, out.buf, err)
			}
			if got := usersOwn(headers); got[omittedProperty] == "" && !maps.Equal(got, usersOwn(m.Headers)) {
				t.Fatalf("the headers %v are read as %v", m.Headers, headers)
			}
		}
	})
}

func usersOwn(headers message.Table) map[string]string {
	byName := map[string]string{}
	for _, header := range headers.Without(clusterProperty) {
		byName[header.Name] = header.Value.Text
	}
	return byName
}

func TestARecordHasRoomForIPv6(t *testing.T) {
	host := netip.MustParseAddrPort("[2001:db8::1]:9876")
	m := message.Message{Body: []byte("b"), Details: message.Details{Birth: string((&birth{host: host}).append(nil))}}
	var out frames
	out.record(&record{topic: "t", Record: node.Record{Message: m.Append(nil)}}, host)
	if flags := out.buf[39]; len(out.buf) != 91+2+2*12 || flags != bornHostV6Flag|storeHostV6Flag {
		t.Errorf("the record has %d bytes and the flags %x", len(out.buf), flags)
	}
	if id := string(appendOffsetID(nil, host, fsm.Locator(0xAB))); id != "20010DB80000000000000000000000010000269400000000000000AB" {
		t.Errorf("the id is %s", id)
	}
}
