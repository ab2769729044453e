package conformance

import (
	"testing"
	"time"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestDeadLetterRecordsWhereAndWhyItDied(t *testing.T) {
	c := Start(t)
	exchange, dlx := c.Exchange("direct"), c.Exchange("direct")
	queue, dead := c.Queue(Table{"x-dead-letter-exchange": dlx}), c.BoundQueue(dlx, "key")
	c.Bind(queue, exchange, "key")
	c.Post(exchange, "key", Message{Body: []byte("a"), MessageId: "id", Headers: Table{"mine": "kept"}})
	c.OK(c.Take(queue).Reject(false))

	got := c.Drain(dead, "a")[0]
	c.Equal("envelope", []any{got.Exchange, got.RoutingKey, got.Redelivered, got.MessageId}, []any{dlx, "key", false, "id"})
	for name, want := range map[string]string{
		"mine": "kept", "x-first-death-queue": queue, "x-first-death-reason": "rejected", "x-first-death-exchange": exchange,
	} {
		c.Equal(name, got.Headers[name], want)
	}
	death := c.ExpectDeaths(got, Died(queue, "rejected", 1))[0]
	c.Equal("exchange", death["exchange"], exchange)
	c.Equal("routing-keys", death["routing-keys"], []any{"key"})
	when, _ := death["time"].(time.Time)
	c.Equal("time is recent", time.Since(when).Abs() < time.Minute, true)
}

func TestDeadLetterRoutingKeyReplacesTheOriginal(t *testing.T) {
	c := Start(t)
	queue, dead := c.DeadLetterPair(nil)
	c.Send(queue, "a", "b")
	c.OK(c.Subscribe(queue).Expect("a", "b")[1].Nack(true, false))
	got := c.Drain(dead, "a", "b")[0]
	c.Equal("routing key", got.RoutingKey, dead)
	c.Equal("routing-keys", c.ExpectDeaths(got, Died(queue, "rejected", 1))[0]["routing-keys"], []any{queue})
}

func TestDeadLetterLosesItsExpiration(t *testing.T) {
	c := Start(t)
	queue, dead := c.DeadLetterPair(nil)
	c.Post("", queue, Message{Expiration: "20"})
	got := c.Take(dead)
	c.Equal("expiration", got.Expiration, "")
	c.Equal("original-expiration", c.ExpectDeaths(got, Died(queue, "expired", 1))[0]["original-expiration"], "20")
}

func TestRetryLoopCountsEachDeath(t *testing.T) {
	c := Start(t)
	work := c.QueueName()
	wait := c.Queue(DeadLetterTo(work, Table{"x-message-ttl": 20}))
	c.OK(c.Declare(work, DeadLetterTo(wait, nil)))
	c.Send(work, "job")
	consumer := c.Subscribe(work)
	got := consumer.Next()
	for round := 1; round <= 3; round++ {
		c.OK(got.Reject(false))
		got = consumer.Next()
		c.ExpectDeaths(got, Died(wait, "expired", round), Died(work, "rejected", round))
		c.Equal("x-first-death-queue", got.Headers["x-first-death-queue"], work)
		c.Equal("x-last-death-queue", got.Headers["x-last-death-queue"], wait)
	}
}

func TestDeadLetterCycleWithoutRejectionIsDropped(t *testing.T) {
	c := Start(t)
	dlx := c.Exchange("fanout")
	queue, witness := c.Queue(Table{"x-dead-letter-exchange": dlx, "x-message-ttl": 10}), c.BoundQueue(dlx, "")
	c.Bind(queue, dlx, "")
	c.Send(queue, "a")
	c.Take(witness)
	c.ExpectEmpty(witness, queue)
}

func TestMissingDeadLetterExchangeDropsQuietly(t *testing.T) {
	c := Start(t)
	queue := c.Queue(Table{"x-dead-letter-exchange": c.Name()})
	c.Send(queue, "a", "b")
	c.OK(c.Take(queue).Reject(false))
	c.Reopen()
	c.Drain(queue, "b")
}

func TestDeadLetterFollowsItsCopiesUnlessItIsGivenAKey(t *testing.T) {
	c := Start(t)
	for _, readdressed := range []bool{false, true} {
		exchange, graveyard := c.Exchange("direct"), c.Exchange("direct")
		args := Table{"x-dead-letter-exchange": graveyard}
		if readdressed {
			args["x-dead-letter-routing-key"] = "key"
		}
		queue, dead, copies := c.Queue(args), c.BoundQueue(graveyard, "key"), []string{c.BoundQueue(graveyard, "cc"), c.BoundQueue(graveyard, "bcc")}
		c.Bind(queue, exchange, "key")
		c.Post(exchange, "key", Message{Headers: Table{"CC": []any{"cc"}, "BCC": []any{"bcc"}}})
		c.OK(c.Take(queue).Reject(false))
		got := c.Take(dead)
		c.Equal("routing-keys", c.ExpectDeaths(got, Died(queue, "rejected", 1))[0]["routing-keys"], []any{"key", "cc"})
		c.Equal("CC and BCC", []any{got.Headers["CC"], got.Headers["BCC"]}, []any{[]any{"cc"}, nil})
		if readdressed {
			c.ExpectEmpty(copies...)
		} else {
			c.Take(copies[0])
			c.Take(copies[1])
		}
	}
}

func TestRepublishedDeadLetterStartsANewHistory(t *testing.T) {
	c := Start(t)
	queue, dead := c.DeadLetterPair(nil)
	other := c.Queue(DeadLetterTo(dead, Table{"x-message-ttl": 0}))
	c.Send(queue, "a")
	c.OK(c.Take(queue).Reject(false))
	c.Post("", other, Message{Headers: c.Take(dead).Headers})
	got := c.Take(dead)
	c.ExpectDeaths(got, Died(other, "expired", 1))
	c.Equal("first and last", []any{got.Headers["x-first-death-queue"], got.Headers["x-last-death-queue"]}, []any{other, other})
}
