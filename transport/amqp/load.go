package amqp

import (
	"sync"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/transport/rabbitmq"
)

// loaded is messages as they are to be sent. They share memory with the log.
type loaded struct {
	refs     []message.Ref
	messages []message.Message
}

var loads = sync.Pool{New: func() any { return new(loaded) }}

func (l *loaded) recycle() {
	clear(l.messages)
	l.refs, l.messages = l.refs[:0], l.messages[:0]
	loads.Put(l)
}

func (c *connection) load(deliveries []fsm.Delivery, flavor fsm.Flavor) (*loaded, error) {
	l := loads.Get().(*loaded)
	for i := range deliveries {
		l.refs = append(l.refs, deliveries[i].Ref)
	}
	return l, c.session.ReadDeliveries(deliveries, l.refs, func(i int, m *message.Message) {
		rabbitmq.ShowDelivery(m, flavor, deliveries[i].Redeliveries)
		l.messages = append(l.messages, *m)
	})
}
