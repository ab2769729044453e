package logstore

import (
	"errors"
	"hash/crc32"
	"math"

	"github.com/ferrymq/ferry/message"
	"github.com/ferrymq/ferry/wire"
)

var errBadChunk = errors.New("a chunk of the snapshot's messages is malformed")

// A chunk carries all that a snapshot refers to in a range of entries: this header, fragments, and a checksum.
type chunkHeader struct {
	snapshot    Position
	after, last uint64
}

func (h *chunkHeader) code(c *wire.Coder) {
	r := c.Begin()
	wire.Uint(c, &h.snapshot.Index)
	wire.Uint(c, &h.snapshot.Term)
	wire.Uint(c, &h.after)
	wire.Uint(c, &h.last)
	c.End(r)
}

type fragment struct {
	span message.Ref
	data []byte
}

func (f *fragment) code(c *wire.Coder) {
	wire.Uint(c, &f.span.Index)
	wire.Uint(c, &f.span.Offset)
	wire.Bytes(c, &f.data)
	f.span.Size = uint32(len(f.data))
}

// parseChunk returns fragments that are in order and within the header's range. They share memory with the chunk.
func parseChunk(chunk []byte) (header chunkHeader, fragments []fragment, err error) {
	if !endsInChecksum(chunk) {
		return header, nil, errBadChunk
	}
	c := wire.Reader(chunk[:len(chunk)-crc32.Size])
	header.code(&c)
	var previous message.Ref
	for c.More() {
		var f fragment
		f.code(&c)
		inRange := header.after < f.span.Index && f.span.Index <= header.last
		if !inRange || f.span.Size == 0 || end(f.span) > maxEntryBytes || !follows(previous, f.span) {
			c.Fail()
		}
		fragments, previous = append(fragments, f), f.span
	}
	if c.Err() != nil || header.last <= header.after || header.last > header.snapshot.Index || header.snapshot.Index > math.MaxInt64 {
		return header, nil, errBadChunk
	}
	return header, fragments, nil
}

// CheckChunk returns the last entry of a chunk that is sound, is of the snapshot, and follows an entry.
func CheckChunk(snapshot Position, after uint64, chunk []byte) (last uint64, err error) {
	header, _, err := parseChunk(chunk)
	if err != nil || header.snapshot != snapshot || header.after != after {
		return 0, errBadChunk
	}
	return header.last, nil
}
