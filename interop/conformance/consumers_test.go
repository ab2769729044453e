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
