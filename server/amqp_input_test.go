package server_test

import (
	"io"
	"net"
	"testing"
	"time"

	"github.com/ferrymq/ferry/internal/proctest"
)

func TestHalfFinishedAMQPHandshakesAreEndedAndHarmNoOther(t *testing.T) {
	t.Parallel()
	c := proctest.StartCluster(t, 1)
	var strangers []net.Conn
	for _, sent := range []string{"", "AMQ", "AMQP\x00\x00\x09\x01", "AMQP\x00\x00\x09\x01\x01\x00\x00\x00\x00\x10\x00half a frame"} {
		socket := must(net.Dial("tcp", c.AMQPAddress(0)))(t)
		t.Cleanup(func() { _ = socket.Close() })
		must(io.WriteString(socket, sent))(t)
		strangers = append(strangers, socket)
	}
	_, channel := amqpChannel(t, c.AMQPURL(0))
	for _, socket := range strangers {
		check(t, socket.SetReadDeadline(time.Now().Add(time.Minute)))
		must(io.ReadAll(socket))(t)
	}
	if !publishAMQP(t, channel, nil).Wait() {
		t.Error("a connection that had finished its handshake was ended too")
	}
}
