package conformance

import (
	"testing"
	"time"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

// Only Ferry passes these cases.

func TestDelayedExchangeHoldsMessagesForTheirDelay(t *testing.T) {
	c, _ := StartOnFerry(t)
	exchange := c.ExchangeWith("x-delayed-message", Table{"x-delayed-type": "topic"})
	consumer := c.Subscribe(c.BoundQueue(exchange, "order.*"))
	c.Post(exchange, "order.1", Message{Body: []byte("much later"), Headers: Table{"x-delay": 3_600_000}})
	c.Post(exchange, "order.2", Message{Body: []byte("now"), Headers: Table{"x-delay": -1}})
	sent := time.Now()
	c.Post(exchange, "order.3", Message{Body: []byte("late"), Headers: Table{"x-delay": 500}})
	got := consumer.Expect("now", "late")[1]
	c.Equal("waited", time.Since(sent) >= 500*time.Millisecond, true)
	c.Equal("x-delay", got.Headers["x-delay"], int32(-500))
}

func TestDelayHeaderMeansNothingToOtherExchanges(t *testing.T) {
	c, _ := StartOnFerry(t)
	queue := c.Queue(nil)
	c.Post("", queue, Message{Headers: Table{"x-delay": 3_600_000}})
	c.Equal("x-delay", Int(c.Take(queue).Headers["x-delay"]), 3_600_000)
	c.Refused(406, c.ExchangeDeclare(c.ExchangeName(), "x-delayed-message", true, false, false, false, nil))
	c.Refused(406, c.ExchangeDeclare(c.Exchange("direct"), "x-delayed-message", true, false, false, false, Table{"x-delayed-type": "direct"}))
}

func TestAnyMessageCanBeScheduled(t *testing.T) {
	const delay = 400 * time.Millisecond
	c, _ := StartOnFerry(t)
	queue := c.Queue(nil)
	consumer := c.Subscribe(queue)
	for _, header := range []string{"x-deliver-after", "x-deliver-at"} {
		due := time.Now().Add(delay).Truncate(time.Millisecond)
		values := Table{"x-deliver-after": delay.Milliseconds(), "x-deliver-at": due.UnixMilli()}
		c.Post("", queue, Message{Headers: Table{header: values[header]}})
		c.Equal("headers", len(consumer.Next().Headers), 0)
		c.Equal(header+" came early", time.Now().Before(due), false)
	}
	for _, headers := range []Table{{"x-deliver-after": "soon"}, {"x-deliver-after": -1}, {"x-deliver-after": 1, "x-deliver-at": time.Now()}} {
		c.Refused(406, c.Publish("", queue, false, false, Message{Headers: headers}))
	}
}

func TestRetryDelayDoublesUpToItsMaximum(t *testing.T) {
	c, _ := StartOnFerry(t)
	queue := c.Queue(Table{"x-retry-delay": 50, "x-retry-max-delay": 100})
	c.Send(queue, "a")
	consumer := c.Subscribe(queue)
	got := consumer.Next()
	for _, ms := range []time.Duration{50, 100, 100, 100, 100, 100, 100, 100, 100, 100, 100} { // Without a maximum, the last is past Patience.
		rejected := time.Now()
		c.OK(got.Reject(true))
		got = consumer.Next()
		c.Equal("waited", time.Since(rejected) >= ms*time.Millisecond, true)
	}
}

func TestDedupeWindowDropsRepeatedMessageIDs(t *testing.T) {
	c, _ := StartOnFerry(t)
	queue := c.Queue(Table{"x-dedupe-window": 60_000, "x-dedupe-max-ids": 2})
	for _, id := range []string{"a", "b", "a", "c", "d", "a"} {
		c.Post("", queue, Message{MessageId: id, Body: []byte(id)})
	}
	c.Drain(queue, "a", "b", "c", "d", "a")
}

func TestOrderKeyHoldsBackOnlyItsOwnMessages(t *testing.T) {
	c, _ := StartOnFerry(t)
	queue := c.Queue(nil)
	for _, body := range []string{"a1", "a2", "b1"} {
		c.Post("", queue, Message{Body: []byte(body), Headers: Table{"x-order-key": body[:1]}})
	}
	consumer := c.Subscribe(queue)
	first := consumer.Expect("a1", "b1")[0]
	c.Equal("x-order-key", first.Headers["x-order-key"], "a")
	consumer.ExpectNothing()
	c.OK(first.Ack(false))
	consumer.Expect("a2")
}

func TestPartitionsKeepEachKeyTogether(t *testing.T) {
	c, _ := StartOnFerry(t)
	c.Prefetch(100)
	stream := c.Queue(OfType("stream", Table{"x-partitions": 4}))
	for _, key := range append(Numbers(20), Numbers(20)...) {
		c.Post("", stream, Message{Body: []byte(key), Headers: Table{"x-order-key": key}})
	}
	partitionOf, used := map[string]int{}, map[int]bool{}
	for _, got := range c.SubscribeWith(stream, Table{"x-stream-offset": "first"}).Collect(40) {
		partition := Int(got.Headers["x-stream-partition"])
		if before, seen := partitionOf[string(got.Body)]; seen {
			c.Equal("partition", partition, before)
		}
		partitionOf[string(got.Body)], used[partition] = partition, true
	}
	c.Equal("partitions", used, map[int]bool{0: true, 1: true, 2: true, 3: true})
	c.Refused(406, c.Declare(stream, OfType("stream", Table{"x-partitions": 5})))
	c.Refused(406, c.Declare(c.QueueName(), Table{"x-partitions": 4}))
}

func TestSelectorsFilterBindingsAndStreamReaders(t *testing.T) {
	c, _ := StartOnFerry(t)
	c.Prefetch(10)
	exchange, stream := c.Exchange("fanout"), c.Queue(OfType("stream", nil))
	c.Bind(stream, exchange, "")
	bySQL, byTag := Table{"x-selector": "total > 100"}, Table{"x-tags": "paid || shipped"}
	large, paid := c.MatchingQueue(exchange, bySQL), c.MatchingQueue(exchange, byTag)
	sqlReader, tagReader := c.SubscribeWith(stream, bySQL), c.SubscribeWith(stream, byTag)
	c.Post(exchange, "new", Message{Body: []byte("neither"), Headers: Table{"TAGS": "new", "total": 5}})
	c.Post(exchange, "new", Message{Body: []byte("large"), Headers: Table{"TAGS": "new", "total": 500}})
	c.Post(exchange, "paid", Message{Body: []byte("paid"), Headers: Table{"TAGS": "paid", "total": 5}})
	c.Drain(large, "large")
	c.Drain(paid, "paid")
	sqlReader.Expect("large")
	tagReader.Expect("paid")
	c.Refused(406, c.QueueBind(large, "", exchange, false, Table{"x-selector": "total >"}))
	c.Refused(406, Err(c.Consume(large, "", false, false, false, false, bySQL))) // It would get everything.
}

func TestFailedCommitStoresNothing(t *testing.T) {
	c, _ := StartOnFerry(t)
	in, out, full := c.Queue(nil), c.Queue(nil), c.Queue(Table{"x-max-length": 0, "x-overflow": "reject-publish"})
	c.Send(in, "job")
	tx := c.TxChannel()
	c.OK(tx.Take(in).Ack(false))
	tx.Send(out, "a")
	tx.Send(full, "b")
	tx.Refused(406, tx.TxCommit())
	c.Drain(in, "job")
	c.Drain(out)
}

func TestConsumerTimeoutClosesTheChannel(t *testing.T) {
	for name, hold := range map[string]func(c *Client, queue string){
		"consumer": func(c *Client, queue string) { c.Subscribe(queue).Next() },
		"get":      func(c *Client, queue string) { c.Take(queue) },
		"cancelled consumer": func(c *Client, queue string) {
			consumer := c.Subscribe(queue)
			consumer.Next()
			c.OK(c.Cancel(consumer.Tag, true)) // Waiting for an answer would race with the timeout.
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := StartOnFerry(t)
			queue := c.Queue(Table{"x-consumer-timeout": 1000})
			c.Send(queue, "a")
			hold(c, queue)
			c.Refused(406, nil)
			c.Drain(queue, "a")
		})
	}
}

