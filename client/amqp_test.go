package client_test

import (
	"context"
	"crypto/rand"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
)

// besideAMQP is setUp, with a RabbitMQ client's confirming channel on the same virtual host.
func besideAMQP(t *testing.T) (context.Context, *client.Conn, client.Queue, *amqp.Channel) {
	t.Helper()
	vhost, url := freshVHost(t)
	other, err := amqp.DialConfig(amqpURL, amqp.Config{Vhost: vhost})
	ok(t, err)
	t.Cleanup(func() { _ = other.Close() })
	ch, err := other.Channel()
	ok(t, err)
	ok(t, ch.Confirm(false))
	conn := dial(t, url)
	return bounded(t), conn, declare(t, conn, "q"), ch
}

func publishAMQP(t *testing.T, ch *amqp.Channel, exchange, key string, m amqp.Publishing) {
	t.Helper()
	confirmation, err := ch.PublishWithDeferredConfirm(exchange, key, false, false, m)
	ok(t, err)
	stored, err := confirmation.WaitContext(bounded(t))
	ok(t, err)
	equal(t, stored, true)
}

func getAMQP(t *testing.T, ch *amqp.Channel, queue string) (d amqp.Delivery) {
	t.Helper()
	eventually(t, "a message is ready", func() (found bool) {
		var err error
		d, found, err = ch.Get(queue, false)
		ok(t, err)
		return found
	})
	return d
}

func sameHeaders(t *testing.T, got, want client.Table) {
	t.Helper()
	if !client.Nested(got).Equal(client.Nested(want)) {
		t.Fatalf("got the headers %v; want %v", got, want)
	}
}

func TestMessagesCrossProtocolsWhole(t *testing.T) {
	ctx, _, q, ch := besideAMQP(t)
	at := time.Unix(1_700_000_000, 0)
	sent := amqp.Publishing{
		ContentType: "text/plain", ContentEncoding: "gzip", DeliveryMode: 2, Priority: 3, CorrelationId: "c", ReplyTo: "r", Expiration: "60000",
		MessageId: "m", Timestamp: at, Type: "order", UserId: "guest", AppId: "shop", Body: []byte{0, 0xff},
		Headers: amqp.Table{
			"text": "é", "int": int64(math.MinInt64), "float": 1.5, "bool": true, "bytes": []byte{0xff}, "time": at, "null": nil,
			"list": []any{"a", amqp.Table{"n": int64(1)}},
		},
	}
	publishAMQP(t, ch, "", "q", sent)
	m := &get(t, q).Message
	sameHeaders(t, m.Headers, client.Table{
		"text": client.Text("é"), "int": client.Int(math.MinInt64), "float": client.Float(1.5), "bool": client.Bool(true),
		"bytes": client.Bytes([]byte{0xff}), "time": client.Time(at), "null": {},
		"list": client.List(client.Text("a"), client.Nested(client.Table{"n": client.Int(1)})),
	})
	equal(t, *m.Details, client.Details{ContentEncoding: "gzip", Type: "order", AppID: "shop", UserID: "guest", Timestamp: 1_700_000_000, DeliveryMode: 2})
	equal(t, m.Details.Timestamp.Time(), at.UTC())
	equal(t, []any{m.ContentType, m.Priority, m.CorrelationID, m.ReplyTo, *m.TTL, m.ID}, []any{"text/plain", uint8(3), "c", "r", time.Minute, "m"})

	ok(t, q.Publish(ctx, m.Body, client.PropertiesOf(m)))
	d := getAMQP(t, ch, "q")
	equal(t, amqp.Publishing{
		ContentType: d.ContentType, ContentEncoding: d.ContentEncoding, DeliveryMode: d.DeliveryMode, Priority: d.Priority,
		CorrelationId: d.CorrelationId, ReplyTo: d.ReplyTo, Expiration: d.Expiration, MessageId: d.MessageId, Timestamp: d.Timestamp,
		Type: d.Type, UserId: d.UserId, AppId: d.AppId, Body: d.Body, Headers: d.Headers,
	}, sent)

	publishAMQP(t, ch, "", "q", amqp.Publishing{Headers: amqp.Table{"x-order-key": "k"}})
	plain := get(t, q)
	equal(t, []any{plain.Details, plain.OrderKey}, []any{(*client.Details)(nil), "k"})
}

