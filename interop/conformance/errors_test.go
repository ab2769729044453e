package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestChannelErrorSparesOtherChannels(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	consumer := c.NewChannel().Subscribe(queue)
	c.Refused(404, c.Publish(c.Name(), "key", false, false, Text("to a missing exchange")))
	c.Send(queue, "a")
	consumer.Expect("a")
}

func TestChannelErrorNamesItsMethodAndFreesTheNumber(t *testing.T) {
	c := Start(t)
	w := c.Wire(Tuning{})
	w.Write(PassiveDeclare(1, c.Name()))
	c.Equal("blamed", w.ExpectClose(ChannelClose, 404), QueueDeclare)
	w.Write(Call(1, ChannelCloseOk))
	w.OpenChannel(1)
}

func TestUsingAMissingQueueOrExchangeIsNotFound(t *testing.T) {
	c := Start(t)
	queue, missing := c.Queue(nil), c.Name()
	c.Refused(404, Err(c.QueueDeclarePassive(missing, false, false, false, false, nil)))
	c.Refused(404, Err(c.Consume(missing, "", false, false, false, false, nil)))
	c.Refused(404, Err(c.QueuePurge(missing, false)))
	_, _, err := c.Get(missing, true)
	c.Refused(404, err)
	c.Refused(404, c.QueueBind(missing, "key", "amq.direct", false, nil))
	c.Refused(404, c.QueueBind(queue, "key", missing, false, nil))
	c.Refused(404, c.ExchangeBind(missing, "key", "amq.direct", false, nil))
	c.Refused(404, c.ExchangeDeclarePassive(missing, "direct", false, false, false, false, nil))
}

func TestRemovingWhatIsAlreadyGoneSucceeds(t *testing.T) {
	c := Start(t)
	count, err := c.QueueDelete(c.Name(), false, false, false)
	c.OK(err)
	c.Equal("deleted messages", count, 0)
	c.OK(c.ExchangeDelete(c.Name(), false, false))
	c.OK(c.QueueUnbind(c.Queue(nil), "never bound", "amq.direct", nil))
	c.OK(c.Cancel("never subscribed", false))
}

func TestImmediateFlagClosesTheConnection(t *testing.T) {
	c := Start(t)
	c.Disconnected(540, c.Publish("", c.Queue(nil), false, true, Text("a")))
}

func TestDuplicateConsumerTagClosesTheConnection(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	consumer := c.Subscribe(queue)
	c.Disconnected(530, Err(c.Consume(queue, consumer.Tag, false, false, false, false, nil)))
}

func TestMethodOnUnopenedChannelClosesTheConnection(t *testing.T) {
	c := Start(t)
	w := c.Wire(Tuning{})
	w.Write(PassiveDeclare(2, c.Name()))
	w.ExpectClose(ConnectionClose, 504)
}

func TestInvalidQueueArgumentsAreRefused(t *testing.T) {
	c := Start(t)
	for _, args := range []Table{
		{"x-message-ttl": -1},
		{"x-message-ttl": "1000"},
		{"x-expires": 0},
		{"x-max-length": -1},
		{"x-max-length-bytes": "many"},
		{"x-overflow": "explode"},
		{"x-max-priority": 256},
		{"x-dead-letter-exchange": 7},
		{"x-dead-letter-routing-key": "without an exchange"},
		{"x-single-active-consumer": "yes"},
		{"x-queue-type": "unheard-of"},
	} {
		t.Log(args)
		queue := c.QueueName()
		c.Refused(406, c.Declare(queue, args))
		c.ExpectQueueGone(queue)
	}
}
