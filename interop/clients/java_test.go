//go:build interop

package clients

import (
	"fmt"
	"testing"
)

func TestJavaClient(t *testing.T) {
	t.Parallel()
	for module, version := range map[string]string{"java-client": "5.8.0", "java-client-newest": "5.38.0"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			testJavaFlows(t, jvm.java(t, module, "flows.Main"), version)
		})
	}
}

func testJavaFlows(t *testing.T, flows program, version string) {
	b := startBroker(t)
	java := flows.start(t, b)
	java.do(t, "version "+version)
	for _, flow := range []string{
		"wrong-password", "hello-world", "round-robin", "fair-dispatch", "redeclare", "fanout", "direct", "topic", "headers",
		"single-confirms", "batched-confirms", "asynchronous-confirms", "rpc", "direct-reply-to",
	} {
		t.Run(flow, func(t *testing.T) { java.do(t, flow) })
	}
	t.Run("killed-worker", func(t *testing.T) {
		worker := flows.start(t, b)
		worker.do(t, "hold-a-task")
		worker.kill()
		java.do(t, "inherit-the-task")
	})
	t.Run("restart", func(t *testing.T) {
		java.do(t, "publish-persistent")
		b.KillAll()
		b.StartAll()
		java.do(t, "find-persistent")
	})
	t.Run("recovery", func(t *testing.T) {
		leader := b.Leader()
		java.do(t, fmt.Sprint("subscribe-through ", b.Nodes[leader].AMQPPort))
		b.Kill(leader)
		java.do(t, "recover")
	})
}

func TestJavaClient3(t *testing.T) {
	t.Parallel()
	jvm.java(t, "java-client-3", "flows.HelloWorld").run(t, startBroker(t))
}

func TestSpringBoot(t *testing.T) {
	t.Parallel()
	jvm.java(t, "spring", "shop.Application").run(t, startBroker(t))
}
