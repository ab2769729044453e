package server_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/ferrytest"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

const (
	idleClients  = 300
	idleVariable = "FERRY_TEST_IDLE_URL"
)

// The clients run in a child, so that this process's memory is the node's.
// A goroutine's stack takes 4 or 8 KiB, and more under the race detector, so those are counted and not weighed.
func TestIdleConnectionsHoldLittle(t *testing.T) {
	if url := os.Getenv(idleVariable); url != "" {
		holdIdleClients(t, url)
		return
	}
	cluster := ferrytest.StartCluster(t, 1)
	must.Get(dial(t, cluster.URL()).DeclareQueue(t.Context(), "idle"))(t)
	must.Get(dial(t, cluster.URL()).DeclareQueue(t.Context(), "greetings"))(t)
	for _, door := range []struct {
		url              string
		goroutines, heap int
	}{{cluster.AMQPURL(0), 4, 20 << 10}, {cluster.URL(), 6, 28 << 10}} {
		goroutines, heap := runtime.NumGoroutine(), liveHeap()
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), idleVariable+"="+door.url)
		must.Get(child.StdinPipe())(t)
		output := bufio.NewReader(must.Get(child.StdoutPipe())(t))
		must.Succeed(t, child.Start())
		t.Cleanup(func() { _ = child.Wait() })
		if line, _ := output.ReadString('\n'); line != "idle\n" {
			t.Fatalf("the clients say %s%s", line, must.Get(io.ReadAll(output))(t))
		}
		proctest.Await(t, fmt.Sprintf("each client of %s has at most %d goroutines", door.url, door.goroutines), func() bool {
			return (runtime.NumGoroutine()-goroutines)/idleClients <= door.goroutines
		})
		each := (liveHeap() - heap) / idleClients
		if t.Logf("a client of %s takes %d bytes of heap", door.url, each); each > door.heap {
			t.Errorf("want at most %d", door.heap)
		}
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // Pools outlast one.
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// holdIdleClients has each client publish and subscribe, and keeps them until standard input closes.
func holdIdleClients(t *testing.T, url string) {
	for range idleClients {
		if strings.HasPrefix(url, "amqp") {
			channel := must.Get(must.Get(amqp.Dial(url))(t).Channel())(t)
			must.Succeed(t, channel.PublishWithContext(t.Context(), "", "greetings", false, false, amqp.Publishing{}))
			must.Get(channel.Consume("idle", "", false, false, false, false, nil))(t)
			continue
		}
		conn, subscribed := dial(t, url), make(chan error, 2)
		must.Succeed(t, conn.Queue("greetings").Publish(t.Context(), nil))
		go func() {
			subscribed <- conn.Queue("idle").Consume(t.Context(), func(context.Context, *client.Message) error { return nil },
				client.OnSubscribed(func() { subscribed <- nil }))
		}()
		must.Succeed(t, <-subscribed)
	}
	fmt.Println("idle")
	_, _ = io.Copy(io.Discard, os.Stdin)
}
