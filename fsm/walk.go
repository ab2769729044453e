package fsm

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/message"
)

// A walk follows bindings from an exchange to queues. It is kept between messages for its buffers.
type walk struct {
	number  uint64
	targets []target
	queues  []*queue
}

// queuesFor returns each queue that the route leads to, once, whatever the paths and cycles.
// The result is valid until the next call.
func (w *walk) queuesFor(v *vhost, route message.Envelope) []*queue {
	w.number++
	w.queues, w.targets = w.queues[:0], w.targets[:0]
	if route.Exchange == "" {
		if q := v.queues[route.Key]; q != nil {
			w.queues = append(w.queues, q)
		}
		return w.queues
	}
	if first := v.exchanges[route.Exchange]; first != nil {
		w.targets = append(w.targets, target{exchange: first})
	}
	for i := 0; i < len(w.targets); i++ {
		next := w.targets[i]
		reached := next.destination()
		if reached.seenAt == w.number {
			continue
		}
		reached.seenAt = w.number
		if next.queue != nil {
			w.queues = append(w.queues, next.queue)
		} else {
			w.targets = next.exchange.router.Match(w.targets, &route)
		}
	}
	// A router's order depends on its history, which a snapshot does not keep.
	slices.SortFunc(w.queues, func(a, b *queue) int { return cmp.Compare(a.id, b.id) })
	return w.queues
}
