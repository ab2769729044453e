package client_test

import (
	"encoding/json"
	"math"
	"testing"
	"time"

	"github.com/ferrymq/ferry/client"
)

var (
	noon      = time.Date(2030, 1, 2, 12, 0, 0, 5e6, time.UTC)
	everyKind = client.List(client.Value{}, client.Text(`a"`), client.Int(-1), client.Float(0.5), client.Float(math.Inf(1)),
		client.Bool(true), client.Bytes([]byte{0xff}), client.Time(noon.Add(time.Microsecond)), client.List(), client.Nested(nil),
		client.Nested(client.Table{"k": client.Int(2)}))
)

func TestValueAsJSON(t *testing.T) {
	const want = `[null,"a\"",-1,0.5,"+Inf",true,"/w==","2030-01-02T12:00:00.005Z",[],{},{"k":2}]`
	encoded, err := json.Marshal(everyKind)
	ok(t, err)
	equal(t, string(encoded), want)
	equal(t, everyKind.String(), want)
}

func TestValueAccessors(t *testing.T) {
	roundTrip(t, "a", client.Text, client.Value.Text)
	roundTrip(t, -1, client.Int, client.Value.Int)
	roundTrip(t, 0.5, client.Float, client.Value.Float)
	roundTrip(t, true, client.Bool, client.Value.Bool)
	roundTrip(t, []byte{1}, client.Bytes, client.Value.Bytes)
	roundTrip(t, noon, client.Time, client.Value.Time)
	roundTrip(t, client.Table{"k": client.Int(2)}, client.Nested, client.Value.Table)
	roundTrip(t, []client.Value{client.Int(2)}, func(v []client.Value) client.Value { return client.List(v...) }, client.Value.List)
	equal(t, client.Int(1).Equal(client.Float(1)), false)
	equal(t, client.Table{}["missing"].IsNull(), true)
}

func roundTrip[T any](t *testing.T, want T, wrap func(T) client.Value, unwrap func(client.Value) (T, bool)) {
	t.Helper()
	got, matches := unwrap(wrap(want))
	equal(t, got, want)
	_, matchesNull := unwrap(client.Value{})
	equal(t, []bool{matches, matchesNull}, []bool{true, false})
}
