//go:build interop

package clients

import (
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A rocketMQClient is a version of the Java client, and the Maven module that has it.
type rocketMQClient struct{ version, module string }

func forEachRocketMQClient(t *testing.T, test func(*testing.T, rocketMQClient)) {
	t.Parallel()
	for _, c := range []rocketMQClient{{"4.8.0", "rocketmq-client"}, {"5.5.1", "rocketmq-client-newest"}} {
		t.Run(c.version, func(t *testing.T) {
			t.Parallel()
			test(t, c)
		})
	}
}

func (c rocketMQClient) start(t *testing.T, addresses nameServers) dialogue {
	t.Helper()
	java := jvm.java(t, c.module, "flows.Main").start(t, addresses)
	java.do(t, "version "+c.version)
	return java
}

func TestRocketMQJava(t *testing.T) {
	flows := []string{"first-send", "asynchronous", "batches", "rebalance", "orderly", "lite-pull", "tags", "sql", "transactions", "dead-letters"}
	if !testing.Short() {
		flows = append(flows, "one-way", "compression", "chosen-queue", "groups", "broadcast", "consumer-first", "orderly-retries", "seek",
			"delay-levels", "timers", "check-elsewhere", "retry-schedule", "request-reply", "look-up", "unsupported")
	}
	forEachRocketMQClient(t, func(t *testing.T, c rocketMQClient) {
		java := c.start(t, startNameServers(t))
		java.do(t, "warm-up")
		for _, flow := range flows {
			java.do(t, "begin "+flow)
		}
		for _, flow := range flows {
			t.Run(flow, func(t *testing.T) { java.do(t, "finish "+flow) })
		}
	})
}

func TestRocketMQAccessKeys(t *testing.T) {
	skipInShortRun(t)
	forEachRocketMQClient(t, func(t *testing.T, c rocketMQClient) { c.start(t, startWithKeys(t)).do(t, "access-keys") })
}

func TestRocketMQSpringBoot(t *testing.T) {
	t.Parallel()
	jvm.java(t, "rocketmq-spring", "shop.Application").run(t, startNameServers(t))
}

func TestRocketMQAdmin(t *testing.T) {
	skipInShortRun(t)
	forEachRocketMQClient(t, func(t *testing.T, c rocketMQClient) {
		addresses := startNameServers(t)
		tool := jvm.java(t, c.module, "flows.Admin")
		// The tool exits with 0 whatever happened.
		mqadmin := func(command, want string) string {
			t.Helper()
			output := tool.run(t, addresses, strings.Fields(command)...)
			if !regexp.MustCompile(want).MatchString(output) || strings.Contains(output, "Exception") {
				t.Fatalf("mqadmin %s did not say %q:\n%s", command, want, output)
			}
			return output
		}
		mqadmin("updateTopic -c DefaultCluster -t invoices -r 6 -w 6", "create topic to .* success")
		route := mqadmin("topicRoute -t invoices", `"readQueueNums":\s*6`)
		mqadmin("topicList", `(?m)^invoices$`)
		address := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(route)
		mqadmin("updateBrokerConfig -b "+address+" -k enablePropertyFilter -v true", "update broker config success")
		mqadmin("deleteTopic -c DefaultCluster -t invoices", "from NameServer success")
		if topics := mqadmin("topicList", ""); slices.Contains(strings.Fields(topics), "invoices") {
			t.Errorf("the deleted topic is still listed:\n%s", topics)
		}
	})
}
