package fsm

import (
	"cmp"
	"math/bits"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// An item is one queue's record of one message.
type item struct {
	place   uint64 // Its position in the order in which messages entered the queue.
	ref     message.Ref
	arrived Time
	expires Time     // By its own TTL, or zero.
	retryAt Time     // Set while it waits for a retry.
	key     orderKey // Zero if it has none.

	bodySize     uint32
	redeliveries uint32
	failures     uint32 // The redeliveries that count towards a delivery limit.
	crashes      uint8  // How many consumers ended while they held it.
	priority     uint8
	cause        message.Cause // Set once its queue has given it up.
}

func (it item) before(other item) bool { return it.place < other.place }

func (it item) compare(other item) int { return cmp.Compare(it.place, other.place) }

// itemNumbers is an item as numbers that mostly repeat from one message to the next. Their order is stored,
// and has those that change most often first.
type itemNumbers [14]uint64

// codeAfter codes an item as its differences from the one before, so a feature that it does not use takes no bytes.
func (it *item) codeAfter(c *wire.Coder, before *item) {
	var changes itemNumbers
	var changed uint16
	if !c.Reading() {
		changes = it.changesFrom(before)
		for i, change := range changes {
			if change != 0 {
				changed |= 1 << i
			}
		}
	}
	if wire.Uint(c, &changed); changed>>len(changes) != 0 {
		c.Fail()
		return
	}
	for ; changed != 0; changed &= changed - 1 {
		i := bits.TrailingZeros16(changed)
		change := int64(changes[i])
		wire.Int(c, &change)
		changes[i] = uint64(change)
	}
	if c.Reading() {
		*it = *before
		it.change(&changes)
	}
}

// refAfter reads only the reference of what codeAfter wrote, which is several times as quick.
func refAfter(c *wire.Coder, before message.Ref) message.Ref {
	var changes itemNumbers
	var changed uint16
	for wire.Uint(c, &changed); changed != 0; changed &= changed - 1 {
		var change int64
		wire.Int(c, &change)
		changes[min(bits.TrailingZeros16(changed), len(changes)-1)] = uint64(change)
	}
	return changes.moved(before)
}

func (by *itemNumbers) moved(ref message.Ref) message.Ref {
	return message.Ref{Index: ref.Index + by[0], Offset: offsetBase(ref, by[0]) + uint32(by[1]), Size: ref.Size + uint32(by[2]+by[3])}
}

// offsetBase is where a message would start if it followed another directly.
func offsetBase(before message.Ref, entries uint64) uint32 {
	if entries != 0 {
		return 0
	}
	return before.Offset + before.Size
}

func (it *item) changesFrom(before *item) itemNumbers {
	entries := it.ref.Index - before.ref.Index
	return itemNumbers{
		entries,
		uint64(it.ref.Offset) - uint64(offsetBase(before.ref, entries)),
		uint64(it.bodySize) - uint64(before.bodySize),
		uint64(it.ref.Size-it.bodySize) - uint64(before.ref.Size-before.bodySize),
		uint64(it.arrived - before.arrived),
		it.place - before.place - 1,
		uint64(it.expires - before.expires),
		uint64(it.key - before.key),
		uint64(it.priority) - uint64(before.priority),
		uint64(it.cause) - uint64(before.cause),
		uint64(it.redeliveries) - uint64(before.redeliveries),
		uint64(it.failures) - uint64(before.failures),
		uint64(it.crashes) - uint64(before.crashes),
		uint64(it.retryAt - before.retryAt),
	}
}

// change undoes changesFrom.
func (it *item) change(by *itemNumbers) {
	it.ref = by.moved(it.ref)
	it.bodySize += uint32(by[2])
	it.arrived += Time(by[4])
	it.place += by[5] + 1
	it.expires += Time(by[6])
	it.key += orderKey(by[7])
	it.priority += uint8(by[8])
	it.cause += message.Cause(by[9])
	it.redeliveries += uint32(by[10])
	it.failures += uint32(by[11])
	it.crashes += uint8(by[12])
	it.retryAt += Time(by[13])
}

func (it *item) code(c *wire.Coder) { it.codeAfter(c, &item{}) }

// item codes an item whose message must stay on disk.
func (a *archive) item(it *item) {
	it.code(a.Coder)
	a.refs = append(a.refs, it.ref)
}

func codeRef(c *wire.Coder, ref *message.Ref) {
	wire.Uint(c, &ref.Index)
	wire.Uint(c, &ref.Offset)
	wire.Uint(c, &ref.Size)
}

func (a *archive) items(t *tree[item]) {
	shareTree(a, t, (*item).code, func(it item, visit func(message.Ref)) { visit(it.ref) })
}
