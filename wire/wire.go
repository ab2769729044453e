// Package wire is the binary form of commands, snapshots, messages and peer frames.
//
// A type lists its fields once, in a method that takes a Coder, and that one method both writes and reads it.
// Reading past the end of a record gives zero values, so a record gains a field by appending it.
package wire

import (
	"encoding/binary"
	"errors"
	"unsafe"
)

// ErrMalformed reports bytes that no Coder wrote.
var ErrMalformed = errors.New("malformed encoding")

// A Coder writes the values that it is shown, or reads into them.
// After a failed read, all reads give zero values and Err reports the failure.
type Coder struct {
	buf     []byte
	pos     int
	end     int // Where the current record ends.
	reading bool
	failed  bool
}

// Writer returns a Coder that appends to buf.
func Writer(buf []byte) Coder { return Coder{buf: buf} }

// Reader returns a Coder that reads data, which must not change afterwards.
func Reader(data []byte) Coder { return Coder{buf: data, end: len(data), reading: true} }

// Reading reports whether c reads rather than writes.
func (c *Coder) Reading() bool { return c.reading }

// Written returns the buffer with all that was appended to it.
func (c *Coder) Written() []byte { return c.buf }

// Offset returns how many bytes have been read.
func (c *Coder) Offset() int { return c.pos }

// More reports whether the current record has unread bytes.
func (c *Coder) More() bool { return !c.failed && c.pos < c.end }

// Fail marks the input as malformed.
func (c *Coder) Fail() { c.failed = true }

// Err returns ErrMalformed if a read failed.
func (c *Coder) Err() error {
	if c.failed {
		return ErrMalformed
	}
	return nil
}

// Uint codes an unsigned number as a varint. Reading one that T cannot hold fails.
func Uint[T ~uint8 | ~uint16 | ~uint32 | ~uint64](c *Coder, v *T) {
	if !c.reading {
		c.buf = binary.AppendUvarint(c.buf, uint64(*v))
		return
	}
	read := c.readUint()
	if *v = T(read); uint64(*v) != read {
		c.failed, *v = true, 0
	}
}

// Int codes a signed number as a zigzag varint.
func Int[T ~int | ~int64](c *Coder, v *T) {
	if c.reading {
		zigzag := c.readUint()
		*v = T(int64(zigzag>>1) ^ -int64(zigzag&1))
	} else {
		c.buf = binary.AppendVarint(c.buf, int64(*v))
	}
}

// Bool codes a flag as one byte.
func Bool(c *Coder, v *bool) {
	switch {
	case c.reading:
		*v = c.readUint() != 0
	case *v:
		c.buf = append(c.buf, 1)
	default:
		c.buf = append(c.buf, 0)
	}
}

// Bytes codes a length and that many bytes. What it reads shares memory with the input.
func Bytes[T ~[]byte](c *Coder, v *T) {
	if c.reading {
		*v = c.take(c.readUint())
	} else {
		c.buf = append(binary.AppendUvarint(c.buf, uint64(len(*v))), *v...)
	}
}

// String codes a length and that many bytes. What it reads is a copy.
func String[T ~string](c *Coder, v *T) {
	if c.reading {
		*v = T(c.take(c.readUint()))
	} else {
		c.buf = append(binary.AppendUvarint(c.buf, uint64(len(*v))), *v...)
	}
}

// View is String without the copy: keeping what it reads keeps the whole input in memory.
func View(c *Coder, v *string) {
	if !c.reading {
		String(c, v)
		return
	}
	text := c.take(c.readUint())
	*v = unsafe.String(unsafe.SliceData(text), len(text))
}

// Count codes the length of a list whose items take at least one byte each.
func Count(c *Coder, n *int) {
	count := uint64(*n)
	Uint(c, &count)
	if c.reading && count > uint64(c.end-c.pos) {
		c.failed, count = true, 0
	}
	*n = int(count)
}

// List codes a slice, with a function that codes one item.
func List[S ~[]T, T any](c *Coder, list *S, code func(*Coder, *T)) {
	n := len(*list)
	Count(c, &n)
	if c.reading {
		*list = append((*list)[:0], make(S, n)...)
	}
	for i := range *list {
		code(c, &(*list)[i])
	}
}

// A Record is a run of fields with its length in front, so that a reader skips the fields that it does not know.
type Record struct{ mark int }

// Begin starts a record, which End finishes.
func (c *Coder) Begin() Record {
	if !c.reading {
		c.buf = append(c.buf, 0)
		return Record{len(c.buf)}
	}
	outer := Record{c.end}
	if size := c.readUint(); size <= uint64(c.end-c.pos) {
		c.end = c.pos + int(size)
	} else {
		c.failed = true
	}
	return outer
}

// End finishes a record.
func (c *Coder) End(r Record) {
	if c.reading {
		c.pos, c.end = c.end, r.mark
		return
	}
	// Begin left one byte for the length. A longer one shifts the record along.
	var length [binary.MaxVarintLen64]byte
	size := len(c.buf) - r.mark
	n := binary.PutUvarint(length[:], uint64(size))
	if n > 1 {
		c.buf = append(c.buf, length[1:n]...)
		copy(c.buf[r.mark+n-1:], c.buf[r.mark:r.mark+size])
	}
	copy(c.buf[r.mark-1:], length[:n])
}

func (c *Coder) readUint() uint64 {
	if !c.More() {
		return 0
	}
	if first := c.buf[c.pos]; first < 0x80 {
		c.pos++
		return uint64(first)
	}
	v, n := binary.Uvarint(c.buf[c.pos:c.end])
	if n <= 0 {
		c.failed = true
		return 0
	}
	c.pos += n
	return v
}

func (c *Coder) take(n uint64) []byte {
	if n > uint64(c.end-c.pos) {
		c.failed = true
	}
	if c.failed || n == 0 {
		return nil
	}
	start := c.pos
	c.pos += int(n)
	return c.buf[start:c.pos:c.pos]
}
