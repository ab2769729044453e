package rocketmq

import (
	"bufio"
	"encoding/binary"
	"io"
	"slices"
	"unsafe"

	"github.com/ferrymq/ferry/internal/bufpool"
	"github.com/ferrymq/ferry/internal/room"
)

const (
	// maxFrameBytes is the most that Java's client reads or writes.
	maxFrameBytes = 16 << 20
	// maxHeaderBytes leaves room for the longest properties and the longest filter, with every byte escaped.
	maxHeaderBytes = 2 << 20
	maxFields      = 64
	readBuffer     = 64 << 10

	jsonEncoding   = 0
	binaryEncoding = 1
	goLanguage     = 9

	responseFlag = 1
	onewayFlag   = 2
)

var buffers bufpool.Pool

// A frameReader holds only what has arrived, whatever size a frame announces.
type frameReader struct {
	source   *bufio.Reader
	large    *[]byte     // The last frame, if it did not fit the source's buffer.
	lease    *room.Lease // For that, or for its inflated body.
	unproven bool        // It was taken before the client was let in.
	borrow   func(size int) (*room.Lease, error)
}

// next returns a frame without its length. It is valid, and may be changed, until the next call.
func (r *frameReader) next() ([]byte, error) {
	if r.large != nil {
		buffers.Put(r.large)
	}
	r.lease.Release()
	r.large, r.lease = nil, nil
	prefix, err := r.source.Peek(4)
	if err != nil {
		return nil, err
	}
	size := int(binary.BigEndian.Uint32(prefix))
	if size < 4 || size > maxFrameBytes {
		return nil, malformed("it has %d bytes and the limit is %d; this port takes RocketMQ's remoting protocol, without TLS", size, maxFrameBytes)
	}
	_, _ = r.source.Discard(len(prefix)) // They are buffered.
	if size <= r.source.Size() {
		frame, err := r.source.Peek(size)
		_, _ = r.source.Discard(len(frame))
		return frame, err
	}
	if r.lease, err = r.borrow(size); err != nil {
		return nil, err
	}
	r.large = buffers.Get(0)
	for have := 0; have < size && err == nil; have = len(*r.large) {
		r.lease.AwaitClient()
		want := min(size, max(4*have, 4*readBuffer))
		*r.large = slices.Grow(*r.large, want-have)[:want]
		_, err = io.ReadFull(r.source, (*r.large)[have:])
	}
	r.lease.AwaitClient()
	return *r.large, err
}

// decode reads a frame into r, which then shares its memory.
func (r *request) decode(frame []byte) error {
	*r = request{fields: r.fields[:0]}
	encoding, size := frame[0], int(binary.BigEndian.Uint32(frame)&0xFFFFFF)
	if size > min(len(frame)-4, maxHeaderBytes) {
		return malformed("its header has %d bytes, which is more than the frame or the limit of %d", size, maxHeaderBytes)
	}
	header := frame[4 : 4+size]
	r.body, r.size = frame[4+size:], len(frame)
	switch encoding {
	case jsonEncoding:
		return r.decodeJSON(header)
	case binaryEncoding:
		return r.decodeBinary(header)
	}
	return malformed("its header has the unknown encoding %d", encoding)
}

func (r *request) decodeBinary(header []byte) error {
	d := decoder{rest: header}
	r.binary, r.code = true, requestCode(int16(d.short()))
	r.fromGo, r.version, r.opaque = d.octet() == goLanguage, int32(d.short()), int32(d.long())
	r.setFlags(int64(d.long()))
	d.take(d.long()) // The remark.
	fields := decoder{rest: d.take(d.long())}
	for len(fields.rest) > 0 && len(r.fields) < maxFields {
		name := view(fields.take(uint32(fields.short())))
		r.fields = append(r.fields, field{name, view(fields.take(fields.long()))})
	}
	if d.failed || fields.failed || len(fields.rest) > 0 {
		return malformed("its binary header is cut short, or has over %d fields", maxFields)
	}
	return nil
}

func (r *request) setFlags(flags int64) {
	r.isResponse, r.oneway = flags&responseFlag != 0, flags&onewayFlag != 0
}

// A decoder reads big-endian numbers. Past the end it fails, and gives zeros.
type decoder struct {
	rest   []byte
	failed bool
}

func (d *decoder) take(n uint32) (taken []byte) {
	if uint64(n) > uint64(len(d.rest)) {
		d.rest, d.failed = nil, true
		return nil
	}
	taken, d.rest = d.rest[:n], d.rest[n:]
	return taken
}

func (d *decoder) number(bytes uint32) (n uint32) {
	for _, b := range d.take(bytes) {
		n = n<<8 | uint32(b)
	}
	return n
}

func (d *decoder) octet() uint8  { return uint8(d.number(1)) }
func (d *decoder) short() uint16 { return uint16(d.number(2)) }
func (d *decoder) long() uint32  { return d.number(4) }

// view returns text that shares memory with the bytes.
func view(bytes []byte) string { return unsafe.String(unsafe.SliceData(bytes), len(bytes)) }

// bytesOf returns bytes that share memory with the text, and must not be changed.
func bytesOf(text string) []byte { return unsafe.Slice(unsafe.StringData(text), len(text)) }
