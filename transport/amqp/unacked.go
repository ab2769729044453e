package amqp

import (
	"cmp"
	"slices"

	"github.com/ferrymq/ferry/fsm"
)

// A delivery ties a channel's delivery tag to its holder's own.
type delivery struct {
	tag    uint64
	holder *holder // Nil once it is settled.
	own    fsm.Tag
}

// unacked is a channel's deliveries in order. Settled ones leave gaps, which are swept up once they are the majority.
type unacked struct {
	deliveries []delivery
	gaps       int
	lastTag    uint64
}

func (u *unacked) nextTag() uint64 {
	u.lastTag++
	return u.lastTag
}

// take settles one delivery, or with multiple, all up to it, where 0 stands for the last. It reports false for an unknown tag.
func (u *unacked) take(tag uint64, multiple bool, settle func(delivery)) bool {
	last, found := len(u.deliveries)-1, true
	if !multiple || tag != 0 {
		last, found = slices.BinarySearchFunc(u.deliveries, tag, func(d delivery, tag uint64) int { return cmp.Compare(d.tag, tag) })
		if !found || u.deliveries[last].holder == nil {
			return false
		}
	}
	first := last
	if multiple {
		first = 0
	}
	for i := first; i <= last; i++ {
		if d := &u.deliveries[i]; d.holder != nil {
			settle(*d)
			d.holder = nil
			u.gaps++
		}
	}
	for len(u.deliveries) > 0 && u.deliveries[0].holder == nil {
		u.deliveries, u.gaps = u.deliveries[1:], u.gaps-1
	}
	if 2*u.gaps > len(u.deliveries) {
		u.sweep()
	}
	return found
}

func (u *unacked) sweep() {
	u.deliveries, u.gaps = slices.DeleteFunc(u.deliveries, func(d delivery) bool { return d.holder == nil }), 0
}

// restore makes deliveries unsettled again, after a rollback.
func (u *unacked) restore(settlements []settlement) {
	if len(settlements) == 0 {
		return
	}
	u.sweep()
	for _, s := range settlements {
		u.deliveries = append(u.deliveries, s.delivery)
	}
	slices.SortFunc(u.deliveries, func(a, b delivery) int { return cmp.Compare(a.tag, b.tag) })
}
