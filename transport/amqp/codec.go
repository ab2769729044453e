package amqp

import (
	"encoding/binary"
	"math"
	"unsafe"
)

// A decoder reads a frame's fields. After a fault it gives zeros, so that the fault need be checked only once.
type decoder struct {
	rest []byte
	err  error
	// borrow has strings share the frame's memory. Nothing that is read may then outlast the frame.
	borrow bool
}

var errTruncated = fault(frameError, "a frame ends before its fields do; check the client library")

func (d *decoder) fail(err error) {
	if d.rest = nil; d.err == nil {
		d.err = err
	}
}

func (d *decoder) bytes(n uint32) []byte {
	if uint64(n) > uint64(len(d.rest)) {
		d.fail(errTruncated)
		return nil
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) number(size uint32) (n uint64) {
	for _, b := range d.bytes(size) {
		n = n<<8 | uint64(b)
	}
	return n
}

func (d *decoder) octet() byte      { return byte(d.number(1)) }
func (d *decoder) short() uint16    { return uint16(d.number(2)) }
func (d *decoder) long() uint32     { return uint32(d.number(4)) }
func (d *decoder) longLong() uint64 { return d.number(8) }

func (d *decoder) shortString() string { return d.text(uint32(d.octet())) }
func (d *decoder) longString() string  { return d.text(d.long()) }

func (d *decoder) text(n uint32) string {
	text := d.bytes(n)
	if d.borrow {
		return unsafe.String(unsafe.SliceData(text), len(text))
	}
	return string(text)
}

// bits reads one octet of flags, the lowest first. A nil flag is skipped.
func (d *decoder) bits(flags ...*bool) {
	octet := d.octet()
	for i, flag := range flags {
		if flag != nil {
			*flag = octet>>i&1 != 0
		}
	}
}

// An encoder appends frames to a buffer.
type encoder struct{ buf []byte }

func (e *encoder) octet(n byte)      { e.buf = append(e.buf, n) }
func (e *encoder) short(n uint16)    { e.buf = binary.BigEndian.AppendUint16(e.buf, n) }
func (e *encoder) long(n uint32)     { e.buf = binary.BigEndian.AppendUint32(e.buf, n) }
func (e *encoder) longLong(n uint64) { e.buf = binary.BigEndian.AppendUint64(e.buf, n) }

// count writes a number of messages or consumers.
func (e *encoder) count(n uint64) { e.long(uint32(min(n, math.MaxUint32))) }

func (e *encoder) bit(flag bool) {
	if flag {
		e.octet(1)
	} else {
		e.octet(0)
	}
}

// shortString needs text of at most 255 bytes.
func (e *encoder) shortString(text string) { e.buf = append(append(e.buf, byte(len(text))), text...) }

func (e *encoder) longString(text string) {
	e.long(uint32(len(text)))
	e.buf = append(e.buf, text...)
}

// beginSized leaves room for the size of what follows, which endSized fills in.
func (e *encoder) beginSized() (mark int) {
	e.long(0)
	return len(e.buf)
}

func (e *encoder) endSized(mark int) {
	binary.BigEndian.PutUint32(e.buf[mark-4:], uint32(len(e.buf)-mark))
}
