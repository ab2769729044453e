package peer

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"time"

	"github.com/ferrymq/ferry/wire"
)

// A frame is its kind, the sizes of its head and tail, a head of coded fields, and a tail of bulk bytes.
const (
	frameHeaderBytes = 9
	maxHeadBytes     = 64 << 20 // The largest has an entry's messages, for a repair.
	maxTailBytes     = 1 << 30  // Far above the largest entries.
	socketBuffer     = 256 << 10
)

// A head is the coded part of a frame.
type head func(*wire.Coder)

type frame struct {
	kind       kind
	head, tail []byte
}

func (f frame) decode(h head) error {
	c := wire.Reader(f.head)
	h(&c)
	return c.Err()
}

// A conn carries frames over TLS. One goroutine uses it at a time.
type conn struct {
	socket  *bufferedSocket
	tls     *tls.Conn
	unhook  func() bool
	scratch []byte
	batch   []byte // The tail of the last forwarded frame, for reuse.
}

// bufferedSocket lies under TLS, which would otherwise make a system call for every 16 KiB.
// It has no buffers until the other end has proved itself.
type bufferedSocket struct {
	net.Conn
	in  *bufio.Reader
	out *bufio.Writer
}

func (s *bufferedSocket) Read(p []byte) (int, error) {
	if s.in == nil {
		return s.Conn.Read(p)
	}
	return s.in.Read(p)
}

func (s *bufferedSocket) Write(p []byte) (int, error) {
	if s.out == nil {
		return s.Conn.Write(p)
	}
	return s.out.Write(p)
}

// secure runs one side of the TLS handshake on a socket.
func secure(ctx context.Context, raw net.Conn, side func(net.Conn, *tls.Config) *tls.Conn, keys *Keys) (*conn, error) {
	c := &conn{socket: &bufferedSocket{Conn: raw}}
	c.tls = side(c.socket, keys.tls)
	if err := c.tls.HandshakeContext(ctx); err != nil {
		return nil, fmt.Errorf("%w (do both nodes have the same cluster secret?)", err)
	}
	c.socket.in, c.socket.out = bufio.NewReaderSize(raw, socketBuffer), bufio.NewWriterSize(raw, socketBuffer)
	return c, nil
}

// closeWith closes the connection when ctx ends, which also interrupts a read or write.
func (c *conn) closeWith(ctx context.Context) {
	c.unhook = context.AfterFunc(ctx, func() { _ = c.socket.Close() })
}

func (c *conn) close() {
	c.unhook()
	_ = c.socket.Close()
}

func (c *conn) expireIn(d time.Duration) { _ = c.socket.SetDeadline(time.Now().Add(d)) }

// write buffers a frame whose tail is the parts joined.
func (c *conn) write(k kind, h head, parts ...[]byte) error {
	coder := wire.Writer(append(c.scratch[:0], make([]byte, frameHeaderBytes)...))
	if h != nil {
		h(&coder)
	}
	c.scratch = coder.Written()
	tailBytes := 0
	for _, part := range parts {
		tailBytes += len(part)
	}
	if tailBytes > maxTailBytes {
		return fmt.Errorf("a frame of %d bytes is over the link's limit of %d", tailBytes, maxTailBytes)
	}
	c.scratch[0] = byte(k)
	binary.BigEndian.PutUint32(c.scratch[1:], uint32(len(c.scratch)-frameHeaderBytes))
	binary.BigEndian.PutUint32(c.scratch[5:], uint32(tailBytes))
	_, err := c.tls.Write(c.scratch)
	for i := 0; i < len(parts) && err == nil; i++ {
		_, err = c.tls.Write(parts[i])
	}
	return err
}

func (c *conn) flush() error { return c.socket.out.Flush() }

// send writes one frame and flushes it.
func (c *conn) send(k kind, h head, parts ...[]byte) error {
	if err := c.write(k, h, parts...); err != nil {
		return err
	}
	return c.flush()
}

// read returns the next frame. A forwarded batch is valid until the next read; any other frame may be kept.
func (c *conn) read() (frame, error) { return readFrame(c.tls, &c.batch) }

func readFrame(r io.Reader, batch *[]byte) (frame, error) {
	var header [frameHeaderBytes]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return frame{}, err
	}
	k, headBytes, tailBytes := kind(header[0]), binary.BigEndian.Uint32(header[1:]), binary.BigEndian.Uint32(header[5:])
	if headBytes > maxHeadBytes || tailBytes > maxTailBytes {
		return frame{}, fmt.Errorf("a frame of %d and %d bytes is over the link's limits", headBytes, tailBytes)
	}
	size := int(headBytes + tailBytes)
	var body []byte
	if k == kindForward && size <= 8*socketBuffer {
		*batch = slices.Grow((*batch)[:0], size)
		body = (*batch)[:size]
	} else {
		body = make([]byte, size)
	}
	_, err := io.ReadFull(r, body)
	return frame{k, body[:headBytes], body[headBytes:]}, err
}
