package rocketmq_test

import (
	"bytes"
	"compress/zlib"
	"context"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/ferrytest"
)

func compress(t *testing.T, codec, plain string) string {
	var packed bytes.Buffer
	w := map[string]io.WriteCloser{"zlib": zlib.NewWriter(&packed), "lz4": lz4.NewWriter(&packed), "zstd": must(zstd.NewWriter(&packed))(t)}[codec]
	must(io.WriteString(w, plain))(t)
	check(t, w.Close())
	return packed.String()
}

func amqpChannel(t *testing.T, url string) *amqp.Channel {
	conn := must(amqp.Dial(url))(t)
	t.Cleanup(func() { _ = conn.Close() })
	return must(conn.Channel())(t)
}

func TestOtherProtocolsReadATopic(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	p, plain := connect(t, cluster.RocketMQAddress(0)), strings.Repeat("a long body ", 1000)
	for codec, sysFlag := range map[string]string{"zlib": "769", "lz4": "257", "zstd": "513"} {
		p.expect(0, send("orders", compress(t, codec, plain), "TAGS", "a", "KEYS", "k1 k2", "city", "Zürich", "UNIQ_KEY", "ID").with("f", sysFlag))
	}
	p.expect(0, send("orders", "filtered out", "TAGS", "b"))
	again := p.expect(0, pull("orders", 0)).records(t)[0]
	equal(t, "the record's compression and body", fmt.Sprint(again.fixed.SysFlag, again.body == plain), "0 true")

	ctx, stop := context.WithTimeout(t.Context(), patience)
	defer stop()
	count := 0
	check(t, dial(t, cluster.URL()).Stream("orders").Read(ctx, func(_ context.Context, r *client.Record) error {
		equal(t, "the message over gRPC", fmt.Sprintln(string(r.Body) == plain, r.ID, r.Details, len(r.Headers)), "true ID <nil> 4\n")
		if count++; count == 3 {
			stop()
		}
		return nil
	}, client.Where("TAGS = 'a' AND KEYS = 'k1 k2' AND city = 'Zürich'")))
	equal(t, "the messages over gRPC", count, 3)

	ch := amqpChannel(t, cluster.AMQPURL(0))
	check(t, ch.Qos(1, 0, false))
	d := <-must(ch.Consume("orders", "", false, false, false, false, amqp.Table{"x-stream-offset": "first"}))(t)
	equal(t, "the message over AMQP", fmt.Sprintln(string(d.Body) == plain, d.MessageId, d.Headers["TAGS"], d.Headers["KEYS"], d.Headers["city"]),
		"true ID a k1 k2 Zürich\n")
}

func TestRocketMQReadsWhatOtherProtocolsWrite(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	ctx, p := t.Context(), connect(t, cluster.RocketMQAddress(0))
	stream := must(dial(t, cluster.URL()).DeclareStream(ctx, "orders"))(t)
	check(t, stream.Publish(ctx, []byte("grpc"), client.Tag("a"), client.ID("id1"), client.Header("big", client.Text(strings.Repeat("x", 40_000)))))
	got := p.expect(0, pull("orders", 0).with("subscription", "a")).records(t)[0]
	equal(t, "from gRPC", fmt.Sprintln(got.body, got.properties, got.fixed.Born == got.fixed.Stored), "grpc map[FERRY_OMITTED_HEADERS:1 TAGS:a UNIQ_KEY:id1] true\n")
	p.expect(0, request(36, "offset", fmt.Sprint(got.fixed.Locator), "group", "g", "delayLevel", "-1"))
	equal(t, "its id as a dead letter", p.expect(0, pull("%DLQ%g", 0)).records(t)[0].properties["UNIQ_KEY"], "id1")

	check(t, amqpChannel(t, cluster.AMQPURL(0)).Publish("", "orders", false, false, amqp.Publishing{Body: []byte("amqp"), Headers: amqp.Table{
		"n": 7, "ok": true, "price": 1.5, "list": []any{1}, "forged": "x\x02TAGS\x01b",
	}}))
	got = p.expect(0, pull("orders", 1).with("subscription", "n = 7", "expressionType", "SQL92")).records(t)[0]
	equal(t, "from AMQP", fmt.Sprintln(got.body, got.properties), "amqp map[FERRY_OMITTED_HEADERS:2 n:7 ok:true price:1.5]\n")

	check(t, stream.Publish(ctx, nil))
	got = p.expect(0, pull("orders", 2)).records(t)[0]
	plain := must(io.ReadAll(must(zlib.NewReader(strings.NewReader(got.body)))(t)))(t)
	equal(t, "an empty body's sysFlag, and its size once inflated", fmt.Sprint(got.fixed.SysFlag, len(plain)), "1 0")

	check(t, stream.Publish(ctx, make([]byte, 16<<20)))
	if remark := p.expect(1, pull("orders", 3)).Remark; !strings.Contains(remark, "offset 3") {
		t.Errorf("a message that fits in no frame gives %q", remark)
	}
}
