package rocketmq_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/ferrytest"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestBadInputCostsOnlyItsOwnConnection(t *testing.T) {
	t.Parallel()
	cluster := proctest.StartCluster(t, 1)
	bystander := connect(t, cluster.RocketMQAddress(0))
	bystander.expect(0, send("orders", "before"))
	withHeader := func(encoding int, header string) []byte {
		return slices.Concat(long(4+len(header)), long(encoding<<24|len(header)), []byte(header))
	}
	for _, data := range [][]byte{
		[]byte("GET / HTTP/1.1\r\n\r\n"), {0x16, 3, 1, 2, 0}, long(0), long(-1), long(16<<20 + 1), slices.Concat(long(4), long(5)),
		withHeader(2, "{}"), withHeader(1, "short"), withHeader(0, ""), withHeader(0, `{"code":10`), withHeader(0, `{"code":"ten"}`),
		withHeader(0, `{"a":`+strings.Repeat("[", 100_000)), withHeader(0, `{"extFields":{`+strings.Repeat(`"a":"b",`, 100)+`"a":"b"}}`),
	} {
		p := connect(t, cluster.RocketMQAddress(0))
		must(p.socket.Write(data))(t)
		p.awaitClose()
	}

	p := connect(t, cluster.RocketMQAddress(0))
	must(dial(t, cluster.URL()).DeclareQueue(t.Context(), "jobs"))(t)
	for _, f := range []frame{
		send("", "x"), send(strings.Repeat("t", 128), "x"), send("jobs", "x"), send("orders", "x").with("e", "one"),
		send("orders", strings.Repeat("x", 16<<20-1000)), send("orders", "x", "big", strings.Repeat("x", 32_767)),
		send("orders", "x", strings.Repeat("n", 256), "x"), batch(), batch(member("x", "TRAN_MSG", "true")),
		send("orders", "not zlib").with("f", "1"), send("orders", "x").with("f", "1793"),
		send("orders", compress(t, "zlib", strings.Repeat("x", 17<<20))).with("f", "1"),
		send("orders", compress(t, "zstd", strings.Repeat("x", 17<<20))).with("f", "513"),
	} {
		p.expect(13, f)
	}
	for _, f := range []frame{
		request(34).carrying("{"), request(34).carrying("{}"), request(41).carrying(`{"mqSet":[{"queueId":-1}]}`), request(11), request(33),
		pull("orders", 0).with("queueId", "4"), offset(15, "g").with("commitOffset", "-1"), offset(15, "g").with("commitOffset", "2"),
		beat("c", strings.Repeat("g", 121), "TAG", "*"),
	} {
		p.expect(1, f)
	}
	p.expect(3, request(200050))
	p.expect(3, request(200050))
	equal(t, "the log's lines about it", strings.Count(cluster.Log(0), "request_code=200050"), 1)
	bystander.expect(0, send("orders", "after"))
	equal(t, "what was stored", bystander.expect(0, pull("orders", 0)).bodies(t), "before after")
}

func TestTopicsAreManagedAsMqadminDoes(t *testing.T) {
	t.Parallel()
	p := connect(t, ferrytest.StartCluster(t, 1).RocketMQAddress(0))
	create := request(17, "topic", "orders", "readQueueNums", "8", "writeQueueNums", "8", "perm", "6")
	p.expect(0, create)
	p.expect(0, create)
	for _, f := range []frame{create.with("readQueueNums", "4", "writeQueueNums", "4"), create.with("readQueueNums", "4"), create.with("perm", "2")} {
		p.expect(1, f)
	}
	equal(t, "the topics", string(p.expect(0, request(206)).body), `{"topicList":["orders"]}`)
	p.expect(0, request(25).carrying("enablePropertyFilter=true\n"))
	p.expect(1, request(25).carrying("enablePropertyFilter=false\n"))
	p.expect(0, request(215, "topic", "orders"))
	p.expect(0, request(216, "topic", "orders"))
	p.expect(17, request(105, "topic", "orders"))
}
