package amqp

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/ferrymq/ferry/internal/room"
	"github.com/ferrymq/ferry/message"
)

// everyLetter is a table's inside, with one field of each type.
var everyLetter = []byte("\x01tt\x01" + "\x01bb\xf8" + "\x01BB\xc8" + "\x01ss\xff\xf0" + "\x01uu\xea\x60" + "\x01II\xff\xff\xff\xe0" +
	"\x01ii\xee\x6b\x28\x00" + "\x01ll\x80\x00\x00\x00\x00\x00\x00\x00" + "\x01ff\x3f\xc0\x00\x00" + "\x01dd\x40\x09\x21\xfb\x54\x44\x2d\x18" +
	"\x01DD\x02\x00\x00\x30\x39" + "\x01ED\xff\x80\x00\x00\x00" + "\x01TT\x00\x00\x00\x00\x65\x53\xf1\x00" + "\x01HT\x7f\xff\xff\xff\xff\xff\xff\xff" +
	"\x01SS\x00\x00\x00\x02\xff\xfe" + "\x01xx\x00\x00\x00\x01\xce" + "\x01VV" + "\x01AA\x00\x00\x00\x03Vb\x01" + "\x01FF\x00\x00\x00\x04\x01kB\x07")

// stored passes a message through the form in which the log keeps it.
func stored(t *testing.T, m *message.Message) *message.Message {
	read, err := message.Encoded(m.Append(nil)).Decode()
	if err != nil {
		t.Fatal(err)
	}
	return &read
}

func readTable(inside []byte) (message.Table, error) {
	var d decoder
	return d.fields(inside, true, 1), d.err
}

func writeTable(table message.Table) []byte {
	var e encoder
	e.table(table)
	return e.buf[4:]
}

func TestEveryFieldTypeComesBackByteForByte(t *testing.T) {
	table, err := readTable(everyLetter)
	if err != nil {
		t.Fatal(err)
	}
	if got := writeTable(stored(t, &message.Message{Headers: table}).Headers); !bytes.Equal(got, everyLetter) {
		t.Errorf("got\n%q, want\n%q", got, everyLetter)
	}
	for name, want := range map[string]message.Value{"b": message.Int(-8), "u": message.Int(60_000), "l": message.Int(math.MinInt64), "D": message.Float(123.45)} {
		if got, _ := table.Get(name); !got.Equal(want) {
			t.Errorf("field %s is %+v to other protocols, want %+v", name, got, want)
		}
	}
}

// FuzzTable demands that whatever is accepted comes back the same from the log, and never grows.
func FuzzTable(f *testing.F) {
	f.Add(everyLetter)
	f.Add(append([]byte("\x00"), bytes.Repeat([]byte("A\x00\x00\x00\x05"), 40)...))
	f.Fuzz(func(t *testing.T, inside []byte) {
		table, err := readTable(inside)
		if err != nil {
			if toException(err) == nil {
				t.Fatalf("%v has no reply code", err)
			}
			return
		}
		written := writeTable(stored(t, &message.Message{Headers: table}).Headers)
		again, err := readTable(written)
		if err != nil || len(written) != len(inside) || !reflect.DeepEqual(again, table) {
			t.Fatalf("%q is written as %q (%v)", inside, written, err)
		}
	})
}

func FuzzProperties(f *testing.F) {
	var e encoder
	table, _ := readTable(everyLetter)
	e.properties(&message.Message{Headers: table, Handling: message.Handling{Expires: true}, Details: message.Details{Blank: 0xfffc}})
	f.Add(e.buf)
	f.Fuzz(func(t *testing.T, payload []byte) {
		var m, again message.Message
		d := decoder{rest: payload, borrow: true}
		if d.properties(&m); d.err != nil {
			return
		}
		var e encoder
		e.properties(stored(t, &m))
		d = decoder{rest: e.buf}
		if d.properties(&again); d.err != nil || len(d.rest) > 0 || !reflect.DeepEqual(again, m) {
			t.Fatalf("%+v comes back as %+v (%v)", m, again, d.err)
		}
	})
}

func readFrames(source io.Reader) (frames []frame, err error) {
	r := frameReader{source: source, beforeWait: func() error { return nil }, maxPayload: handshakeFrameBytes, room: room.New(maxReadBuffer, 0)}
	for {
		f, err := r.next()
		if len(r.buf) > maxReadBuffer {
			return nil, errors.New("the buffer has outgrown its limit")
		} else if err != nil {
			return frames, err
		}
		f.payload = bytes.Clone(f.payload)
		frames = append(frames, f)
	}
}

// FuzzFrames demands the same frames however the bytes arrive, and that they are the bytes that were sent.
func FuzzFrames(f *testing.F) {
	var e encoder
	e.method(1, basicPublish, func(e *encoder) { e.longString("arguments") })
	e.content(1, &message.Message{Body: make([]byte, 3*minReadBuffer)}, handshakeFrameBytes)
	f.Add(e.buf)
	f.Add([]byte("\x01\x00\x00\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, sent []byte) {
		frames, err := readFrames(bytes.NewReader(sent))
		dripped, drippedErr := readFrames(iotest.OneByteReader(bytes.NewReader(sent)))
		if !errors.Is(err, io.EOF) && toException(err) == nil || err.Error() != drippedErr.Error() || !reflect.DeepEqual(frames, dripped) {
			t.Fatalf("at once: %d frames and %v; byte by byte: %d frames and %v", len(frames), err, len(dripped), drippedErr)
		}
		var e encoder
		for _, f := range frames {
			mark := e.beginFrame(f.kind, f.channel)
			e.buf = append(e.buf, f.payload...)
			e.endFrame(mark)
		}
		if !slices.Equal(e.buf, sent[:len(e.buf)]) {
			t.Fatalf("the frames are not those sent")
		}
	})
}
