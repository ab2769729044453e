//go:build interop

package clients

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
)

// These tests have RocketMQ's client on one side, and on the other what only Ferry has.

func TestRocketMQWithFerry(t *testing.T) {
	skipInShortRun(t)
	forEachRocketMQClient(t, func(t *testing.T, c rocketMQClient) {
		b := startFerry(t)
		java := c.start(t, b.nameServers())
		conn, err := client.Dial(t.Context(), b.URL())
		check(t, err)
		t.Cleanup(func() { check(t, conn.Close()) })
		t.Run("every-level", func(t *testing.T) { testEveryLevel(t, java, conn) })
		t.Run("repeated-commit", func(t *testing.T) { java.do(t, "repeated-commit") })
		t.Run("to-others", func(t *testing.T) { testToOthers(t, java, b, conn) })
		t.Run("from-others", func(t *testing.T) { testFromOthers(t, java, b, conn) })
	})
}

func TestRocketMQFailover(t *testing.T) {
	skipInShortRun(t)
	forEachRocketMQClient(t, func(t *testing.T, c rocketMQClient) {
		for role, fromLeader := range map[string]int{"leader": 0, "follower": 1} {
			t.Run(role, func(t *testing.T) {
				b := startFerry(t)
				java := c.start(t, b.nameServers())
				java.do(t, "begin load")
				java.do(t, "await-load")
				b.Kill((b.Leader() + fromLeader) % len(b.Nodes))
				java.do(t, "await-load")
				java.do(t, "end-load")
				java.do(t, "finish load")
			})
		}
	})
}

// testEveryLevel reads the delays that are too long to wait for from the schedule.
func testEveryLevel(t *testing.T, java dialogue, conn *client.Conn) {
	before := time.Now()
	java.do(t, "send-every-level")
	after := time.Now()
	var due []time.Time
	for message, err := range conn.Scheduled(t.Context()) {
		check(t, err)
		due = append(due, message.DeliverAt)
	}
	slices.SortFunc(due, time.Time.Compare)
	delays := strings.Fields("30s 1m 2m 3m 4m 5m 6m 7m 8m 9m 10m 20m 30m 1h 2h 2h")
	if len(due) != len(delays) {
		t.Fatalf("%d messages are scheduled, want %d", len(due), len(delays))
	}
	for i, text := range delays {
		delay, err := time.ParseDuration(text)
		check(t, err)
		if sent := due[i].Add(-delay); sent.Before(before) || sent.After(after) {
			t.Errorf("level %d is due in %v, want %v", i+4, due[i].Sub(after), delay)
		}
	}
}

// The properties of messages that cross protocols.
var crossing = map[string]string{"TAGS": "paid", "KEYS": "order-1 customer-7", "region": "asia"}

func testToOthers(t *testing.T, java dialogue, b broker, conn *client.Conn) {
	java.do(t, "to-others")
	records := make(chan *client.Record, 4)
	go conn.Stream("to-others").Read(t.Context(), func(_ context.Context, record *client.Record) error { //nolint:errcheck // It ends with the test.
		records <- record
		return nil
	})
	channel := openChannel(t, b.urls()[0])
	deliveries := consume(t, channel, "to-others", amqp.Table{"x-stream-offset": "first"})
	for _, body := range []string{"plain", strings.Repeat("LZ4", 1<<20), strings.Repeat("ZSTD", 1<<20), strings.Repeat("ZLIB", 1<<20)} {
		record, delivery := next(t, records), next(t, deliveries)
		if string(record.Body) != body || string(delivery.Body) != body {
			t.Errorf("got %.12q over gRPC and %.12q over AMQP, want %.12q", record.Body, delivery.Body, body)
		}
		for name, value := range crossing {
			if body == "plain" && (!record.Headers[name].Equal(client.Text(value)) || delivery.Headers[name] != value) {
				t.Errorf("%s is %v over gRPC and %v over AMQP, want %s", name, record.Headers[name], delivery.Headers[name], value)
			}
		}
	}
}

func testFromOthers(t *testing.T, java dialogue, b broker, conn *client.Conn) {
	stream, err := conn.DeclareStream(t.Context(), "from-others")
	check(t, err)
	var options []client.PublishOption
	headers := amqp.Table{}
	for name, value := range crossing {
		options, headers[name] = append(options, client.Header(name, client.Text(value))), value
	}
	check(t, stream.Publish(t.Context(), []byte("not picked"), client.Tag("placed")))
	check(t, stream.Publish(t.Context(), []byte("gRPC"), options...))
	check(t, openChannel(t, b.urls()[0]).PublishWithContext(t.Context(), "", "from-others", false, false, amqp.Publishing{Headers: headers, Body: []byte("AMQP")}))
	java.do(t, "from-others")

	check(t, stream.PublishBatch(t.Context(), [][]byte{[]byte("one"), []byte("two")}))
	var groups []client.GroupInfo
	check(t, json.Unmarshal([]byte(b.ferry(t, "", "group", "list", "from-others", "--json")), &groups))
	if len(groups) != 1 || groups[0].Name != "readers" || groups[0].Lag != 2 {
		t.Errorf("the groups are %+v, want readers with a lag of 2", groups)
	}
}
