package rocketmq_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/ferrytest"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestAPullTakesItsFilterFromAHeartbeatOnAnyNode(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 3)
	known, stranger := connect(t, cluster.RocketMQAddress(0)), connect(t, cluster.RocketMQAddress(1))
	known.expect(0, batch(member("a1", "TAGS", "a", "n", "1"), member("b2", "TAGS", "b|c", "n", "2"), member("a3", "TAGS", "a", "n", "3")))
	pushPull := pull("orders", 0).with("sysFlag", "2", "subscription", "", "subVersion", "1")
	unknown := stranger.start(pushPull.with("consumerGroup", "others"))

	early := stranger.start(pushPull)
	known.expect(0, beat("c", "consumers", "SQL92", "n > 1"))
	stale := known.start(pushPull.with("subVersion", "2"))
	equal(t, "by SQL", stranger.await(0, early).bodies(t), "b2 a3")
	known.language = "GO"
	equal(t, "by SQL that Go calls tags", known.expect(0, pull("orders", 0).with("subscription", "n > 1", "expressionType", "TAG")).bodies(t), "b2 a3")

	stranger.expect(0, beat("d", "consumers", "TAG", "x || b|c"))
	equal(t, "by its own client's tags", stranger.expect(0, pushPull).bodies(t), "b2")
	one := stranger.expect(0, pull("orders", 0).with("subscription", "a", "maxMsgNums", "1"))
	equal(t, "one at a time", one.bodies(t)+" "+one.Fields["nextBeginOffset"], "a1 1")
	equal(t, "past all that do not match", stranger.expect(20, pull("orders", 0).with("subscription", "z")).Fields["nextBeginOffset"], "3")
	stranger.expect(23, pull("orders", 0).with("subscription", "n >", "expressionType", "SQL92"))
	stranger.expect(23, request(46).carrying(`{"subscriptionData":{"subString":"n >","expressionType":"SQL92"}}`))
	stranger.await(24, unknown)
	known.await(25, stale)
}

func TestPullsOutOfRangeSkipNothing(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	p := connect(t, cluster.RocketMQAddress(0))
	p.expect(17, pull("orders", 0))
	equal(t, "the offset in a missing topic", p.expect(0, offset(14, "early")).Fields["offset"], "0")
	p.expect(0, batch(member("a"), member("b"), member("c")))
	equal(t, "the start in a young topic", p.expect(0, offset(14, "early")).Fields["offset"], "0")
	p.expect(22, offset(14, "other").with("setZeroIfNotFound", "false"))

	check(t, dial(t, cluster.URL()).Stream("orders").Update(t.Context(), client.MaxLengthBytes(2)))
	p.expect(22, offset(14, "late"))
	equal(t, "from before the first", p.expect(0, pull("orders", 0)).bodies(t), "b c")
	equal(t, "from past the last", p.expect(21, pull("orders", 9)).Fields["nextBeginOffset"], "1")
	equal(t, "at the end", fmt.Sprint(p.expect(19, pull("orders", 3).with("suspendTimeoutMillis", "1")).Fields),
		"map[maxOffset:3 minOffset:1 nextBeginOffset:3 suggestWhichBrokerId:0]")
	stored := p.expect(0, offset(32, "")).Fields["timestamp"]
	for want, ask := range map[string]frame{
		"1 min": offset(31, ""), "3 max": offset(30, ""), "1 at": offset(29, "").with("timestamp", stored),
		"2 upper": offset(29, "").with("timestamp", stored, "boundaryType", "UPPER"), "3 after": offset(29, "").with("timestamp", stored+"0"),
	} {
		equal(t, want, p.expect(0, ask).Fields["offset"], want[:1])
	}
}

func TestGroupsRebalanceLockAndShowTheirLag(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 3)
	ann, bob := connect(t, cluster.RocketMQAddress(0)), connect(t, cluster.RocketMQAddress(1))
	members := request(38, "consumerGroup", "consumers")
	ann.expect(1, members)
	ann.expect(0, batch(member("a"), member("b"), member("c")))
	ann.expect(0, beat("ann", "consumers", "TAG", "*"))
	ann.told(40)
	ann.told(40) // Its echo.
	bob.expect(0, beat("bob", "consumers", "TAG", "*"))
	equal(t, "the notice", ann.told(40).Fields["consumerGroup"], "consumers")
	equal(t, "the members", string(ann.expect(0, members).body), `{"consumerIdList":["ann","bob"]}`)

	const queue0, queue1 = `{"topic":"orders","brokerName":"ferry","queueId":0}`, `{"topic":"orders","brokerName":"ferry","queueId":1}`
	lock := func(code int, id, queues string) frame {
		return request(code).carrying(fmt.Sprintf(`{"consumerGroup":"consumers","clientId":%q,"mqSet":[%s]}`, id, queues))
	}
	ann.expect(0, lock(41, "ann", queue0))
	equal(t, "the locks", string(bob.expect(0, lock(41, "bob", queue0+","+queue1)).body), `{"lockOKMQSet":[`+queue1+`]}`)
	ann.expect(0, pull("orders", 2).with("sysFlag", "7", "commitOffset", "2"))
	ann.expect(0, lock(42, "ann", queue0))
	equal(t, "the offset that the next owner gets", bob.expect(0, offset(14, "consumers")).Fields["offset"], "2")
	equal(t, "the locks", string(bob.expect(0, lock(41, "bob", queue0)).body), `{"lockOKMQSet":[`+queue0+`]}`)

	info := must(dial(t, cluster.URL()).Stream("orders").Group("consumers").Info(t.Context()))(t)
	equal(t, "the members and the lag", fmt.Sprint(info.Members, info.Lag), "2 1")
	check(t, bob.socket.Close())
	proctest.Await(t, "bob has left", func() bool { return string(ann.expect(0, members).body) == `{"consumerIdList":["ann"]}` })
	ann.expect(0, request(35, "clientID", "ann", "consumerGroup", "consumers"))
	ann.expect(1, members)
}

