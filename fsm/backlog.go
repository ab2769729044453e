package fsm

import (
	"bytes"
	"iter"
	"slices"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

const chunkBytes = 4096

// A backlog is a first-in, first-out list of references at a few bytes each, with no pointers for the garbage
// collector to follow. Each is written as its difference from the one before. Written bytes never change,
// so a snapshot shares them.
type backlog struct {
	chunks     [][]byte // The first starts at the next reference to pop.
	len        uint64
	lastPopped message.Ref
	lastPushed message.Ref
}

// codeAfter codes ref as its difference from the one before.
func codeAfter(c *wire.Coder, before message.Ref, ref *message.Ref) {
	entries := int64(ref.Index - before.Index)
	wire.Int(c, &entries)
	var start uint32
	if entries == 0 {
		start = before.Offset + before.Size
	}
	gap := int64(ref.Offset) - int64(start)
	wire.Int(c, &gap)
	wire.Uint(c, &ref.Size)
	ref.Index, ref.Offset = before.Index+uint64(entries), start+uint32(gap)
}

func (b *backlog) push(ref message.Ref) {
	if len(b.chunks) == 0 || len(b.chunks[len(b.chunks)-1]) >= chunkBytes {
		b.chunks = append(b.chunks, nil)
	}
	last := &b.chunks[len(b.chunks)-1]
	c := wire.Writer(*last)
	codeAfter(&c, b.lastPushed, &ref)
	*last, b.lastPushed = c.Written(), ref
	b.len++
}

// pop needs a backlog that is not empty.
func (b *backlog) pop() (ref message.Ref) {
	c := wire.Reader(b.chunks[0])
	codeAfter(&c, b.lastPopped, &ref)
	b.lastPopped = ref
	b.len--
	if b.chunks[0] = b.chunks[0][c.Offset():]; len(b.chunks[0]) == 0 {
		b.chunks[0] = nil
		b.chunks = b.chunks[1:]
	}
	return ref
}

// share returns a copy that later changes do not reach.
func (b *backlog) share() *backlog {
	shared := *b
	shared.chunks = slices.Clone(b.chunks)
	return &shared
}

func (b *backlog) all() iter.Seq[message.Ref] {
	return func(yield func(message.Ref) bool) {
		ref := b.lastPopped
		for _, chunk := range b.chunks {
			for c := wire.Reader(chunk); c.More(); {
				if codeAfter(&c, ref, &ref); !yield(ref) {
					return
				}
			}
		}
	}
}

func (b *backlog) code(c *wire.Coder) {
	wire.Uint(c, &b.len)
	codeRef(c, &b.lastPopped)
	codeRef(c, &b.lastPushed)
	wire.List(c, &b.chunks, func(c *wire.Coder, chunk *[]byte) {
		if wire.Bytes(c, chunk); c.Reading() {
			*chunk = bytes.Clone(*chunk)
		}
	})
}

func codeRef(c *wire.Coder, ref *message.Ref) {
	wire.Uint(c, &ref.Index)
	wire.Uint(c, &ref.Offset)
	wire.Uint(c, &ref.Size)
}
