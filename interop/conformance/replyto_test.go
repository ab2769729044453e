package conformance

import (
	"strings"
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

const replyTo = "amq.rabbitmq.reply-to"

func TestDirectReplyToCarriesTheAnswerBack(t *testing.T) {
	c := Start(t)
	requests := c.Queue(nil)
	replies := c.SubscribeAutoAck(replyTo)
	c.Post("", requests, Message{ReplyTo: replyTo, CorrelationId: "7"})

	server := c.Other()
	request := server.Take(requests)
	c.Equal("reply-to is made unique", strings.HasPrefix(request.ReplyTo, replyTo+"."), true)
	server.Post("", request.ReplyTo, Message{Body: []byte("answer"), CorrelationId: request.CorrelationId})
	c.Equal("correlation", replies.Expect("answer")[0].CorrelationId, "7")
}

func TestDirectReplyToNeedsOneAutoAckConsumer(t *testing.T) {
	c := Start(t)
	c.Refused(406, c.Publish("", c.Queue(nil), false, false, Message{ReplyTo: replyTo}))
	c.Refused(406, Err(c.Consume(replyTo, "", false, false, false, false, nil)))
	c.SubscribeAutoAck(replyTo)
	c.Refused(406, Err(c.Consume(replyTo, "", true, false, false, false, nil)))
}

func TestReplyAddressLastsAsLongAsItsConsumer(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	consumer := c.SubscribeAutoAck("amq.rabbitmq.reply-to")
	c.Post("", queue, Message{ReplyTo: "amq.rabbitmq.reply-to"})
	server := c.Other()
	address := server.Take(queue).ReplyTo
	c.Equal("consumers", server.Inspect(address).Consumers, 1)
	c.Unsubscribe(consumer)
	server.ExpectQueueGone(address)
	c.Equal("a late reply is kept or dropped", server.Routable("", address), true)
	c.Refused(406, c.Publish("", queue, false, false, Message{ReplyTo: "amq.rabbitmq.reply-to"}))
}
