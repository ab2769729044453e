package fsm

import (
	"bytes"
	"iter"
	"slices"
	"sort"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

// chunkBytes bounds what a search decodes, and what a removal writes again.
const chunkBytes = 1024

// A backlog is a first-in, first-out list of items at a few bytes each, with no pointers for the garbage
// collector to follow. Written bytes never change, so a snapshot shares them.
type backlog struct {
	len        uint64
	head, tail item // Valid unless it is empty.
	// chunks has the items after head, each as its differences from the one before. The first chunk carries on from
	// head and may be empty. Every other starts afresh, so that a search can start there.
	chunks [][]byte
}

func (b *backlog) push(it *item) {
	if b.len++; b.len == 1 {
		b.head, b.tail = *it, *it
		return
	}
	if len(b.chunks) == 0 {
		b.chunks = append(b.chunks, nil)
	} else if len(b.chunks[len(b.chunks)-1]) >= chunkBytes {
		b.chunks, b.tail = append(b.chunks, make([]byte, 0, chunkBytes+chunkBytes/8)), item{}
	}
	last := &b.chunks[len(b.chunks)-1]
	c := wire.Writer(*last)
	it.codeAfter(&c, &b.tail)
	*last, b.tail = c.Written(), *it
}

// pop needs a backlog that is not empty.
func (b *backlog) pop() item {
	popped := b.head
	if b.len--; b.len == 0 {
		*b = backlog{}
		return popped
	}
	if len(b.chunks[0]) == 0 {
		b.chunks[0] = nil
		b.chunks, b.head = b.chunks[1:], item{}
	}
	c := wire.Reader(b.chunks[0])
	b.head.codeAfter(&c, &b.head)
	b.chunks[0] = b.chunks[0][c.Offset():]
	return popped
}

// chunkItems yields a chunk's items, and before the first chunk's, head.
func (b *backlog) chunkItems(i int, yield func(item) bool) bool {
	var it item
	if i == 0 {
		if it = b.head; !yield(it) {
			return false
		}
	}
	for c := wire.Reader(b.chunk(i)); c.More(); {
		if it.codeAfter(&c, &it); !yield(it) {
			return false
		}
	}
	return true
}

func (b *backlog) chunk(i int) []byte {
	if i >= len(b.chunks) {
		return nil
	}
	return b.chunks[i]
}

// chunkBefore returns the chunk in which a search for the first item that is reached has to start.
func (b *backlog) chunkBefore(reached func(item) bool) int {
	return sort.Search(max(len(b.chunks)-1, 0), func(i int) bool { return reached(b.firstOf(i + 1)) })
}

// firstOf needs a chunk other than the first.
func (b *backlog) firstOf(i int) (first item) {
	c := wire.Reader(b.chunks[i])
	first.code(&c)
	return first
}

// from yields the items from the first that is reached. Every later one must be reached too.
func (b *backlog) from(reached func(item) bool) iter.Seq[item] {
	return func(yield func(item) bool) {
		if b.len == 0 {
			return
		}
		started := false
		visit := func(it item) bool {
			started = started || reached(it)
			return !started || yield(it)
		}
		for i := b.chunkBefore(reached); b.chunkItems(i, visit) && i+1 < len(b.chunks); {
			i++
		}
	}
}

func (b *backlog) all() iter.Seq[item] { return b.from(func(item) bool { return true }) }

// remove takes out the items that have these places, which are in order, and writes only their chunks again, once each.
func (b *backlog) remove(places []uint64, removed func(item)) {
	for len(places) > 0 && b.len > 0 {
		if places[0] <= b.head.place {
			if places[0] == b.head.place {
				removed(b.pop())
			}
			places = places[1:]
			continue
		}
		i := b.chunkBefore(func(it item) bool { return it.place > places[0] })
		count := len(places)
		if i+1 < len(b.chunks) {
			count, _ = slices.BinarySearch(places, b.firstOf(i+1).place)
		}
		b.rewrite(i, places[:count], removed)
		places = places[max(count, 1):]
	}
}

// rewrite leaves some places out of a chunk.
func (b *backlog) rewrite(i int, places []uint64, removed func(item)) {
	var last item
	passed := 0
	c := wire.Writer(nil)
	b.chunkItems(i, func(it item) bool {
		for passed < len(places) && places[passed] < it.place {
			passed++
		}
		switch {
		case it.place == b.head.place:
			last = it
		case passed < len(places) && places[passed] == it.place:
			b.len--
			removed(it)
		default:
			it.codeAfter(&c, &last)
			last = it
		}
		return true
	})
	if len(b.chunks) == 0 {
		return
	}
	wasLast := i == len(b.chunks)-1
	if b.chunks[i] = c.Written(); i > 0 && len(b.chunks[i]) == 0 {
		b.chunks = slices.Delete(b.chunks, i, i+1)
	}
	if wasLast {
		b.findTail()
	}
}

func (b *backlog) findTail() {
	b.chunkItems(max(len(b.chunks)-1, 0), func(it item) bool { b.tail = it; return true })
}

// share returns a copy that later changes do not reach. Of changes, it can take only pop.
func (b *backlog) share() *backlog {
	shared := *b
	shared.chunks = slices.Clone(b.chunks)
	return &shared
}

// code works out tail as it reads.
func (b *backlog) code(a *archive) {
	if wire.Uint(a.Coder, &b.len); b.len == 0 {
		return
	}
	b.head.code(a.Coder)
	wire.List(a.Coder, &b.chunks, func(c *wire.Coder, chunk *[]byte) {
		if wire.Bytes(c, chunk); c.Reading() {
			*chunk = bytes.Clone(*chunk)
		}
		a.spill()
	})
	if a.Reading() {
		b.findTail()
	}
}

func (b *backlog) visitRefs(visit func(message.Ref)) {
	if b.len == 0 {
		return
	}
	ref := b.head.ref
	visit(ref)
	for _, chunk := range b.chunks {
		for c := wire.Reader(chunk); c.More(); visit(ref) {
			ref = refAfter(&c, ref)
		}
		ref = message.Ref{}
	}
}

// shortBacklog is how many items take less memory to copy than to share.
const shortBacklog = 8

// backlog puts a backlog among the snapshot's parts, unless it is short.
func (a *archive) backlog(b *backlog) {
	shared := b.len > shortBacklog
	if wire.Bool(a.Coder, &shared); !shared {
		b.code(a)
		b.visitRefs(func(ref message.Ref) { a.refs = append(a.refs, ref) })
		return
	}
	if !a.Reading() {
		b = b.share()
	}
	a.parts = append(a.parts, part{b.code, b.visitRefs})
}
