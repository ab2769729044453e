package rocketmq_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/ferrytest"
)

func TestSendThroughOneNodeAndPullThroughAnother(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 3)
	producer, consumer := connect(t, cluster.RocketMQAddress(0)), connect(t, cluster.RocketMQAddress(1))
	producer.expect(17, request(105, "topic", "orders"))
	sent := producer.expect(0, send("orders", "one", "TAGS", "a", "WAIT", "true", "UNIQ_KEY", "ID1").with("e", "6", "h", "-5"))
	equal(t, "the queue and offset", sent.Fields["queueId"]+" "+sent.Fields["queueOffset"], "2 0")

	route := string(consumer.expect(0, request(105, "topic", "orders")).body)
	for _, part := range []string{
		fmt.Sprintf(`{"brokerAddrs":{0:%q,1:%q,2:%q},"brokerName":"ferry",`, cluster.RocketMQAddress(1), cluster.RocketMQAddress(0), cluster.RocketMQAddress(2)),
		fmt.Sprintf(`{"brokerAddrs":{0:%q},"brokerName":"ferry-2",`, cluster.RocketMQAddress(2)),
		`{"brokerName":"ferry","perm":6,"readQueueNums":4,`, `{"brokerName":"ferry-1","perm":2,"readQueueNums":4,`,
	} {
		if !strings.Contains(route, part) {
			t.Errorf("the route %s lacks %s", route, part)
		}
	}

	got := consumer.expect(0, pull("orders", 0).with("queueId", "2")).records(t)[0]
	equal(t, "the message", fmt.Sprintln(got.topic, got.body, got.properties, int32(got.fixed.Flag), got.fixed.Born, got.fixed.Queue),
		"orders one map[TAGS:a UNIQ_KEY:ID1] -5 1234 2\n")
	equal(t, "the commit-log offset", fmt.Sprint(got.fixed.Locator), sent.locator())

	waiting := consumer.start(pull("orders", 0))
	sent = producer.expect(0, batch("orders", member("a"), member("b", "KEYS", "k")))
	equal(t, "the batch's ids", strings.Count(sent.Fields["msgId"], ","), 1)
	equal(t, "the batch", consumer.await(0, waiting).bodies(t), "a b")
}
