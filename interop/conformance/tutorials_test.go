package conformance

import (
	"slices"
	"strings"
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"

	amqp "github.com/rabbitmq/amqp091-go"
)

func TestHelloWorldOutlivesItsSender(t *testing.T) {
	c := Start(t)
	queue := c.QueueName()
	sender := c.PlainChannel()
	c.OK(Err(sender.QueueDeclare(queue, false, false, false, false, nil)))
	sender.Send(queue, "Hello World!")
	c.OK(sender.Close())
	c.OK(sender.Conn.Close())

	receiver := c.Other()
	c.OK(Err(receiver.QueueDeclare(queue, false, false, false, false, nil)))
	got := receiver.SubscribeAutoAck(queue).Expect("Hello World!")[0]
	c.Equal("exchange", got.Exchange, "")
	c.Equal("routing key", got.RoutingKey, queue)
	c.Equal("redelivered", got.Redelivered, false)
}

func TestWorkQueueDealsRoundRobin(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	workers := []*Consumer{c.Subscribe(queue), c.Other().Subscribe(queue)}
	c.ExpectConsumers(queue, 2)
	c.NewChannel().Prefetch(1).Send(queue, Numbers(10)...) // A sender's prefetch binds nobody else.
	shares := [][]string{Bodies(workers[0].Collect(5)), Bodies(workers[1].Collect(5))}
	slices.SortFunc(shares, slices.Compare)
	c.Equal("shares", shares, [][]string{{"0", "2", "4", "6", "8"}, {"1", "3", "5", "7", "9"}})
}

func TestWorkQueueFairDispatchSkipsBusyWorker(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	slow := c.Prefetch(1).Subscribe(queue)
	c.Send(queue, "slow")
	slow.Expect("slow")
	fast := c.Other().Prefetch(1).Subscribe(queue)
	c.Send(queue, Numbers(6)...)
	for _, body := range Numbers(6) {
		c.OK(fast.Expect(body)[0].Ack(false))
	}
	slow.ExpectNothing()
}

func TestWorkQueueRedeliversWhenWorkerDies(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Post("", queue, Message{Body: []byte("task"), DeliveryMode: amqp.Persistent})
	doomed := c.Other()
	doomed.Subscribe(queue).Expect("task")
	survivor := c.Subscribe(queue)
	survivor.ExpectNothing()
	doomed.Crash()
	c.Equal("redelivered", survivor.Expect("task")[0].Redelivered, true)
}

func TestAutoAckedWorkDiesWithItsWorker(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "task")
	doomed := c.Other()
	doomed.SubscribeAutoAck(queue).Expect("task")
	doomed.Crash()
	c.ExpectConsumers(queue, 0)
	c.ExpectEmpty(queue)
}

func TestRedeclareWithOtherDurabilityIsRefused(t *testing.T) {
	c := Start(t)
	for _, durable := range []bool{false, true} {
		queue := c.QueueName()
		c.OK(Err(c.QueueDeclare(queue, durable, false, false, false, nil)))
		c.Refused(406, Err(c.QueueDeclare(queue, !durable, false, false, false, nil)))
		c.OK(Err(c.QueueDeclare(queue, durable, false, false, false, nil)))
	}
}

func TestServerNamedQueuesAreFreshAndTemporary(t *testing.T) {
	c := Start(t)
	first, err := c.QueueDeclare("", false, true, true, false, nil)
	c.OK(err)
	second, err := c.QueueDeclare("", false, true, true, false, nil)
	c.OK(err)
	if first.Name == second.Name || !strings.HasPrefix(first.Name, "amq.") {
		t.Fatalf("got %q and %q, want two different names under amq.", first.Name, second.Name)
	}
	c.Send(first.Name, "a")
	c.Drain(first.Name, "a")
	other := c.Other()
	c.OK(c.Conn.Close())
	other.ExpectQueueGone(first.Name)
	other.ExpectQueueGone(second.Name)
}

func TestFanoutReachesEverySubscriberBoundAtTheTime(t *testing.T) {
	c := Start(t)
	logs := c.Exchange("fanout")
	c.Route(logs, "too early")
	var subscribers []*Consumer
	for _, client := range []*Client{c.Other(), c} { // The publisher's node binds last, so it knows of both.
		queue, err := client.QueueDeclare("", false, true, true, false, nil)
		c.OK(err)
		client.Bind(queue.Name, logs, "")
		subscribers = append(subscribers, client.SubscribeAutoAck(queue.Name))
	}
	c.PlainChannel().Route(logs, "", "keys are ignored")
	for _, subscriber := range subscribers {
		subscriber.Expect("", "keys are ignored")
	}
}

func TestDirectRoutesLogsBySeverity(t *testing.T) {
	c := Start(t)
	logs := c.Exchange("direct")
	disk, console := c.BoundQueue(logs, "error"), c.BoundQueue(logs, "info", "warning")
	c.Route(logs, "info", "warning", "error", "debug")
	got := c.Drain(disk, "error")[0]
	c.Equal("exchange", got.Exchange, logs)
	c.Equal("routing key", got.RoutingKey, "error")
	c.Drain(console, "info", "warning")
}

func TestTopicRoutesAnimals(t *testing.T) {
	c := Start(t)
	animals := c.Exchange("topic")
	q1, q2 := c.BoundQueue(animals, "*.orange.*"), c.BoundQueue(animals, "*.*.rabbit", "lazy.#")
	c.Route(animals, "quick.orange.rabbit", "lazy.orange.elephant", "quick.orange.fox", "lazy.brown.fox",
		"lazy.pink.rabbit", "quick.brown.fox", "quick.orange.male.rabbit", "lazy.orange.male.rabbit")
	c.Drain(q1, "quick.orange.rabbit", "lazy.orange.elephant", "quick.orange.fox")
	c.Drain(q2, "quick.orange.rabbit", "lazy.orange.elephant", "lazy.brown.fox", "lazy.pink.rabbit", "lazy.orange.male.rabbit")
}

func TestTopicRoutesOrders(t *testing.T) {
	c := Start(t)
	const india, china, bangladesh, uk = "orders.asia.india", "orders.asia.china", "orders.asia.bangladesh", "orders.europe.uk"
	routes := map[string][]string{
		india:           {india},
		china:           {china},
		"orders.asia.*": {india, china, bangladesh},
		"orders.#":      {india, china, bangladesh, uk},
	}
	orders, queues := c.Exchange("topic"), map[string]string{}
	for pattern := range routes {
		queues[pattern] = c.BoundQueue(orders, pattern)
	}
	c.Route(orders, india, china, bangladesh, uk)

	receiver := c.Other() // Starts late and repeats every declaration.
	for pattern, want := range routes {
		c.OK(receiver.ExchangeDeclare(orders, "topic", true, false, false, false, nil))
		c.OK(receiver.Declare(queues[pattern], nil))
		receiver.Bind(queues[pattern], orders, pattern)
		receiver.Drain(queues[pattern], want...)
	}
}

func TestSendersSharingAQueueEachKeepTheirOrder(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	senders := map[string]*Client{"near": c.PlainChannel(), "far": c.Other().PlainChannel()}
	for _, body := range Numbers(200) {
		for name, sender := range senders {
			sender.Post("", queue, Message{AppId: name, Body: []byte(body)})
		}
	}
	got := map[string][]string{}
	for _, delivery := range c.SubscribeAutoAck(queue).Collect(400) {
		got[delivery.AppId] = append(got[delivery.AppId], string(delivery.Body))
	}
	c.Equal("bodies by sender", got, map[string][]string{"near": Numbers(200), "far": Numbers(200)})
}