func TestUserIDIsTheLoginOrNothing(t *testing.T) {
	ctx, _, q := setUp(t)
	foreign := client.Details{UserID: "ann", AppID: "shop"}
	copied := client.PropertiesOf(&client.Message{Details: &foreign})
	fails(t, q.Publish(ctx, nil, client.WithDetails(foreign)), client.ErrForbidden)
	fails(t, q.Publish(ctx, nil, copied, client.WithDetails(foreign)), client.ErrForbidden)
	fails(t, errOf(q.Prepare(ctx, "g", nil, client.WithDetails(foreign))), client.ErrForbidden)
	notSent(t, q.Publish(ctx, nil, client.WithDetails(client.Details{Type: "\xff"})), client.ErrInvalid)
	ok(t, q.Publish(ctx, nil, copied))
	equal(t, *get(t, q).Details, client.Details{AppID: "shop"})
}

func TestAnImpersonatorGivesAnyUserID(t *testing.T) {
	vhost, url := freshVHost(t)
	ctx, owner, name := bounded(t), dial(t, url), rand.Text()
	q := declare(t, owner, "q")
	ok(t, owner.Admin().CreateUser(ctx, name, "secret", "impersonator"))
	ok(t, owner.Admin().Grant(ctx, name, client.Permissions{VHost: vhost, Write: ".*"}))

	ok(t, dial(t, urlFor(url, name+":secret", vhost)).Queue("q").Publish(ctx, nil, client.WithDetails(client.Details{UserID: "ann"})))
	equal(t, get(t, q).Details.UserID, "ann")

	relay, err := amqp.DialConfig(amqpURL, amqp.Config{Vhost: vhost, SASL: []amqp.Authentication{&amqp.PlainAuth{Username: name, Password: "secret"}}})
	ok(t, err)
	t.Cleanup(func() { _ = relay.Close() })
	ch, err := relay.Channel()
	ok(t, err)
	ok(t, ch.Confirm(false))
	publishAMQP(t, ch, "", "q", amqp.Publishing{UserId: "bob"})
	equal(t, get(t, q).Details.UserID, "bob")
}

