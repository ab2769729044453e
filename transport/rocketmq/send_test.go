package rocketmq_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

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
	sent = producer.expect(0, batch(member("a"), member("b", "KEYS", "k")))
	equal(t, "the batch's ids", strings.Count(sent.Fields["msgId"], ","), 1)
	equal(t, "the batch", consumer.await(0, waiting).bodies(t), "a b")
}

func TestPipelinedSendsKeepTheirOrder(t *testing.T) {
	t.Parallel()
	p := connect(t, ferrytest.StartCluster(t, 1).RocketMQAddress(0))
	var answers []<-chan frame
	for i := range 3000 {
		if i%100 == 0 { // A refusal among them costs the others nothing.
			defer p.await(13, p.start(batch(member("whole"), member("cut short")[:20])))
		}
		answers = append(answers, p.start(send("orders", fmt.Sprint(i))))
	}
	for i, answer := range answers {
		equal(t, "the offset", p.await(0, answer).Fields["queueOffset"], fmt.Sprint(i))
	}
	equal(t, "the last messages", p.expect(0, pull("orders", 2998)).bodies(t), "2998 2999")
}

func TestABatchOfFourMebibytesInSmallMessages(t *testing.T) {
	t.Parallel()
	p := connect(t, ferrytest.StartCluster(t, 1).RocketMQAddress(0))
	members := make([]string, 25_000)
	for i := range members {
		members[i] = member(fmt.Sprintf("%0145d", i))
	}
	ids := strings.Split(p.expect(0, batch(members...)).Fields["msgId"], ",")
	equal(t, "the number of ids", len(slices.Compact(slices.Clone(ids))), len(members))
	last := p.expect(0, request(33, "offset", frame{Fields: fields{"msgId": ids[24_999]}}.locator())).records(t)[0]
	equal(t, "the last message", fmt.Sprint(last.fixed.Offset, last.fixed.Flag, " ", strings.TrimLeft(last.body, "0")), "24999 7 24999")
}

func TestWhatWasSentBeforeHangingUpCounts(t *testing.T) {
	t.Parallel()
	address := ferrytest.StartCluster(t, 1).RocketMQAddress(0)
	brief := connect(t, address)
	brief.start(send("orders", "parting").oneway())
	check(t, brief.socket.Close())
	p := connect(t, address)
	p.expect(0, request(17, "topic", "orders", "readQueueNums", "4", "writeQueueNums", "4"))
	equal(t, "the message", p.expect(0, pull("orders", 0)).bodies(t), "parting")
}

func TestDelays(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	p, began := connect(t, cluster.RocketMQAddress(0)), time.Now()
	p.expect(0, send("later", "never", "DELAY", "19"))
	p.expect(0, send("later", "level", "DELAY", "1", "TIMER_DELAY_SEC", "9999"))
	p.expect(0, send("later", "seconds", "DELAY", "0", "TIMER_DELAY_SEC", "1", "TIMER_DELAY_MS", "9999999"))
	p.expect(0, send("later", "millis", "TIMER_DELAY_MS", "1000"))
	p.expect(0, send("later", "at", "TIMER_DELIVER_MS", fmt.Sprint(began.UnixMilli()+1000)))
	p.expect(0, send("later", "past", "TIMER_DELIVER_MS", "1"))
	p.expect(13, send("later", "bad", "TIMER_DELAY_MS", "soon"))
	p.expect(13, send("later", "far", "TIMER_DELAY_SEC", "9223372036854775807"))
	var got []string
	for len(got) < 5 {
		for _, r := range p.expect(0, pull("later", len(got))).records(t) {
			if got = append(got, r.body); r.body != "past" && int64(r.fixed.Stored) < began.UnixMilli()+1000 || r.properties["DELAY"] != "" {
				t.Errorf("%q came early, or with its level: %+v", r.body, r)
			}
		}
	}
	slices.Sort(got)
	equal(t, "the messages", strings.Join(got, " "), "at level millis past seconds")
}

