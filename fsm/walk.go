package fsm

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/routing"
)

// A walk follows bindings from an exchange to queues. It is kept between messages for its buffers.
type walk struct {
	number   uint64
	targets  []target
	queues   []*queue
	envelope message.Envelope // The routers' copy, so that the caller's need not be on the heap.
	trail    *Trail           // Nil unless the walk is traced.
}

// queuesFor returns each queue that the envelope leads to, once, whatever the paths and cycles.
// The result is valid until the next call.
func (w *walk) queuesFor(v *vhost, e *message.Envelope) []*queue {
	w.number++
	w.queues, w.targets = w.queues[:0], w.targets[:0]
	if e.Exchange == "" && e.Copies == "" {
		if q := v.queues[e.Key]; q != nil {
			w.queues = append(w.queues, q)
		}
		return w.queues
	}
	if first := v.exchanges[e.Exchange]; first != nil {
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
			w.follow(v, next.exchange, e)
		}
	}
	// A router's order depends on its history, which a snapshot does not keep.
	slices.SortFunc(w.queues, func(a, b *queue) int { return cmp.Compare(a.id, b.id) })
	return w.queues
}

// follow adds the targets of an exchange's bindings that match, or with none, its alternate exchange.
func (w *walk) follow(v *vhost, x *exchange, e *message.Envelope) {
	before := len(w.targets)
	w.envelope = *e
	if w.match(v, x); e.Copies != "" && x.Type != routing.ConsistentHash { // That picks one destination, by the first key.
		for w.envelope.Key = range e.Copies.Keys() {
			w.match(v, x)
		}
	}
	w.envelope = message.Envelope{}
	unmatched := len(w.targets) == before
	if name, set := x.rules.text(AlternateExchange); set && unmatched && v.exchanges[name] != nil {
		w.targets = append(w.targets, target{exchange: v.exchanges[name]})
	}
	if w.trail != nil {
		w.trail.pass(x, w.targets[before:], unmatched)
	}
}

func (w *walk) match(v *vhost, x *exchange) {
	if x.name != "" {
		w.targets = x.router.Match(w.targets, &w.envelope)
	} else if q := v.queues[w.envelope.Key]; q != nil {
		w.targets = append(w.targets, target{queue: q})
	}
}
