package fsm

import (
	"cmp"

	"github.com/ferrymq/ferry/wire"
)

// An Atomic is publishes and settlements that take effect together or not at all.
// It takes one message's place in a Publish, so it keeps its order among them, and a Sequence makes it safe to repeat.
type Atomic struct {
	Publishings []Publishing // None is atomic itself.
	Settles     []Settle
}

// Check refuses one that is past a limit. Each message and its schedule are checked before they are encoded.
func (a *Atomic) Check() error {
	tags := 0
	for i := range a.Settles {
		if err := a.Settles[i].Validate(); err != nil {
			return err
		}
		tags += max(a.Settles[i].tagCount(), 1)
	}
	return cmp.Or(
		checkCount("number of messages in the commit", len(a.Publishings), MaxBatchMessages),
		checkCount("number of tags in the commit", tags, MaxPrefetch))
}

func (a *Atomic) code(c *wire.Coder) {
	wire.List(c, &a.Publishings, codePublishing)
	wire.List(c, &a.Settles, func(c *wire.Coder, settle *Settle) {
		record := c.Begin()
		settle.code(c)
		c.End(record)
	})
}

func (g *gate) commit(a *Atomic) error {
	for i := range a.Settles {
		if err := g.checkHeld(&a.Settles[i]); err != nil {
			return err
		}
	}
	if err := g.admitAll(a.Publishings, "nothing of the commit was stored"); err != nil {
		return err
	}
	for i := range a.Publishings {
		m := g.arrivalOf(&a.Publishings[i].Carried)
		unroutable := g.vhost.discarded[discardUnroutable]
		if g.release(g.vhost, &m, a.Publishings[i].Schedule); g.vhost.discarded[discardUnroutable] > unroutable {
			g.Unrouted = append(g.Unrouted, i)
		}
	}
	for i := range a.Settles {
		if holder := g.consumers[a.Settles[i].Consumer]; holder != nil { // A lease ends with its last delivery.
			g.settle(holder, &a.Settles[i])
		}
	}
	return nil
}

// checkHeld refuses a settlement of anything that another consumer may have had since.
func (c *call) checkHeld(settle *Settle) error {
	holder, err := c.useConsumer(settle.Consumer)
	if err != nil {
		return Refuse(Conflict, "consumer %d has ended, or its lease has, so nothing of the commit was stored; its messages will come again", settle.Consumer)
	}
	if tag, found := settle.firstTag(func(tag Tag) bool { return !holder.held.has(tag) }); found {
		return Refuse(Conflict, "consumer %d does not hold delivery %d, so nothing of the commit was stored; settle each delivery once", holder.id, tag)
	}
	return nil
}
