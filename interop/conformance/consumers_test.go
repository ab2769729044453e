package conformance

import (
	"bytes"
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

func TestEmptyConsumerTagIsChosenByTheBroker(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	w := c.Wire(Tuning{})
	subscribe := Call(1, BasicConsume, uint16(0), queue, "", byte(0), NoArguments)
	w.Write(subscribe, subscribe)
	first, second := w.Expect(BasicConsumeOk), w.Expect(BasicConsumeOk)
	if len(first) < 2 || bytes.Equal(first, second) {
		t.Fatalf("got tags %q and %q, want two different ones", first, second)
	}
}

func TestCancelStopsDeliveriesButKeepsThemUnacknowledged(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	c.Send(queue, "a", "b")
	consumer := c.Subscribe(queue)
	got := consumer.Expect("a", "b")
	c.Unsubscribe(consumer)
	c.Send(queue, "later")
	c.Drain(queue, "later")
	c.ExpectEmpty(queue)
	c.OK(got[0].Ack(false))
	c.Reopen()
	c.Drain(queue, "b")
}

func TestQueueDeleteCancelsItsConsumers(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	consumer := c.Subscribe(queue)
	c.OK(Err(c.Other().QueueDelete(queue, false, false, false)))
	c.Equal("cancelled tag", Receive(t, "a cancel", c.Cancels), consumer.Tag)
	c.ExpectOpen()
}

func TestExclusiveConsumerToleratesNoOther(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	other := c.Other()
	shared := c.Subscribe(queue)
	other.Refused(403, Err(other.Consume(queue, "", false, true, false, false, nil)))
	c.Unsubscribe(shared)
	c.OK(Err(c.Consume(queue, "sole", false, true, false, false, nil)))
	other.Refused(403, Err(other.Consume(queue, "", false, false, false, false, nil)))
	c.OK(c.Cancel("sole", false))
	other.Subscribe(queue)
}

func TestLowPriorityConsumerGetsOnlyTheOverflow(t *testing.T) {
	c := Start(t)
	queue := c.Queue(nil)
	low := c.Other().Subscribe(queue)
	high := c.Prefetch(3).SubscribeWith(queue, Table{"x-priority": 5})
	c.Send(queue, Numbers(5)...)
	high.Expect("0", "1", "2")
	low.Expect("3", "4")
}

func TestSingleActiveConsumerHandsOverOnCancel(t *testing.T) {
	c := Start(t)
	queue := c.Queue(Table{"x-single-active-consumer": true})
	active := c.SubscribeAutoAck(queue)
	standby := c.Other().SubscribeAutoAck(queue)
	c.Send(queue, "a", "b", "c")
	active.Expect("a", "b", "c")
	c.Unsubscribe(active)
	c.Send(queue, "d")
	standby.Expect("d")
}

func TestSingleActiveConsumerHandsOverWhileTheCancelledOneHoldsMessages(t *testing.T) {
	c := Start(t).Prefetch(1)
	for _, kind := range []string{"classic", "quorum"} {
		queue := c.Queue(OfType(kind, Table{"x-single-active-consumer": true}))
		first, second := c.Subscribe(queue), c.NewChannel().Subscribe(queue)
		c.Send(queue, "a", "b")
		held := first.Expect("a")[0]
		c.Unsubscribe(first)
		second.Expect("b")
		c.OK(held.Reject(true))
		second.Expect("a")
	}
}

func TestOnlyAQuorumQueueChoosesItsSingleActiveConsumerByPriority(t *testing.T) {
	c := Start(t)
	for active, kind := range []string{"classic", "quorum"} {
		queue := c.Queue(OfType(kind, Table{"x-single-active-consumer": true}))
		consumers := []*Consumer{c.Subscribe(queue), c.SubscribeWith(queue, Table{"x-priority": 5})}
		c.Send(queue, "a")
		consumers[active].Expect("a")
	}
}

func TestExclusiveConsumerDependsOnTheQueueType(t *testing.T) {
	c := Start(t)
	exclusive := func(queue string) error { return Err(c.Consume(queue, "", false, true, false, false, nil)) }
	c.Refused(403, exclusive(c.Queue(Table{"x-single-active-consumer": true})))
	quorum := c.Queue(OfType("quorum", nil))
	c.OK(exclusive(quorum))
	c.OK(exclusive(quorum))
}

func TestCancelDeletesAnAutoDeleteQueueDespiteUnacknowledgedMessages(t *testing.T) {
	c := Start(t)
	queue, tx := c.AutoDeleteQueue(), c.TxChannel()
	c.Send(queue, "a")
	consumer := tx.Subscribe(queue)
	held := consumer.Next()
	tx.Unsubscribe(consumer)
	c.ExpectQueueGone(queue)
	c.OK(held.Ack(false))
	c.OK(tx.TxCommit())
}

func TestConsumerTagIsFreeOnceTheBrokerHasCancelledIt(t *testing.T) {
	c := Start(t)
	for range 5 {
		queue := c.Queue(nil)
		c.SubscribeAs("worker", queue, false, nil)
		c.OK(Err(c.QueueDelete(queue, false, false, false)))
		c.Equal("cancelled", Receive(t, "a cancel", c.Cancels), "worker")
	}
}

func TestCancelLosesNothingOfAnAutoAckConsumer(t *testing.T) {
	const count = 3000
	c := Start(t)
	queue := c.Queue(nil)
	c.Fill(queue, count)
	var got []Delivery
	for len(got) < count {
		consumer := c.SubscribeAutoAck(queue)
		got = append(got, consumer.Next())
		c.Unsubscribe(consumer)
		for delivery := range consumer.Deliveries {
			got = append(got, delivery)
		}
	}
	c.Equal("deliveries", Bodies(got), Numbers(count))
	c.Reopen()
	c.Drain(queue)
}
