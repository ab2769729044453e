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
