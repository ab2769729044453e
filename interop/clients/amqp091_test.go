//go:build interop

package clients

import (
	"fmt"
	"reflect"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestAmqp091Go(t *testing.T) {
	t.Parallel()
	urls := startBroker(t).urls()
	for name, flow := range map[string]func(t *testing.T, sender, receiver *amqp.Channel){
		"confirms": goConfirms, "headers": goHeaders, "transaction": goTransaction, "stream": goStream,
	} {
		t.Run(name, func(t *testing.T) { flow(t, openChannel(t, urls[0]), openChannel(t, urls[1])) })
	}
}

func goConfirms(t *testing.T, sender, receiver *amqp.Channel) {
	const messages = 500
	declare(t, sender, "tasks", amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeQuorum})
	publishNumbers(t, sender, "tasks", messages)
	expectNumbers(t, consume(t, receiver, "tasks", nil), 0, messages)
}

func goStream(t *testing.T, sender, receiver *amqp.Channel) {
	const messages, offset = 100, 40
	declare(t, sender, "events", amqp.Table{amqp.QueueTypeArg: amqp.QueueTypeStream})
	publishNumbers(t, sender, "events", messages)
	expectNumbers(t, consume(t, receiver, "events", amqp.Table{"x-stream-offset": "first"}), 0, messages)
	expectNumbers(t, consume(t, receiver, "events", amqp.Table{"x-stream-offset": offset}), offset, messages)
}

func goHeaders(t *testing.T, sender, receiver *amqp.Channel) {
	headers := amqp.Table{
		"int8": int8(-8), "byte": byte(200), "int16": int16(-300), "int32": int32(70_000), "int64": int64(1) << 40,
		"float32": float32(1.5), "float64": 2.25, "decimal": amqp.Decimal{Scale: 2, Value: 995}, "time": time.Unix(1_700_000_000, 0),
		"text": "世界", "bytes": []byte{0xff, 0}, "nothing": nil, "table": amqp.Table{"list": []any{true, "two"}},
	}
	declare(t, sender, "typed", nil)
	check(t, sender.PublishWithContext(t.Context(), "", "typed", false, false, amqp.Publishing{Headers: headers}))
	if got := next(t, consume(t, receiver, "typed", nil)).Headers; !reflect.DeepEqual(got, headers) {
		t.Errorf("got the headers %#v, want %#v", got, headers)
	}
}

func goTransaction(t *testing.T, sender, receiver *amqp.Channel) {
	declare(t, sender, "payments", nil)
	check(t, sender.Tx())
	check(t, sender.PublishWithContext(t.Context(), "", "payments", false, false, amqp.Publishing{Body: []byte("rolled back")}))
	check(t, sender.TxRollback())
	check(t, sender.PublishWithContext(t.Context(), "", "payments", false, false, amqp.Publishing{Body: []byte("committed")}))
	check(t, sender.TxCommit())
	if got := next(t, consume(t, receiver, "payments", nil)).Body; string(got) != "committed" {
		t.Errorf("got %q, want the committed message", got)
	}
}

func openChannel(t *testing.T, url string) *amqp.Channel {
	t.Helper()
	conn, err := amqp.Dial(url)
	check(t, err)
	t.Cleanup(func() { check(t, conn.Close()) })
	channel, err := conn.Channel()
	check(t, err)
	return channel
}

func declare(t *testing.T, channel *amqp.Channel, queue string, arguments amqp.Table) {
	t.Helper()
	_, err := channel.QueueDeclare(queue, true, false, false, false, arguments)
	check(t, err)
}

// publishNumbers returns once the numbers from 0 are all confirmed.
func publishNumbers(t *testing.T, channel *amqp.Channel, queue string, count int) {
	t.Helper()
	check(t, channel.Confirm(false))
	confirms := channel.NotifyPublish(make(chan amqp.Confirmation, count))
	for n := range count {
		check(t, channel.PublishWithContext(t.Context(), "", queue, false, false, amqp.Publishing{Body: fmt.Append(nil, n)}))
	}
	for range count {
		if confirm := next(t, confirms); !confirm.Ack {
			t.Fatalf("message %d was refused", confirm.DeliveryTag)
		}
	}
}

func consume(t *testing.T, channel *amqp.Channel, queue string, arguments amqp.Table) <-chan amqp.Delivery {
	t.Helper()
	check(t, channel.Qos(10, 0, false))
	deliveries, err := channel.Consume(queue, "", false, false, false, false, arguments)
	check(t, err)
	return deliveries
}

func expectNumbers(t *testing.T, deliveries <-chan amqp.Delivery, from, to int) {
	t.Helper()
	for n := from; n < to; n++ {
		delivery := next(t, deliveries)
		if string(delivery.Body) != fmt.Sprint(n) {
			t.Fatalf("got %q, want %d", delivery.Body, n)
		}
		check(t, delivery.Ack(false))
	}
}

func next[T any](t *testing.T, items <-chan T) (item T) {
	t.Helper()
	var open bool
	select {
	case item, open = <-items:
		if !open {
			t.Fatal("the channel closed")
		}
	case <-time.After(30 * time.Second):
		t.Fatal("nothing came")
	}
	return item
}