func TestWhatProtobufRefusesBreaksNoReader(t *testing.T) {
	ctx, conn, q, ch := besideAMQP(t)
	const bad, spelt, farOff = "a\xff", `a\xff`, 1_700_000_000_000
	stream, err := conn.DeclareStream(ctx, "s")
	ok(t, err)
	ok(t, errOf(ch.QueueDeclare("dying", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "amq.direct", "x-dead-letter-routing-key": bad, "x-message-ttl": 0})))
	ok(t, ch.QueueBind("dying", bad, "amq.fanout", false, amqp.Table{bad: bad}))
	ok(t, ch.QueueBind("q", bad, "amq.direct", false, nil))
	ok(t, ch.QueueBind("s", bad, "amq.direct", false, nil))
	sent := amqp.Publishing{
		MessageId: bad, ContentType: bad, Type: strings.Repeat("\xff", 255), Timestamp: time.Unix(farOff, 0),
		Headers: amqp.Table{bad: "name", "a\xfe": "other", "value": bad, "list": []any{amqp.Table{bad: bad}}, "time": time.Unix(farOff, 0), "x-order-key": bad},
	}
	publishAMQP(t, ch, "amq.fanout", bad, sent)
	check := func(m *client.Message) {
		t.Helper()
		sameHeaders(t, m.Headers, client.Table{
			spelt: client.Text("name"), `a\xfe`: client.Text("other"), "value": client.Bytes([]byte(bad)), "time": client.Int(farOff),
			"list": client.List(client.Nested(client.Table{spelt: client.Bytes([]byte(bad))})),
		})
		equal(t, []string{m.Key, m.ID, m.ContentType, m.OrderKey, m.Deaths[0].Key}, []string{spelt, spelt, spelt, spelt, spelt})
		equal(t, *m.Details, client.Details{Type: strings.Repeat(`\xff`, 63), Timestamp: farOff})
	}
	eventually(t, "the dead letter has come", func() bool { return info(t, q).Ready == 1 })
	for peeked, err := range q.Peek(ctx) {
		ok(t, err)
		check(&peeked.Message)
	}
	consumed := make(chan *client.Message, 1)
	reading, stopReading := context.WithCancel(ctx)
	ok(t, stream.Read(reading, func(_ context.Context, r *client.Record) error {
		consumed <- &r.Message
		stopReading()
		return nil
	}))
	check(receive(t, consumed))
	consuming, stop := context.WithCancel(ctx)
	ok(t, q.Consume(consuming, func(_ context.Context, m *client.Message) error {
		consumed <- m
		stop()
		return client.ErrRelease
	}))
	check(receive(t, consumed))
	got := get(t, q)
	check(&got.Message)
	ok(t, q.Publish(ctx, nil, client.PropertiesOf(&got.Message)))

	bindings, err := conn.Bindings(ctx)
	ok(t, err)
	equal(t, []string{bindings[0].Key, bindings[1].Key, bindings[2].Key}, []string{spelt, spelt, spelt})
	ok(t, errOf(conn.Queues(ctx)))
	sent.Headers["x-deliver-after"] = 60_000
	publishAMQP(t, ch, "amq.direct", bad, sent)
	var scheduled []string
	for m, err := range conn.Scheduled(ctx) {
		ok(t, err)
		scheduled = append(scheduled, m.ID, m.Key)
	}
	equal(t, scheduled, []string{spelt, spelt})
}

func TestHistoryOfDeathsCrossesProtocols(t *testing.T) {
	ctx, conn, q, ch := besideAMQP(t)
	second := declare(t, conn, "second", client.DeadLetterQueue("q"))
	ok(t, errOf(ch.QueueDeclare("first", true, false, false, false, amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "second"})))
	ok(t, conn.Queue("first").Publish(ctx, nil, client.TTL(time.Hour), client.WithDetails(client.Details{AppID: "shop"})))
	ok(t, getAMQP(t, ch, "first").Reject(false))
	m := get(t, second)
	equal(t, m.Deaths, []client.Death{{Queue: "first", Reason: client.ReasonRejected, Count: 1, Time: m.Deaths[0].Time, Key: "first", TTL: new(time.Hour)}})
	ok(t, m.Reject(ctx))

	d := getAMQP(t, ch, q.Name())
	history := d.Headers["x-death"].([]any)
	equal(t, []any{d.AppId, len(history), d.Headers["x-first-death-queue"], d.Headers["x-last-death-queue"]}, []any{"shop", 2, "first", "second"})
	equal(t, history[1].(amqp.Table), amqp.Table{
		"queue": "first", "reason": "rejected", "count": int64(1), "time": time.Unix(m.Deaths[0].Time.Unix(), 0),
		"exchange": "", "routing-keys": []any{"first"}, "original-expiration": "3600000",
	})
}

func TestLargestHeadersReachAnAMQPConsumer(t *testing.T) {
	ctx, _, q, ch := besideAMQP(t)
	numbers := client.Header("list", client.List(slices.Repeat([]client.Value{client.Int(1)}, 32_000)...))
	fails(t, q.Publish(ctx, nil, numbers), client.ErrTooLarge)
	long := strings.Repeat("x", 255)
	size := 128 << 10
	for ; ; size -= 16 {
		err := q.Publish(ctx, nil, client.Header("h", client.Text(strings.Repeat("x", size))), client.ID(long), client.OrderKey(long),
			client.TTL(time.Hour), client.Priority(1), client.WithDetails(client.Details{Type: long, Timestamp: 1, DeliveryMode: 2}))
		if err == nil {
			break
		}
		fails(t, err, client.ErrTooLarge)
	}
	equal(t, len(getAMQP(t, ch, "q").Headers["h"].(string)), max(size, 127<<10))
}

