package amqp

import (
	"encoding/binary"
	"io"

	"github.com/ferrymq/ferry/internal/room"
	"github.com/ferrymq/ferry/node"
)

type frameType byte

const (
	methodFrame    frameType = 1
	headerFrame    frameType = 2
	bodyFrame      frameType = 3
	heartbeatFrame frameType = 8

	frameEnd       = 0xCE
	framePrefix    = 7 // The type, the channel and the size.
	frameOverhead  = framePrefix + 1
	protocolHeader = "AMQP\x00\x00\x09\x01"
)

// A frame's payload is valid until the next is read.
type frame struct {
	kind    frameType
	channel uint16
	payload []byte
}

// A frameReader's buffer follows the traffic, so that an idle connection costs little and a busy one few system calls.
type frameReader struct {
	source     io.Reader
	beforeWait func() error // Called when all that had arrived is used up.
	maxPayload int

	buf        []byte
	start, end int
	smallReads int

	room  *room.Room
	lease *room.Lease // For a buffer of paid bytes, and the batches that come of it.
	paid  int
}

const (
	minReadBuffer = 4 << 10
	maxReadBuffer = 256 << 10
	// shrinkAfter is how many reads in a row must fit the smallest buffer before it goes back to that.
	shrinkAfter = 64
)

func (r *frameReader) next() (frame, error) {
	prefix, err := r.peek(framePrefix)
	if err != nil {
		return frame{}, err
	}
	f := frame{kind: frameType(prefix[0]), channel: binary.BigEndian.Uint16(prefix[1:])}
	size := binary.BigEndian.Uint32(prefix[3:])
	if uint64(size) > uint64(r.maxPayload) {
		return f, fault(frameError, "a frame has %d bytes and the limit is %d; keep to the frame size that was agreed", size, r.maxPayload)
	}
	whole, err := r.take(int(size) + frameOverhead)
	if err != nil {
		return f, err
	}
	if whole[len(whole)-1] != frameEnd {
		return f, fault(frameError, "a frame does not end where its size says; check that no two threads write to the socket at once")
	}
	f.payload = whole[framePrefix : len(whole)-1]
	return f, nil
}

func (r *frameReader) take(n int) ([]byte, error) {
	data, err := r.peek(n)
	r.start += len(data)
	return data, err
}

func (r *frameReader) peek(n int) ([]byte, error) {
	for r.end-r.start < n {
		if err := r.beforeWait(); err != nil {
			return nil, err
		}
		r.makeRoom(n)
		read, err := r.source.Read(r.buf[r.end:])
		if r.end += read; err != nil && read == 0 {
			return nil, err
		}
		if r.smallReads++; r.end > minReadBuffer/2 {
			r.smallReads = 0
		}
	}
	return r.buf[r.start : r.start+n], nil
}

// makeRoom moves what is unread to the front of a buffer that can hold n bytes.
func (r *frameReader) makeRoom(n int) {
	size := len(r.buf)
	if r.end == size {
		size = min(2*size, maxReadBuffer)
	} else if r.smallReads >= shrinkAfter {
		size = 0
	}
	unread := r.buf[r.start:r.end]
	if size = max(r.afford(max(size, n)), n, minReadBuffer); size != len(r.buf) {
		r.buf = make([]byte, size)
	}
	r.start, r.end = 0, copy(r.buf, unread)
}

// afford returns as much of a buffer's size as the node can spare.
func (r *frameReader) afford(size int) int {
	if size <= node.OwnBytes {
		r.lease.Release()
		r.lease, r.paid = nil, 0
	} else if size > r.paid {
		if lease := r.room.Try(3 * size); lease != nil {
			r.lease.Release()
			r.lease, r.paid = lease, size
		}
	}
	return min(size, max(r.paid, node.OwnBytes))
}

// beginFrame starts a frame that endFrame finishes.
func (e *encoder) beginFrame(kind frameType, channel uint16) (mark int) {
	e.octet(byte(kind))
	e.short(channel)
	return e.beginSized()
}

func (e *encoder) endFrame(mark int) {
	e.endSized(mark)
	e.octet(frameEnd)
}

func (e *encoder) beginMethod(channel uint16, m method) (mark int) {
	mark = e.beginFrame(methodFrame, channel)
	e.long(uint32(m))
	return mark
}

// method writes a method frame. The function that writes its arguments may be nil.
func (e *encoder) method(channel uint16, m method, arguments func(*encoder)) {
	mark := e.beginMethod(channel, m)
	if arguments != nil {
		arguments(e)
	}
	e.endFrame(mark)
}

func (e *encoder) body(channel uint16, body []byte, frameMax int) {
	for len(body) > 0 {
		part := body[:min(len(body), frameMax-frameOverhead)]
		mark := e.beginFrame(bodyFrame, channel)
		e.buf, body = append(e.buf, part...), body[len(part):]
		e.endFrame(mark)
	}
}
