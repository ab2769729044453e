package server_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/ferrymq/ferry/api"
	"github.com/ferrymq/ferry/client"
	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
	"github.com/ferrymq/ferry/server"
)

var (
	memoryMiB   = flag.Int64("memory", 256, "the limit of each node in the memory tests, in MiB")
	memoryNodes = flag.Int("memory-nodes", 1, "how many nodes the memory tests start")
	crowd       = flag.Int("crowd", 1, "how many times their usual number of clients the memory tests start")
)

// A limited cluster fails its test if a node passes its memory limit. Clients use its first node.
type limited struct {
	*proctest.Cluster
	t    *testing.T
	ctx  context.Context
	conn *client.Conn
}

func startLimited(t *testing.T, nodes int) limited {
	proctest.SkipUnderRace(t)
	c := proctest.StartCluster(t, nodes, func(c *server.Config) {
		c.MemoryLimit, c.SegmentBytes = *memoryMiB<<20, server.Defaults().SegmentBytes
	})
	l := limited{c, t, testContext(t), dial(t, c.URL())}
	t.Cleanup(func() {
		var peak int64
		for i := range nodes {
			peak = max(peak, c.PeakMemory(i)>>20)
		}
		if t.Logf("a node peaked at %d MiB", peak); peak >= *memoryMiB {
			t.Errorf("that is past its limit of %d MiB", *memoryMiB)
		}
	})
	return l
}

// sink is a queue that keeps almost nothing.
func (l limited) sink() {
	must.Get(l.conn.DeclareQueue(l.ctx, "sink", client.MaxLength(1), client.OnOverflow(client.DropHead)))(l.t)
}

func (l limited) together(clients int, each func(i int) error) {
	var all sync.WaitGroup
	for i := range clients {
		all.Go(func() {
			if err := each(i); err != nil {
				l.t.Error(err)
			}
		})
	}
	all.Wait()
}

// A stallingSocket stops reading or writing after some bytes, as a frozen client does.
type stallingSocket struct {
	net.Conn
	toRead, toWrite atomic.Int64
	closed          context.Context
}

func (l limited) socket(address string) *stallingSocket {
	s := &stallingSocket{Conn: must.Get(net.Dial("tcp", address))(l.t), closed: l.ctx}
	l.t.Cleanup(func() { _ = s.Close() })
	must.Succeed(l.t, s.Conn.(*net.TCPConn).SetReadBuffer(16<<10))
	s.toRead.Store(1 << 60)
	s.toWrite.Store(1 << 60)
	return s
}

func (s *stallingSocket) pass(left *atomic.Int64, move func([]byte) (int, error), p []byte) (int, error) {
	if left.Load() <= 0 {
		<-s.closed.Done()
		return 0, io.ErrClosedPipe
	}
	n, err := move(p)
	left.Add(int64(-n))
	return n, err
}

func (s *stallingSocket) Read(p []byte) (int, error)  { return s.pass(&s.toRead, s.Conn.Read, p) }
func (s *stallingSocket) Write(p []byte) (int, error) { return s.pass(&s.toWrite, s.Conn.Write, p) }

func (l limited) rabbit() (*stallingSocket, *amqp.Channel) {
	socket := l.socket(l.AMQPAddress(0))
	conn := must.Get(amqp.Open(socket, amqp.Config{SASL: []amqp.Authentication{&amqp.PlainAuth{Username: "guest", Password: "guest"}}, Vhost: "/", Heartbeat: time.Hour}))(l.t)
	return socket, must.Get(conn.Channel())(l.t)
}

// encodedOnce sends the same request in every call. Encoding gigabytes would stall the test's own senders.
type encodedOnce struct {
	encoding.CodecV2
	request mem.SliceBuffer
}

func (e encodedOnce) Marshal(any) (mem.BufferSlice, error) { return mem.BufferSlice{e.request}, nil }

func TestMemoryHoldsAgainstUnaryCalls(t *testing.T) {
	l := startLimited(t, *memoryNodes)
	l.sink()
	var brokers []api.BrokerClient
	for range 40 * *crowd {
		brokers = append(brokers, stub(t, l.GRPCAddress(0)))
	}
	request := &api.PublishRequest{Queue: "sink", Message: &api.Message{Body: make([]byte, 3<<20)}}
	once := grpc.ForceCodecV2(encodedOnce{encoding.GetCodecV2("proto"), must.Get(proto.Marshal(request))(t)})
	var stored atomic.Int64
	l.together(150**crowd, func(i int) error {
		_, err := brokers[i%len(brokers)].Publish(l.ctx, request, once)
		if err == nil {
			stored.Add(1)
		} else if status.Code(err) == codes.ResourceExhausted {
			return nil
		}
		return err
	})
	if t.Logf("%d calls were stored, and the rest refused", stored.Load()); stored.Load() < 150 {
		t.Error("that is too few")
	}
}