func TestAFailedMessageIsRetriedAndThenDeadLettered(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 1)
	p := connect(t, cluster.RocketMQAddress(0))
	must(dial(t, cluster.URL()).DeclareStream(t.Context(), "%DLQ%consumers", client.DedupeWindow(patience)))(t)
	sent := p.expect(0, send("orders", "poison", "UNIQ_KEY", "ID1", "TAGS", "a").with("h", "9"))
	back := func(locator string) frame {
		return request(36, "offset", locator, "group", "consumers", "delayLevel", "1", "maxReconsumeTimes", "1")
	}
	p.expect(0, back(sent.locator()))
	retried := p.expect(0, pull("%RETRY%consumers", 0)).records(t)[0]
	want := fmt.Sprint(fields{"UNIQ_KEY": "ID1", "TAGS": "a", "RETRY_TOPIC": "orders", "ORIGIN_MESSAGE_ID": sent.Fields["msgId"]})
	equal(t, "the retry", fmt.Sprintln(retried.body, retried.fixed.Retries, retried.fixed.Flag, retried.properties), "poison 1 9 "+want+"\n")
	p.expect(0, back(fmt.Sprint(retried.fixed.Locator)))
	p.expect(0, send("%RETRY%consumers", "given-up", "UNIQ_KEY", "ID1", "DELAY", "18").with("j", "3", "l", "3"))
	dead := p.expect(0, pull("%DLQ%consumers", 0))
	equal(t, "the dead letters", dead.bodies(t), "poison given-up")
	equal(t, "the first's properties", fmt.Sprint(dead.records(t)[0].properties), want)
	p.expect(1, back("12345"))
}

func TestAKeyIsFoundOnceAmongAllNodes(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 3)
	p := connect(t, cluster.RocketMQAddress(0))
	p.expect(0, send("orders", "one", "KEYS", "k1 shared", "UNIQ_KEY", "ID1"))
	p.expect(0, send("orders", strings.Repeat("x", 1<<20), "KEYS", "shared-not"))
	p.expect(0, send("orders", "two", "KEYS", "shared").with("e", "3"))
	query := request(12, "topic", "orders", "key", "shared", "maxNum", "32", "beginTimestamp", "0", "endTimestamp", "9223372036854775807")
	var found []string
	for i := range 3 {
		p := connect(t, cluster.RocketMQAddress(i))
		found = append(found, (<-p.start(query)).bodies(t))
		equal(t, "by id", p.expect(0, query.with("key", "ID1", "_UNIQUE_KEY_QUERY", "true")).bodies(t), "one")
		p.expect(22, query.with("endTimestamp", "5"))
	}
	if all := strings.Join(found, ""); all != "one two" && all != "two one" {
		t.Errorf("the nodes find %q", found)
	}
}

func TestAStoppedNodeLeavesTheRoutes(t *testing.T) {
	t.Parallel()
	cluster := ferrytest.StartCluster(t, 3)
	leaving, staying := connect(t, cluster.RocketMQAddress(2)), connect(t, cluster.RocketMQAddress(0))
	leaving.expect(0, send("orders", "one"))
	waiting := leaving.start(pull("orders", 1))
	leaving.expect(0, offset(30, ""))
	cluster.Stop(2)
	if got := <-waiting; got.Code != 19 && got.Code != 14 {
		t.Errorf("a waiting pull got %v", got)
	}
	leaving.awaitClose()
	var route string
	proctest.Await(t, "the node is out of the route", func() bool {
		route = string(staying.expect(0, request(105, "topic", "orders")).body)
		return !strings.Contains(route, cluster.RocketMQAddress(2))
	})
	equal(t, "the queues that producers see", strings.Count(route, `"writeQueueNums":4`), 3)
}