func TestDeclarationsFitAcrossProtocols(t *testing.T) {
	ctx, conn, q, ch := besideAMQP(t)
	ok(t, errOf(ch.QueueDeclare("q", false, false, false, false, nil)))
	equal(t, info(t, q).Dialect, client.Dialect{})
	ok(t, errOf(ch.QueueDeclare("classic", false, false, false, false, amqp.Table{"x-message-ttl": 1000})))
	equal(t, info(t, declare(t, conn, "classic", client.MessageTTL(time.Second))).Dialect, client.Dialect{Type: "classic", Transient: true})
	fails(t, errOf(conn.DeclareQueue(ctx, "classic")), client.ErrConflict)
	ok(t, errOf(ch.QueueDeclare("quorum", true, false, false, false, amqp.Table{"x-queue-type": "quorum"})))
	equal(t, info(t, declare(t, conn, "quorum")).Dialect, client.Dialect{Type: "quorum"})

	delayed := amqp.Table{"x-delayed-type": "topic"}
	ok(t, ch.ExchangeDeclare("x1", "x-delayed-message", false, false, false, false, delayed))
	ok(t, errOf(conn.DeclareExchange(ctx, "x1", client.Topic)))
	ok(t, errOf(conn.DeclareExchange(ctx, "x2", client.Topic)))
	ok(t, ch.ExchangeDeclare("x2", "topic", false, false, false, false, nil))
	ok(t, ch.ExchangeDeclare("x2", "topic", true, false, false, false, nil))
	exchanges, err := conn.Exchanges(ctx)
	ok(t, err)
	x1, x2 := exchanges[len(exchanges)-2], exchanges[len(exchanges)-1]
	equal(t, []bool{x1.Transient, x1.Delaying, x2.Transient, x2.Delaying}, []bool{true, true, false, false})
	if err := ch.ExchangeDeclare("x2", "x-delayed-message", true, false, false, false, delayed); err == nil {
		t.Fatal("an exchange that delays nothing passed for one that does")
	}
}

func TestConsistentHashIsTheSameOverBothProtocols(t *testing.T) {
	ctx, conn, q, ch := besideAMQP(t)
	ok(t, ch.ExchangeDeclare("x", "x-consistent-hash", true, false, false, false, amqp.Table{"hash-property": "correlation_id"}))
	x, err := conn.DeclareExchange(ctx, "x", client.ConsistentHash, client.HashCorrelationID)
	ok(t, err)
	fails(t, errOf(conn.DeclareExchange(ctx, "x", client.ConsistentHash, client.HashHeader("h"))), client.ErrConflict)
	fails(t, errOf(conn.DeclareExchange(ctx, "y", client.ConsistentHash, client.HashProperty(257))), client.ErrInvalid)
	fails(t, q.Bind(ctx, "x", "heavy"), client.ErrInvalid)
	other := declare(t, conn, "other")
	ok(t, q.Bind(ctx, "x", "1"))
	ok(t, ch.QueueBind("other", "1", "x", false, nil))
	const ids = 12
	for n := range ids {
		id := strconv.Itoa(n)
		publishAMQP(t, ch, "x", "a", amqp.Publishing{CorrelationId: id})
		ok(t, x.Publish(ctx, "b", nil, client.CorrelationID(id), client.Delay(time.Millisecond)))
	}
	eventually(t, "all have come", func() bool { return info(t, q).Ready+info(t, other).Ready == 2*ids })
	counts := map[string]int{}
	for m, err := range q.Peek(ctx) {
		ok(t, err)
		counts[m.CorrelationID]++
	}
	if len(counts) == 0 || len(counts) == ids || 2*len(counts) != info(t, q).Ready {
		t.Fatalf("one of two queues has the ids %v; want some of them, each twice", counts)
	}
}