func TestMemoryHoldsAgainstTheLargestMessages(t *testing.T) {
	l := startLimited(t, 3)
	l.sink()
	behind, body := (l.Leader()+1)%3, make([]byte, 16<<20)
	l.Stop(behind)
	l.together(8**crowd, func(int) error { return dial(t, l.URL()).Queue("sink").Publish(l.ctx, body) })
	l.Restart(behind)
}

func TestMemoryHoldsAgainstFastPublishers(t *testing.T) {
	l := startLimited(t, *memoryNodes)
	l.sink()
	var channels []*amqp.Channel
	for range 100 * *crowd {
		_, channel := l.rabbit()
		must.Succeed(t, channel.Confirm(false))
		channels = append(channels, channel)
	}
	bodies := [][]byte{make([]byte, 4000), make([]byte, 100_000), make([]byte, 1<<20)}
	l.together(len(channels), func(i int) (err error) {
		var last *amqp.DeferredConfirmation
		for body, sent := bodies[i%3], 0; sent < 1<<20 && err == nil; sent += len(body) {
			last, err = channels[i].PublishWithDeferredConfirm("", "sink", false, false, amqp.Publishing{Body: body})
		}
		if err == nil && !last.Wait() {
			err = errors.New("a message was not confirmed")
		}
		return err
	})
}

func TestMemoryHoldsAgainstUnfinishedMessages(t *testing.T) {
	t.Parallel()
	l := startLimited(t, *memoryNodes)
	l.sink()
	body := make([]byte, 16<<20)
	var stalled atomic.Int64
	for i := range 4 * *crowd {
		socket, channel := l.rabbit()
		part, parts := body, 1
		if i%2 == 1 {
			must.Succeed(t, channel.Tx())
			part, parts = body[:1<<20], 16
		}
		socket.toWrite.Store(15 << 20)
		go func() {
			for range parts {
				_ = channel.Publish("", "sink", false, false, amqp.Publishing{Body: part}) // It never ends well.
			}
		}()
		go func() {
			for socket.toWrite.Load() > 0 && !channel.IsClosed() && l.ctx.Err() == nil {
				time.Sleep(10 * time.Millisecond)
			}
			stalled.Add(1)
		}()
	}
	proctest.Await(t, "every sender has stalled", func() bool { return stalled.Load() == int64(4**crowd) })
	_, healthy := l.rabbit()
	must.Succeed(t, healthy.Tx())
	must.Succeed(t, healthy.Publish("", "sink", false, false, amqp.Publishing{Body: body}))
	must.Succeed(t, healthy.TxCommit())
	must.Succeed(t, l.conn.Queue("sink").Publish(l.ctx, body))
}

func TestMemoryHoldsAgainstStalledConsumers(t *testing.T) {
	t.Parallel()
	for size, clients := range map[int]int{1000: 150 * *crowd, 4 << 20: 20 * *crowd} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			l := startLimited(t, *memoryNodes)
			stream := must.Get(l.conn.DeclareStream(l.ctx, "stream"))(t)
			fanout := l.fanOut(2*clients/5 + 1)
			must.Succeed(t, stream.Bind(l.ctx, "all", ""))
			count := 12 << 20 / size
			must.Succeed(t, fanout.PublishBatch(l.ctx, "", slices.Repeat([][]byte{make([]byte, size)}, count)))
			for i := range clients / 5 {
				l.stallEveryKind(i)
			}
			began := time.Now()
			_, healthy := l.rabbit()
			deliveries := must.Get(healthy.Consume(fmt.Sprint(2*clients/5), "", true, false, false, false, nil))(t)
			for range count {
				if got := <-deliveries; len(got.Body) != size {
					t.Fatalf("the healthy consumer got %d bytes", len(got.Body))
				}
			}
			t.Logf("the healthy consumer took %v", time.Since(began))
		})
	}
}

func TestMemoryHoldsAgainstPublishersThatNeverReadTheirReturns(t *testing.T) {
	t.Parallel()
	l := startLimited(t, *memoryNodes)
	var sent atomic.Int64
	for range 40 * *crowd {
		socket, channel := l.rabbit()
		socket.toRead.Store(0)
		go func() {
			for body := make([]byte, 200_000); channel.Publish("", "nowhere", true, false, amqp.Publishing{Body: body}) == nil; {
				sent.Add(int64(len(body)))
			}
		}()
	}
	proctest.Await(t, "they have sent more than the node has", func() bool { return sent.Load() > *memoryMiB<<20 })
	_, healthy := l.rabbit()
	returns := healthy.NotifyReturn(make(chan amqp.Return, 1))
	must.Succeed(t, healthy.Publish("", "nowhere", true, false, amqp.Publishing{Body: make([]byte, 1<<20)}))
	select {
	case <-returns:
	case <-l.ctx.Done():
		t.Error("a publisher that reads got no return")
	}
}

