package conformance

import (
	"testing"
	"time"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestQueueTTLExpiresMessagesOnTime(t *testing.T) {
	c := Start(t)
	queue, dead := c.DeadLetterPair(Table{"x-message-ttl": 400})
	sent := time.Now()
	c.Send(queue, "a")
	got := c.Take(dead)
	if age := time.Since(sent); age < 350*time.Millisecond {
		t.Fatalf("expired after %v, want 400ms", age)
	}
	c.ExpectDeaths(got, Died(queue, "expired", 1))
	c.Drain(queue)
}

func TestExpiredMessageIsNeverDelivered(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Post("", queue, Message{Body: []byte("long"), Expiration: "600000"})
	c.Post("", queue, Message{Body: []byte("short"), Expiration: "50"})
	c.Send(queue, "forever")
	time.Sleep(400 * time.Millisecond)
	c.Subscribe(queue).Expect("long", "forever")
}

func TestShorterOfQueueAndMessageTTLWins(t *testing.T) {
	c := Start(t)
	long, short := c.Queue(Table{"x-message-ttl": 600_000}), c.Queue(Table{"x-message-ttl": 50})
	c.Post("", long, Message{Expiration: "50"})
	c.Post("", short, Message{Expiration: "600000"})
	c.ExpectDepth(long, 0)
	c.ExpectDepth(short, 0)
}

func TestZeroTTLDeliversOnlyToAWaitingConsumer(t *testing.T) {
	c := Start(t)
	queue := c.Queue(Table{"x-message-ttl": 0})
	c.Send(queue, "nobody waits")
	c.ExpectEmpty(queue)
	consumer := c.Subscribe(queue)
	c.Send(queue, "somebody waits")
	consumer.Expect("somebody waits")
}

func TestInvalidExpirationClosesTheChannel(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	for _, expiration := range []string{"soon", "-1", "1.5"} {
		c.Refused(406, c.Publish("", queue, false, false, Message{Expiration: expiration}))
	}
}
