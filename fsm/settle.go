package fsm

import (
	"slices"

	"github.com/ferrymq/ferry/wire"
)

// Settle says what becomes of deliveries. Tags that are settled already are ignored, so it can be repeated.
type Settle struct {
	Consumer ConsumerID
	Ack      []Tag // Forgotten.
	Requeue  []Tag // Back in their places, marked.
	Reject   []Tag // Discarded and counted.
	Release  []Tag // Back in their places, unmarked: no application saw them.
}

func (cmd *Settle) lists() [4]*[]Tag {
	return [...]*[]Tag{&cmd.Ack, &cmd.Requeue, &cmd.Reject, &cmd.Release}
}

// Validate implements Command.
func (cmd *Settle) Validate() error {
	return checkCount("number of tags", len(cmd.Ack)+len(cmd.Requeue)+len(cmd.Reject)+len(cmd.Release), MaxPrefetch)
}

func (cmd *Settle) code(c *wire.Coder) {
	wire.Uint(c, &cmd.Consumer)
	for _, tags := range cmd.lists() {
		wire.List(c, tags, wire.Uint)
	}
}

func (cmd *Settle) apply(c *call) error {
	holder, err := c.useConsumer(cmd.Consumer)
	if err != nil {
		return err
	}
	for _, tags := range cmd.lists() {
		if i := slices.IndexFunc(*tags, func(tag Tag) bool { return tag == 0 || tag > holder.held.lastTag }); i >= 0 {
			return Refuse(Invalid, "consumer %d has had no delivery with tag %d; settle only tags that it has received", holder.id, (*tags)[i])
		}
	}
	q := holder.queue
	settle := func(tags []Tag, then func(item)) {
		for _, tag := range tags {
			if it, ok := holder.held.take(tag); ok {
				q.unacked--
				then(it)
			}
		}
	}
	settle(cmd.Ack, func(item) {})
	settle(cmd.Requeue, q.requeue)
	settle(cmd.Reject, func(item) { q.vhost.discarded[discardRejected]++ })
	settle(cmd.Release, q.ready.putBack)

	holder.updateTurn()
	c.touch(q)
	if holder.connection == nil && holder.held.len() == 0 {
		c.removeConsumer(holder, nil)
	}
	return nil
}

func (q *queue) requeue(it item) {
	it.redeliveries++
	q.ready.putBack(it)
}
