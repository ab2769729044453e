package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestConfigurePermissionCoversDeclaringAndDeleting(t *testing.T) {
	c := Start(t)
	queue, exchange := c.Queue(nil), c.Exchange("direct")
	user := c.As(`^amq\.gen-`, ".*", ".*")
	user.Refused(403, user.Declare(queue, nil))
	user.Refused(403, user.ExchangeDeclare(exchange, "direct", true, false, false, false, nil))
	user.Refused(403, Err(user.QueueDelete(queue, false, false, false)))
	user.Refused(403, Err(user.QueueDelete(c.Name(), false, false, false)))
	user.Refused(403, user.ExchangeDelete(exchange, false, false))
	c.OK(Err(user.QueueDeclare("", false, false, true, false, nil)))
}

func TestWritePermissionCoversPublishingAndBindingTo(t *testing.T) {
	c := Start(t)
	queue, exchange := c.Queue(nil), c.Exchange("direct")
	user := c.As(".*", "^"+exchange+"$", ".*")
	user.Route(exchange, "key")
	user.Refused(403, user.Publish("", queue, false, false, Text("a")))
	user.Refused(403, user.Publish(c.Name(), "", false, false, Text("a")))
	user.Refused(403, user.QueueBind(queue, "key", exchange, false, nil))
	user.Refused(403, user.QueueUnbind(queue, "key", exchange, nil))
	user.Refused(403, user.Declare(c.QueueName(), Table{"x-dead-letter-exchange": "amq.direct"}))
	user.Refused(403, user.ExchangeDeclare(c.ExchangeName(), "direct", true, false, false, false, Table{"alternate-exchange": "amq.direct"}))
	c.Drain(queue)
}

func TestReadPermissionCoversConsumingPurgingAndBindingFrom(t *testing.T) {
	c := Start(t)
	queue, stream := c.Queue(nil), c.Queue(OfType("stream", nil))
	user := c.As(".*", ".*", "")
	user.Send(queue, "a")
	for _, source := range []string{queue, stream, c.Name()} {
		user.Refused(403, Err(user.Prefetch(1).Consume(source, "", false, false, false, false, nil)))
		user.Refused(403, Err(user.QueuePurge(source, false)))
		_, _, err := user.Get(source, true)
		user.Refused(403, err)
	}
	user.Refused(403, user.QueueBind(queue, "key", "amq.direct", false, nil))
	user.SubscribeAutoAck("amq.rabbitmq.reply-to")
	c.Drain(queue, "a")
}

func TestPassiveDeclareNeedsNoPermission(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	user := c.As("", "", "")
	user.Inspect(queue)
	user.ExpectOpen()
}
