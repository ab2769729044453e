package rabbitmq

import (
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
