package rabbitmq

import (
	"context"
	"encoding/json"
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

func FuzzTable(f *testing.F) {
	for _, seed := range []string{`{}`, `[]`, `null`, `{"a": [1, 1.5, 1e3, -0.0, 9223372036854775807, 1e19, true, null, "é\u0000", {"": []}]}`, `{"a": 1e999}`, `[1]`} {
		f.Add([]byte(seed))
	}
	f.Add([]byte(strings.Repeat(`{"a":`, 99) + "1" + strings.Repeat("}", 99)))
	f.Fuzz(func(t *testing.T, data []byte) {
		var read, again Table
		if err := Decode(data, &read); err != nil {
			if fsm.CodeOf(err) == 0 {
				t.Fatalf("%v is no refusal", err)
			}
			return
		}
		stored, _ := fsm.NewWording(message.Table(read)).Table()
		written, err := json.Marshal(Table(stored))
		if err != nil || Decode(written, &again) != nil || !reflect.DeepEqual(read, again) {
			t.Fatalf("%s came back as %s (%v)", data, written, err)
		}
	})
}

// FuzzDeclarations reads one object as every kind. Each must give a command or a refusal.
func FuzzDeclarations(f *testing.F) {
	f.Add(`{"name": "q", "durable": "true", "type": "x-delayed-message", "arguments": {"x-queue-type": "stream", "x-max-age": "7D", "x-delayed-type": "topic"}}`)
	f.Add(`{"name": "p", "pattern": "^(?!a)", "apply-to": "queues", "definition": {"max-length": 1, "overflow": "drop-head", "expires": 1e3}}`)
	f.Add(`{"source": "x", "destination": "q", "destination_type": "queue", "arguments": {"x-selector": "a > 1", "x-match": "any"}}`)
	f.Add(`{"name": "u", "tags": "a, b", "password_hash": "AAAA", "hashing_algorithm": "rabbit_password_hashing_md5"}`)
	f.Fuzz(func(t *testing.T, text string) {
		hash := func(context.Context, string) (hash fsm.PasswordHash, err error) { return hash, nil }
		missing := func(string) (fsm.QueueKind, error) { return fsm.QueueKind{}, fsm.Refuse(fsm.NotFound, "there is none") }
		tryAs(t, text, func(q Queue) (fsm.Command, error) { return q.Command("", missing) })
		tryAs(t, text, func(p Policy) (*fsm.SetPolicy, error) { return p.Command(false) })
		tryAs(t, text, func(u User) (*fsm.PutUser, error) { return u.Command(t.Context(), hash) })
		tryAs(t, text, Exchange.Command)
		tryAs(t, text, Binding.Command)
	})
}

func tryAs[T any, Command fsm.Command](t *testing.T, text string, command func(T) (Command, error)) {
	var object T
	var cmd Command
	err := Decode([]byte(text), &object)
	if err == nil {
		cmd, err = command(object)
	}
	if err == nil {
		err = cmd.Validate()
	}
	if err != nil && fsm.CodeOf(err) == 0 {
		t.Errorf("as a %T: %v is no refusal", object, err)
	}
}

func TestEverySettingIsWordedAsItIsRead(t *testing.T) {
	minute := fsm.Value{Number: int64(time.Minute)}
	all := fsm.Settings{
		fsm.MessageTTL: minute, fsm.Expires: minute, fsm.ConsumerTimeout: minute, fsm.RetryDelay: minute, fsm.RetryMaxDelay: minute,
		fsm.DedupeWindow: minute, fsm.MaxAge: minute, fsm.MaxLength: {Number: 1}, fsm.MaxLengthBytes: {Number: 2}, fsm.MaxPriority: {Number: 3},
		fsm.DeliveryLimit: {Number: 4}, fsm.DedupeMaxIDs: {Number: 5}, fsm.Overflow: {Number: fsm.RejectPublishDLX}, fsm.SingleActiveConsumer: {Number: 1},
		fsm.DeadLetterExchange: {}, fsm.DeadLetterKey: {Text: "key"}, fsm.AlternateExchange: {Text: "spare"},
	}
	cmd, err := DescribePolicy("/", fsm.Policy{Name: "p", Pattern: ".", Scope: fsm.Everything, Settings: all}).Command(false)
	if err != nil || !maps.Equal(cmd.Settings, all) {
		t.Errorf("the settings came back as %v (%v)", cmd, err)
	}
}

func TestEveryExchangeIsWordedAsItIsRead(t *testing.T) {
	for _, kind := range []fsm.ExchangeKind{
		{Type: routing.Direct, Transient: true}, {Type: routing.Fanout, Internal: true}, {Type: routing.Topic, Delaying: true}, {Type: routing.Headers, AutoDelete: true},
		{Type: routing.ConsistentHash, HashOn: routing.HashInput{Header: "h"}}, {Type: routing.ConsistentHash, HashOn: routing.HashInput{Property: routing.MessageID}},
	} {
		if cmd, err := DescribeExchange(fsm.ExchangeInfo{Name: "x", ExchangeKind: kind}).Command(); err != nil || cmd.ExchangeKind != kind {
			t.Errorf("%+v came back as %+v (%v)", kind, cmd, err)
		}
	}
}