func TestDeletingAVirtualHostClosesItsConnections(t *testing.T) {
	c, _ := StartOnFerry(t)
	inside, vhost := c.InNewVHost()
	c.OK(c.Admin().DeleteVHost(t.Context(), vhost))
	inside.Disconnected(320, nil)
	c.ExpectOpen()
}

func TestDiscardsAreCountedByReason(t *testing.T) {
	c, _ := StartOnFerry(t)
	c, vhost := c.InNewVHost()
	c.Send(c.Name(), "unroutable")
	c.Send(c.Queue(Table{"x-message-ttl": 0}), "1", "2")
	c.Send(c.Queue(Table{"x-max-length": 1}), "1", "2", "3")
	c.PlainChannel().Send(c.Queue(Table{"x-max-length": 0, "x-overflow": "reject-publish"}), "refused, with nobody told")
	c.Send(c.Queue(DeadLetterTo(c.Name(), Table{"x-message-ttl": 0})), "a dead letter with nowhere to go")
	loop := c.QueueName()
	c.OK(c.Declare(loop, DeadLetterTo(loop, Table{"x-message-ttl": 0})))
	c.Send(loop, "cycle")

	queue := c.Queue(Table{"x-dedupe-window": 60_000})
	c.Post("", queue, Message{MessageId: "a"})
	c.Post("", queue, Message{MessageId: "a"})
	c.OK(c.Take(queue).Reject(false))
	c.Send(queue, Numbers(4)...)
	c.OK(Err(c.QueuePurge(queue, false)))
	c.Send(queue, Numbers(5)...)
	c.OK(Err(c.QueueDelete(queue, false, false, false)))

	admin := c.Admin()
	want := map[string]uint64{"unroutable": 2, "expired": 2, "maxlen": 3, "cycle": 1, "duplicate": 1, "rejected": 1, "purged": 4, "queue_deleted": 5}
	c.Eventually("discards", want, func() any {
		vhosts, err := admin.VHosts(t.Context())
		c.OK(err)
		counts := map[string]uint64{}
		for _, v := range vhosts {
			for reason, count := range v.Discarded {
				if v.Name == vhost && count > 0 {
					counts[reason] = count
				}
			}
		}
		return counts
	})
}
