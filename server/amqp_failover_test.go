package server_test

import (
	"net"
	"strings"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/ferrymq/ferry/internal/must"
	"github.com/ferrymq/ferry/internal/proctest"
)

// amqpChannel opens a channel in confirm mode, with the queue "q" declared.
func amqpChannel(t *testing.T, url string) (*amqp.Connection, *amqp.Channel) {
	t.Helper()
	conn := must.Get(amqp.Dial(url))(t)
	t.Cleanup(func() { _ = conn.Close() })
	channel := must.Get(conn.Channel())(t)
	must.Get(channel.QueueDeclare("q", true, false, false, false, nil))(t)
	must.Succeed(t, channel.Confirm(false))
	return conn, channel
}

// amqpOver logs in on a socket that the test controls.
func amqpOver(t *testing.T, socket net.Conn, url string, heartbeat time.Duration) *amqp.Connection {
	t.Helper()
	return must.Get(amqp.DialConfig(url, amqp.Config{Heartbeat: heartbeat, Dial: func(string, string) (net.Conn, error) { return socket, nil }}))(t)
}

func publishAMQP(t *testing.T, channel *amqp.Channel, body []byte) *amqp.DeferredConfirmation {
	t.Helper()
	return must.Get(channel.PublishWithDeferredConfirm("", "q", true, false, amqp.Publishing{Body: body}))(t)
}

func receive[T any](t *testing.T, what string, from <-chan T) (got T) {
	t.Helper()
	var open bool
	select {
	case got, open = <-from:
	case <-testContext(t).Done():
	}
	if !open {
		t.Fatalf("%s did not come", what)
	}
	return got
}

func TestAMQPClientsOfSurvivingNodesSeeNoClosedChannelNackDuplicateOrReordering(t *testing.T) {
	for name, lose := range losses {
		t.Run(name, func(t *testing.T) {
			c, ctx := proctest.StartCluster(t, 3), testContext(t)
			leader := c.Leader()
			_, producer := amqpChannel(t, c.AMQPURL((leader+1)%3))
			_, consumer := amqpChannel(t, c.AMQPURL((leader+2)%3))
			must.Succeed(t, consumer.Qos(50, 0, false))
			deliveries := must.Get(consumer.Consume("q", "", false, false, false, false, nil))(t)

			// Publishes, deliveries and acknowledgements are all under way when the leader goes.
			const window, total = 200, 3000
			var confirmations []*amqp.DeferredConfirmation
			var got []string
			for sent := range total + window {
				if sent == total/2 {
					lose(c, leader)
				}
				if sent < total {
					confirmations = append(confirmations, publishAMQP(t, producer, []byte(numbered("m", sent))))
				}
				if sent < window {
					continue
				}
				if !must.Get(confirmations[sent-window].WaitContext(ctx))(t) {
					t.Fatalf("message %d was nacked, or its channel closed", sent-window)
				}
				d := receive(t, "a delivery", deliveries)
				if got = append(got, string(d.Body)); d.Redelivered {
					t.Fatalf("%s came marked as redelivered", d.Body)
				}
				must.Succeed(t, d.Ack(false))
			}
			sameMessages(t, got, sequence("m", total))
			must.Succeed(t, consumer.Close())
			if left := must.Get(producer.QueueDeclarePassive("q", true, false, false, false, nil))(t); left.Messages != 0 {
				t.Errorf("%d messages are left, so acknowledgements were lost or messages stored twice", left.Messages)
			}
		})
	}
}

func TestAMQPClientOfAStoppingNodeIsToldAndItsMessagesReturn(t *testing.T) {
	t.Parallel()
	c := proctest.StartCluster(t, 3)
	conn, channel := amqpChannel(t, c.AMQPURL(0))
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	publishAMQP(t, channel, []byte("held"))
	receive(t, "a delivery", must.Get(channel.Consume("q", "", false, false, false, false, nil))(t))
	c.Stop(0)
	if why := receive(t, "a close", closed); why.Code != amqp.ConnectionForced {
		t.Errorf("the connection closed with %v, want 320", why)
	}
	_, survivor := amqpChannel(t, c.AMQPURL(1))
	if d := receive(t, "a redelivery", must.Get(survivor.Consume("q", "", true, false, false, false, nil))(t)); !d.Redelivered {
		t.Error("the message came back unmarked")
	}
}

