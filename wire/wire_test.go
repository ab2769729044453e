package wire

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"strings"
	"testing"
)

type sample struct {
	small      uint8
	large      uint64
	signed     int64
	flag       bool
	text, view string
	data       []byte
	list       []uint32
	last       uint16
}

func (s *sample) code(c *Coder) {
	outer := c.Begin()
	Uint(c, &s.small)
	Uint(c, &s.large)
	Int(c, &s.signed)
	inner := c.Begin()
	Bool(c, &s.flag)
	String(c, &s.text)
	View(c, &s.view)
	c.End(inner)
	Bytes(c, &s.data)
	List(c, &s.list, Uint)
	c.End(outer)
	Uint(c, &s.last)
}

func (s sample) encode() []byte {
	c := Writer(nil)
	s.code(&c)
	return c.Written()
}

func decode(data []byte) (s sample, err error) {
	c := Reader(data)
	s.code(&c)
	return s, c.Err()
}

var small = sample{1, 300, -2, true, "a", "b", []byte{9}, []uint32{7, 8}, 5}

func TestStoredForm(t *testing.T) {
	want := []byte{15, 1, 0xac, 2, 3, 5, 1, 1, 'a', 1, 'b', 1, 9, 2, 7, 8, 5}
	if got := small.encode(); !bytes.Equal(got, want) {
		t.Errorf("got % x, want % x", got, want)
	}
}

func TestRoundTrip(t *testing.T) {
	samples := []sample{{}, small, {small: math.MaxUint8, large: math.MaxUint64, signed: math.MinInt64}, {signed: math.MaxInt64}}
	// A record's length takes another byte at each of these.
	for _, boundary := range []int{1 << 7, 1 << 14} {
		for size := boundary - 16; size <= boundary; size++ {
			samples = append(samples, sample{text: strings.Repeat("x", size), view: "after", last: 1})
		}
	}
	for i, want := range samples {
		if got, err := decode(want.encode()); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("sample %d: read %.40v (%v)", i, got, err)
		}
	}
}

func TestRecordsCanGainFields(t *testing.T) {
	if got, err := decode([]byte{1, 4, 5}); err != nil || !reflect.DeepEqual(got, sample{small: 4, last: 5}) {
		t.Errorf("an older record reads as %+v (%v)", got, err)
	}
	c := Reader(small.encode())
	var first, last uint8
	record := c.Begin()
	Uint(&c, &first)
	c.End(record)
	if Uint(&c, &last); first != 1 || last != 5 || c.Err() != nil {
		t.Errorf("a newer record reads as %d and %d (%v)", first, last, c.Err())
	}
}

func TestMalformed(t *testing.T) {
	for name, data := range map[string][]byte{
		"a record past the end":           {5, 1},
		"a number cut short":              {2, 1, 0x80, 1},
		"a number beyond 64 bits":         append([]byte{11, 1}, bytes.Repeat([]byte{0xff}, 10)...),
		"a number beyond its type":        {2, 0x81, 2},
		"text past its record":            {7, 0, 0, 0, 3, 0, 2, 'a', 'b'},
		"a record past its outer one":     {4, 0, 0, 0, 1, 0},
		"more items than there are bytes": {10, 0, 0, 0, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x7f},
	} {
		if got, err := decode(append(data, 9)); !errors.Is(err, ErrMalformed) || got.last != 0 {
			t.Errorf("%s: read %+v (%v), want an error and no later field", name, got, err)
		}
	}
}

func TestOnlyStringCopies(t *testing.T) {
	data := small.encode()
	got, _ := decode(data)
	_ = append(got.data, 0xff)
	if !bytes.Equal(data, small.encode()) {
		t.Error("appending to bytes that were read has changed the input")
	}
	if clear(data); got.text != "a" || got.view != "\x00" || got.data[0] != 0 {
		t.Errorf("after the input was wiped, the fields are %q, %q and %q", got.text, got.view, got.data)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(small.encode())
	f.Fuzz(func(t *testing.T, data []byte) {
		first, err := decode(data)
		if err != nil {
			return
		}
		if second, err := decode(first.encode()); err != nil || !reflect.DeepEqual(first, second) {
			t.Errorf("%+v is read back as %+v (%v)", first, second, err)
		}
	})
}
