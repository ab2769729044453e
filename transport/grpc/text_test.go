package grpc

import (
	"testing"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/message"
)

func TestFirstOfTheHeadersWithOneNameCounts(t *testing.T) {
	m := &api.Message{Headers: toTable(message.Table{
		{Name: "\xff", Value: message.Int(1)}, {Name: `\xff`, Value: message.Int(2)}, {Name: `\xff`, Value: message.Int(3)},
	})}
	if repairText(m.ProtoReflect()); len(m.GetHeaders()) != 1 || m.GetHeaders()[`\xff`].GetInt() != 2 {
		t.Errorf("got %v, want only the first with a sound name", m)
	}
}

func FuzzAnyTextCanBeSent(f *testing.F) {
	f.Add("sound é\ufffd")
	f.Add("\xc3")
	f.Add(string(make([]byte, 2000)) + "\xff")
	f.Fuzz(func(t *testing.T, text string) {
		m := &message.Message{ContentType: text, Headers: message.Table{{Name: text, Value: message.Text(text)}}}
		encoded, err := new(codec).Marshal(&api.WatchChecksResponse{Transaction: &api.Transaction{Key: text}, Message: toMessage(m, &api.Message{})})
		if err != nil {
			t.Fatal(err)
		}
		var got api.WatchChecksResponse
		if err := proto.Unmarshal(encoded.Materialize(), &got); err != nil {
			t.Fatal(err)
		}
		name := got.GetTransaction().GetKey()
		value := got.GetMessage().GetHeaders()[name]
		if value.GetText()+string(value.GetBytes()) != text || utf8.ValidString(text) && name != text ||
			len(text) <= message.MaxNameBytes && len(name) > message.MaxNameBytes {
			t.Errorf("%q is sent as %v", text, &got)
		}
	})
}