func TestMemoryHoldsByRefusingFurtherConsumers(t *testing.T) {
	l := startLimited(t, *memoryNodes)
	stream := must.Get(l.conn.DeclareStream(l.ctx, "stream"))(t)
	must.Succeed(t, stream.PublishBatch(l.ctx, slices.Repeat([][]byte{make([]byte, 1000)}, 2000)))
	for stalled := 0; stalled < 20*int(*memoryMiB); stalled++ {
		reader := must.Get(api.NewStreamsClient(plainConn(t, l.GRPCAddress(0))).ReadStream(l.ctx,
			&api.ReadStreamRequest{Stream: "stream", Start: &api.Start{From: &api.Start_Offset{}}}))(t)
		if _, err := reader.Recv(); err != nil {
			if t.Logf("it took %d stalled readers", stalled); !strings.Contains(err.Error(), "low on memory") {
				t.Fatal(err)
			}
			return
		}
	}
	t.Fatal("none was refused")
}

// stallEveryKind starts five clients that read nothing.
func (l limited) stallEveryKind(i int) {
	t, queue := l.t, func(n int) string { return fmt.Sprint(2*i + n) }
	for name, arguments := range map[string]amqp.Table{queue(0): nil, "stream": {"x-stream-offset": "first"}} {
		socket, channel := l.rabbit()
		must.Succeed(t, channel.Qos(10_000, 0, false))
		socket.toRead.Store(1000)
		must.Get(channel.Consume(name, "", false, false, false, false, arguments))(t)
	}
	conn := plainConn(t, l.GRPCAddress(0))
	subscribe(l.ctx, t, api.NewBrokerClient(conn), &api.Subscribe{Queue: queue(1), Prefetch: 10_000})
	streams, first := api.NewStreamsClient(conn), &api.Start{From: &api.Start_Offset{}}
	must.Get(must.Get(streams.ReadStream(l.ctx, &api.ReadStreamRequest{Stream: "stream", Start: first}))(t).Recv())(t)
	member := must.Get(streams.JoinGroup(l.ctx))(t)
	must.Succeed(t, member.Send(&api.JoinGroupRequest{Join: &api.Join{Stream: "stream", Group: queue(0), Start: first}}))
}

// fanOut declares an exchange that leads to some queues.
func (l limited) fanOut(queues int) client.Exchange {
	fanout := must.Get(l.conn.DeclareExchange(l.ctx, "all", client.Fanout))(l.t)
	l.together(queues, func(i int) error {
		queue, err := l.conn.DeclareQueue(l.ctx, fmt.Sprint(i))
		if err != nil {
			return err
		}
		return queue.Bind(l.ctx, "all", "")
	})
	return fanout
}

func TestMemoryHoldsAgainstConsumersThatNeverAcknowledge(t *testing.T) {
	l := startLimited(t, *memoryNodes)
	queues := 40 * *crowd
	must.Succeed(t, l.fanOut(queues+1).PublishBatch(l.ctx, "", make([][]byte, 50_000)))
	broker := stub(t, l.GRPCAddress(0))
	for i := range queues {
		subscribe(l.ctx, t, broker, &api.Subscribe{Queue: fmt.Sprint(i), Prefetch: 65_535})
	}
	healthy := subscribe(l.ctx, t, broker, &api.Subscribe{Queue: fmt.Sprint(queues), Prefetch: 65_535, AutoAck: true})
	for got := 0; got < 50_000; {
		got += len(must.Get(healthy.Recv())(t).GetDeliveries())
	}
}

func TestMemoryAlarmHoldsPublishersUntilQueuesDrain(t *testing.T) {
	l := startLimited(t, *memoryNodes)
	queues := 500 * *crowd
	fanout := l.fanOut(queues)
	filling, stop := context.WithCancel(l.ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		// Messages that wait for their order key are the dearest to keep.
		for filling.Err() == nil {
			_ = fanout.FireAndForget(filling, "", nil, client.OrderKey("one")) // It fails only once it is stopped.
		}
	}()
	awaitHold(t, l.conn, "is low on memory")
	stop()
	<-stopped
	operator := dial(t, l.URL())
	l.together(queues, func(i int) error {
		_, err := operator.Queue(fmt.Sprint(i)).Delete(l.ctx)
		return err
	})
	must.Succeed(t, must.Get(operator.DeclareQueue(l.ctx, "after"))(t).Publish(l.ctx, nil))
}
