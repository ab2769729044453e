package server_test

import (
	"bufio"
	"context"
	"net"
	"slices"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// burst is far more than what reading the count allocates.
const burst = 30_000

// A node's own count covers a message's whole way: the door, the log, the state machine, the delivery and its acknowledgement.
// Messages come in bursts, so that what each entry of the log allocates weighs little.
func TestAMessageCostsFewAllocations(t *testing.T) {
	t.Parallel()
	proctest.SkipUnderRace(t)
	ctx, c := testContext(t), proctest.StartCluster(t, 1)
	queue := must.Get(dial(t, c.URL()).DeclareQueue(ctx, "hot"))(t)
	for _, door := range []struct {
		name string
		pass func()
		most float64
	}{
		{"AMQP", func() { burstOverAMQP(t, c.AMQPURL(0)) }, 0.5},
		{"gRPC", func() { burstOverGRPC(ctx, t, queue) }, 4.5}, // Protobuf decodes a request, its message, its queue and its body.
	} {
		var tries []float64
		for range 3 {
			before := allocations(t, c)
			door.pass()
			tries = append(tries, (allocations(t, c)-before)/burst)
		}
		if t.Logf("%s: %.2f", door.name, tries); slices.Min(tries) > door.most {
			t.Errorf("over %s, want at most %v allocations a message", door.name, door.most)
		}
	}
}

func allocations(t *testing.T, c *proctest.Cluster) float64 {
	count := scrape(t, c, 0).values["go_memstats_mallocs_total"]
	if count == 0 {
		t.Fatal("the node gives no count of its allocations")
	}
	return count
}

func burstOverGRPC(ctx context.Context, t *testing.T, queue client.Queue) {
	must.Succeed(t, queue.PublishBatch(ctx, slices.Repeat([][]byte{make([]byte, 100)}, burst)))
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	left := burst
	must.Succeed(t, queue.Consume(ctx, func(context.Context, *client.Message) error {
		if left--; left == 0 {
			stop()
		}
		return nil
	}, client.Prefetch(10_000)))
}

func burstOverAMQP(t *testing.T, url string) {
	socket := &corkedSocket{}
	conn := must.Get(amqp.DialConfig(url, amqp.Config{Dial: socket.dial}))(t)
	channel := must.Get(conn.Channel())(t)
	socket.inOneWrite(t, func() {
		for range burst {
			must.Succeed(t, channel.Publish("", "hot", false, false, amqp.Publishing{Body: make([]byte, 100)}))
		}
	})
	must.Succeed(t, channel.Qos(burst, 0, false))
	deliveries := must.Get(channel.Consume("hot", "", false, false, false, false, nil))(t)
	socket.inOneWrite(t, func() {
		for range burst {
			must.Succeed(t, (<-deliveries).Ack(false))
		}
	})
	must.Succeed(t, conn.Close())
}

// A corkedSocket gathers what the library would write frame by frame.
type corkedSocket struct {
	net.Conn
	mu     sync.Mutex
	corked *bufio.Writer
}

func (s *corkedSocket) dial(network, address string) (_ net.Conn, err error) {
	s.Conn, err = net.Dial(network, address)
	return s, err
}

func (s *corkedSocket) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.corked != nil {
		return s.corked.Write(data)
	}
	return s.Conn.Write(data)
}

func (s *corkedSocket) inOneWrite(t *testing.T, write func()) {
	s.mu.Lock()
	s.corked = bufio.NewWriterSize(s.Conn, 8<<20)
	s.mu.Unlock()
	write()
	s.mu.Lock()
	defer s.mu.Unlock()
	must.Succeed(t, s.corked.Flush())
	s.corked = nil
}
