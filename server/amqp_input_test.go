package server_test

import (
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

func TestHalfFinishedAMQPHandshakesAreEndedAndHarmNoOther(t *testing.T) {
	t.Parallel()
	c := proctest.StartCluster(t, 1)
	var strangers []net.Conn
	for _, sent := range []string{"", "AMQ", "AMQP\x00\x00\x09\x01", "AMQP\x00\x00\x09\x01\x01\x00\x00\x00\x00\x10\x00half a frame"} {
		socket := must.Get(net.Dial("tcp", c.AMQPAddress(0)))(t)
		t.Cleanup(func() { _ = socket.Close() })
		must.Get(io.WriteString(socket, sent))(t)
		strangers = append(strangers, socket)
	}
	_, channel := amqpChannel(t, c.AMQPURL(0))
	for _, socket := range strangers {
		must.Succeed(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
		must.Get(io.ReadAll(socket))(t)
	}
	if !publishAMQP(t, channel, nil).Wait() {
		t.Error("a connection that had finished its handshake was ended too")
	}
}

// A deafSocket reads nothing while its lock is held, and writes as usual.
type deafSocket struct {
	net.Conn
	deaf sync.Mutex
}

func (s *deafSocket) Read(into []byte) (int, error) {
	s.deaf.Lock()
	defer s.deaf.Unlock()
	return s.Conn.Read(into)
}

func TestAMQPClientThatBeatsAndNeverReadsGivesItsMessagesBack(t *testing.T) {
	t.Parallel()
	c := proctest.StartCluster(t, 1)
	_, channel := amqpChannel(t, c.AMQPURL(0))
	socket := &deafSocket{Conn: must.Get(net.Dial("tcp", c.AMQPAddress(0)))(t)}
	t.Cleanup(func() { _ = socket.Close() })
	stalled := amqpOver(t, socket, c.AMQPURL(0), 4*time.Second)
	must.Get(must.Get(stalled.Channel())(t).Consume("q", "", false, false, false, false, nil))(t)
	socket.deaf.Lock()
	defer socket.deaf.Unlock()

	const count = 64 // More than the sockets hold.
	for range count {
		publishAMQP(t, channel, make([]byte, 1<<20)).Wait()
	}
	proctest.Await(t, "the messages are back", func() bool {
		queue := must.Get(channel.QueueDeclarePassive("q", true, false, false, false, nil))(t)
		return queue.Consumers == 0 && queue.Messages == count
	})
	if log := c.Log(0); strings.Contains(log, "missed its heartbeats") {
		t.Errorf("the client was ended for its heartbeats rather than for not reading:\n%s", log)
	}
}