func TestHeldSendsStallNothingElse(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	p, admin := connect(t, cluster.RocketMQAddress(0)), dial(t, cluster.URL()).Admin()
	p.expect(0, send("orders", "first"))
	check(t, admin.SetQuota(t.Context(), "/", 1))
	var held []<-chan frame
	for range 12 { // More than a connection keeps.
		held = append(held, p.start(send("orders", strings.Repeat("x", 1<<20))))
	}
	p.expect(0, beat("c", "consumers", "TAG", "*"))
	equal(t, "what a pull gets meanwhile", p.expect(0, pull("orders", 0)).bodies(t), "first")
	for _, answer := range held {
		if remark := p.await(14, answer).Remark; !strings.Contains(remark, "quota") {
			t.Errorf("the refusal %q does not name its cause", remark)
		}
	}
	p.start(send("orders", "patient").oneway())
	p.expect(19, pull("orders", 1).with("suspendTimeoutMillis", "2700")) // Longer than any other send is held.
	check(t, admin.SetQuota(t.Context(), "/", 0))
	equal(t, "what was stored", p.expect(0, pull("orders", 1)).bodies(t), "patient")
}

func TestATransactionIsCheckedThroughAnyNode(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 3)
	first, second := connect(t, cluster.RocketMQAddress(0)), connect(t, cluster.RocketMQAddress(1))
	half := func(body, firstCheck string) frame {
		return send("paid", body, "TRAN_MSG", "true", "PGROUP", "billing", "UNIQ_KEY", "same", "CHECK_IMMUNITY_TIME_IN_SECONDS", firstCheck)
	}
	end := func(locator, verdict string) frame {
		return request(37, "commitLogOffset", locator, "commitOrRollback", verdict)
	}
	committed, undone := first.expect(0, half("committed", "600")).locator(), first.expect(0, half("undone", "600")).locator()
	unknown := first.expect(0, half("unknown", "1")).locator()
	first.expect(19, pull("paid", 0).with("sysFlag", "4"))
	for _, decision := range []frame{end(committed, "8"), end(committed, "8"), end(undone, "12"), end(unknown, "0")} {
		first.expect(0, decision)
	}
	check(t, first.socket.Close())

	second.expect(0, request(34).carrying(`{"clientID":"second","producerDataSet":[{"groupName":"billing"}]}`))
	asked := second.told(39)
	r := asked.records(t)[0]
	equal(t, "the check", fmt.Sprintln(asked.Fields["commitLogOffset"], asked.Fields["msgId"], r.topic, r.body, r.properties["PGROUP"]),
		unknown+" same paid unknown billing\n")
	second.expect(0, end(unknown, "8"))
	second.expect(1, end(undone, "8"))
	got := second.expect(0, pull("paid", 0))
	equal(t, "what was delivered", got.bodies(t), "committed unknown")
	equal(t, "its sysFlag", got.records(t)[0].fixed.SysFlag, 8)
}

func TestAReplyReachesItsRequesterOnAnotherNode(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 3)
	requester, responder := connect(t, cluster.RocketMQAddress(0)), connect(t, cluster.RocketMQAddress(2))
	requester.expect(0, send("questions", "ping", "REPLY_TO_CLIENT", "asker", "CORRELATION_ID", "7"))
	equal(t, "the cluster", responder.expect(0, pull("questions", 0)).records(t)[0].properties["CLUSTER"], "DefaultCluster")
	reply := func(to string) frame {
		f := send("DefaultCluster_REPLY_TOPIC", "pong", "REPLY_TO_CLIENT", to, "CORRELATION_ID", "7")
		f.Code = 325
		return f
	}
	responder.expect(1, reply("nobody"))
	responder.expect(0, reply("asker"))
	if got := requester.told(326); string(got.body) != "pong" || !strings.Contains(got.Fields["properties"], properties("CORRELATION_ID", "7")) {
		t.Errorf("the reply is %v", got)
	}
}
