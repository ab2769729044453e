package fsm

import (
	"cmp"
	"slices"
)

// A Tag names a delivery to its consumer. Tags count up from 1.
type Tag uint64

type heldItem struct {
	item
	tag     Tag
	since   Time
	settled bool
}

// held is a consumer's unsettled deliveries in tag order. Settled ones leave gaps, which are swept up
// once they are the majority, so settling costs the same in any order.
type held struct {
	items   []heldItem
	gaps    int
	lastTag Tag
}

func (h *held) len() int { return len(h.items) - h.gaps }

func (h *held) add(it *item, now Time) Tag {
	h.lastTag++
	h.items = append(h.items, heldItem{item: *it, tag: h.lastTag, since: now})
	return h.lastTag
}

func (h *held) has(tag Tag) bool {
	i, found := h.find(tag)
	return found && !h.items[i].settled
}

// first returns the oldest delivery. It needs there to be one.
func (h *held) first() *heldItem {
	for i := 0; ; i++ {
		if !h.items[i].settled {
			return &h.items[i]
		}
	}
}

// oldest returns when that was made.
func (h *held) oldest() Time { return h.first().since }

// take settles a delivery, unless it is settled already.
func (h *held) take(tag Tag) (item, bool) {
	i, found := h.find(tag)
	if !found || h.items[i].settled {
		return item{}, false
	}
	taken := h.items[i].item
	h.items[i].settled = true
	if h.gaps++; 2*h.gaps > len(h.items) {
		h.sweep()
	}
	return taken, true
}

func (h *held) find(tag Tag) (int, bool) {
	// Tags are mostly consecutive up to the newest, which says where to look first.
	if guess := len(h.items) - 1 - int(h.lastTag-tag); guess >= 0 && guess < len(h.items) && h.items[guess].tag == tag {
		return guess, true
	}
	return slices.BinarySearchFunc(h.items, tag, func(it heldItem, tag Tag) int { return cmp.Compare(it.tag, tag) })
}

// sweep closes the gaps, and returns what is still held.
func (h *held) sweep() []heldItem {
	h.items, h.gaps = slices.DeleteFunc(h.items, func(it heldItem) bool { return it.settled }), 0
	return h.items
}
