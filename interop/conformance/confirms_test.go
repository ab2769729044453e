package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestUnroutableMandatoryMessageIsReturnedBeforeItsConfirm(t *testing.T) {
	c := Start(t)
	exchange := c.Exchange("direct")
	confirms := c.NotifyPublish(make(chan amqp.Confirmation, 1))
	c.OK(c.Publish(exchange, "key", true, false, Message{MessageId: "id", Body: []byte("lost")}))
	c.Equal("confirm", Receive(t, "a confirm", confirms), amqp.Confirmation{DeliveryTag: 1, Ack: true})
	c.Equal("returns by then", len(c.Returns), 1)
	got := <-c.Returns
	c.Equal("reply code", int(got.ReplyCode), 312)
	c.Equal("return", []string{got.Exchange, got.RoutingKey, got.MessageId, string(got.Body)}, []string{exchange, "key", "id", "lost"})
}

func TestOnlyUnroutableMandatoryMessagesAreReturned(t *testing.T) {
	c := Start(t).PlainChannel()
	queue, nowhere := c.Queue(nil), c.Name()
	c.OK(c.Publish("", nowhere, false, false, Text("dropped")))
	c.OK(c.Publish("", queue, true, false, Text("routed")))
	c.OK(c.Publish("", nowhere, true, false, Text("returned")))
	c.Equal("first return", string(Receive(t, "a return", c.Returns).Body), "returned")
	c.Drain(queue, "routed")
}

func TestEveryPipelinedPublishIsConfirmed(t *testing.T) {
	c := Start(t).PlainChannel()
	queue, nowhere := c.Queue(nil), c.Name()
	c.Send(queue, "before confirm.select, so not numbered")
	c.OK(c.Confirm(false))
	confirms := c.NotifyPublish(make(chan amqp.Confirmation, 300))
	for i := range 300 {
		key := []string{queue, queue, nowhere}[i%3]
		c.OK(c.Publish("", key, false, false, Message{DeliveryMode: uint8(1 + i%2)}))
	}
	for tag := range uint64(300) {
		c.Equal("confirm", Receive(t, "a confirm", confirms), amqp.Confirmation{DeliveryTag: tag + 1, Ack: true})
	}
	c.ExpectDepth(queue, 201)
}

func TestConfirmedMessageIsVisibleToOtherConnections(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	other := c.Other()
	for _, body := range Numbers(20) {
		c.Send(queue, body)
		got, _, err := other.Get(queue, true)
		c.OK(err)
		c.Equal("body", string(got.Body), body)
	}
}