func TestHeldAMQPPublisherIsToldAndLosesNothing(t *testing.T) {
	c, ctx := proctest.StartCluster(t, 3), testContext(t)
	leader := c.Leader()
	conn, channel := amqpChannel(t, c.AMQPURL(leader))
	notices := conn.NotifyBlocked(make(chan amqp.Blocking, 16))
	c.Freeze((leader + 1) % 3)
	c.Freeze((leader + 2) % 3)
	const count = 12
	confirmations := make(chan *amqp.DeferredConfirmation, count)
	go func() {
		defer close(confirmations)
		for range count {
			confirmation, _ := channel.PublishWithDeferredConfirm("", "q", true, false, amqp.Publishing{Body: make([]byte, 4<<20)})
			confirmations <- confirmation
		}
	}()
	if notice := receive(t, "connection.blocked", notices); !notice.Active || notice.Reason == "" {
		t.Fatalf("got %+v, want a block with its reason", notice)
	}
	c.Thaw((leader + 1) % 3)
	c.Thaw((leader + 2) % 3)
	if receive(t, "connection.unblocked", notices).Active {
		t.Fatal("the connection was blocked twice")
	}
	for confirmation := range confirmations {
		if confirmation == nil || !must.Get(confirmation.WaitContext(ctx))(t) {
			t.Fatal("a held message was not confirmed")
		}
	}
}

func TestOneNodesLowDiskHoldsPublishersAndNotConsumers(t *testing.T) {
	t.Parallel()
	c, ctx := proctest.StartCluster(t, 3), testContext(t)
	low := (c.Leader() + 1) % 3
	conn, producer := amqpChannel(t, c.AMQPURL(c.Leader()))
	notices := conn.NotifyBlocked(make(chan amqp.Blocking, 16))
	publishAMQP(t, producer, []byte("before")).Wait()
	c.Nodes[low].DiskFreeLimit = 1 << 60
	c.Restart(low)
	proctest.Await(t, "the node has raised its alarm", func() bool { return strings.Contains(c.Log(low), "nearly full") })
	var held *amqp.DeferredConfirmation
	proctest.Await(t, "the publisher is held", func() bool {
		held = publishAMQP(t, producer, []byte("held"))
		select {
		case <-held.Done():
			return false
		case notice := <-notices:
			return strings.Contains(notice.Reason, c.Nodes[low].Name+" is low on disk")
		}
	})
	_, consumer := amqpChannel(t, c.AMQPURL(low))
	must.Succeed(t, receive(t, "a delivery", must.Get(consumer.Consume("q", "", false, false, false, false, nil))(t)).Ack(false))

	c.Nodes[low].DiskFreeLimit = 1
	c.Restart(low)
	if !must.Get(held.WaitContext(ctx))(t) {
		t.Error("the held message was not confirmed")
	}
}

func TestHeldPublisherThatDiesGivesItsMessagesBack(t *testing.T) {
	t.Parallel()
	c := proctest.StartCluster(t, 1)
	_, channel := amqpChannel(t, c.AMQPURL(0))
	publishAMQP(t, channel, []byte("job")).Wait()
	c.Nodes[0].DiskFreeLimit = 1 << 60
	c.Restart(0)
	proctest.Await(t, "the node has raised its alarm", func() bool { return strings.Contains(c.Log(0), "nearly full") })

	socket := must.Get(net.Dial("tcp", c.AMQPAddress(0)))(t)
	conn := amqpOver(t, socket, c.AMQPURL(0), 2*time.Second)
	notices, worker := conn.NotifyBlocked(make(chan amqp.Blocking, 16)), must.Get(conn.Channel())(t)
	receive(t, "the job", must.Get(worker.Consume("q", "", false, false, false, false, nil))(t))
	must.Succeed(t, worker.Publish("", "results", false, false, amqp.Publishing{}))
	receive(t, "the notice", notices)
	must.Succeed(t, socket.Close())

	_, channel = amqpChannel(t, c.AMQPURL(0))
	receive(t, "the job again", must.Get(channel.Consume("q", "", false, false, false, false, nil))(t))
}
