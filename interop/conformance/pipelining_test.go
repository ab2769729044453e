package conformance

import (
	"testing"

	. "github.com/ferrymq/ferry/interop/conformance/amqptest"
)

// The node still has the exchange when it reads the publish, as it would just after a deletion through another node.
func TestAckDoesNotCountWhenTheClusterRefusesThePublishBeforeIt(t *testing.T) {
	for name, take := range map[string]func(w *Wire, queue string){
		"get": func(w *Wire, queue string) {
			w.Write(Call(1, BasicGet, uint16(0), queue, byte(0)))
			w.Expect(BasicGetOk)
		},
		"consumer": func(w *Wire, queue string) {
			w.Write(Call(1, BasicConsume, uint16(0), queue, "", byte(0), NoArguments))
			w.Expect(BasicConsumeOk)
			w.Expect(BasicDeliver)
		},
	} {
		t.Run(name, func(t *testing.T) {
			c, _ := StartOnFerry(t)
			in, results := c.Queue(nil), c.Exchange("fanout")
			c.Send(in, "job")
			w := c.Wire(Tuning{})
			w.OpenChannel(2)
			take(w, in)
			w.Read()
			w.Read()
			const noWait = byte(2)
			w.Write(Call(2, ExchangeDelete, uint16(0), results, noWait),
				Call(1, BasicPublish, uint16(0), results, "", byte(0)), Header(1, 0), Call(1, BasicAck, uint64(1), byte(0)))
			c.Equal("blamed", w.ExpectClose(ChannelClose, 404), BasicPublish)
			c.Drain(in, "job")
		})
	}
}

func TestPublishDoesNotOvertakeAnEarlierRequeue(t *testing.T) {
	c := Start(t)
	queue, other := c.Queue(nil), c.Queue(nil)
	c.Send(queue, "first")
	w := c.Wire(Tuning{})
	w.Write(Call(1, BasicGet, uint16(0), queue, byte(0)))
	w.Expect(BasicGetOk)
	consumer := c.Subscribe(queue)
	w.Write(PublishTo(1, other), Header(1, 0), Call(1, BasicReject, uint64(1), true), PublishTo(1, queue), Header(1, 6), Body(1, "second"))
	consumer.Expect("first", "second")
}
