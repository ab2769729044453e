// Package backup writes and reads a cluster's whole state, messages included, as one stream.
//
// docs/storage.md describes the format.
package backup

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/ferrymq/ferry/fsm"
	"github.com/ferrymq/ferry/node/logstore"
	"github.com/ferrymq/ferry/wire"
)

// A backup is the magic and then frames: the header, the snapshot, chunks of its messages, and an empty one.
const (
	magic         = "FERRYBAK"
	formatVersion = 1
)

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errNoBackup = errors.New("this is not a Ferry backup; give a file from `ferry backup`, unpacked if it was compressed")
	errCutShort = errors.New("the backup is cut short; use a complete copy")
	errDamaged  = errors.New("the backup is damaged: part of it fails its checksum; use another copy")
)

// A Header says when a backup was taken.
type Header struct {
	Snapshot logstore.Position
	Taken    fsm.Time
}

func (h *Header) code(c *wire.Coder, format *uint32) {
	wire.Uint(c, format)
	wire.Uint(c, &h.Snapshot.Index)
	wire.Uint(c, &h.Snapshot.Term)
	wire.Int(c, &h.Taken)
}

// Write writes a backup of a snapshot, which has so many bytes, and of the messages that it refers to.
func Write(w io.Writer, header Header, snapshot io.WriterTo, snapshotBytes int64, messages *logstore.Export) error {
	c := wire.Writer(nil)
	header.code(&c, new(uint32(formatVersion)))
	out := bufio.NewWriter(w) // It keeps the first error.
	_, _ = out.WriteString(magic)
	err := errors.Join(writeFrame(out, c.Written()), streamFrame(out, snapshot, snapshotBytes))
	for after := uint64(0); err == nil; {
		var chunk []byte
		if chunk, after, err = messages.Next(after); errors.Is(err, io.EOF) {
			_ = writeFrame(out, nil)
			return out.Flush()
		} else if err == nil {
			err = writeFrame(out, chunk)
		}
	}
	return err
}

func writeFrame(out *bufio.Writer, data []byte) error {
	return streamFrame(out, bytes.NewReader(data), int64(len(data)))
}

// streamFrame writes a size, the data, and a checksum of both.
func streamFrame(out *bufio.Writer, data io.WriterTo, size int64) error {
	sum := crc32.New(castagnoli)
	both := io.MultiWriter(out, sum)
	_, _ = both.Write(le.AppendUint64(nil, uint64(size)))
	if n, err := data.WriteTo(both); err != nil {
		return err
	} else if n != size {
		return fmt.Errorf("a part of the backup has %d bytes, not %d", n, size)
	}
	_, err := out.Write(le.AppendUint32(nil, sum.Sum32()))
	return err
}

func frameChecksum(size, data []byte) []byte {
	return le.AppendUint32(nil, crc32.Update(crc32.Checksum(size, castagnoli), castagnoli, data))
}

// maxFrameBytes is far above any snapshot.
const maxFrameBytes = 1 << 36

type reader struct {
	in  io.Reader
	buf bytes.Buffer // It grows with what is there, whatever a damaged size says.
}

func (r *reader) header() (h Header, err error) {
	if start, err := r.take(int64(len(magic))); string(start) != magic && (err == nil || errors.Is(err, errCutShort)) {
		return h, errNoBackup
	} else if err != nil {
		return h, err
	}
	data, err := r.frame()
	if err != nil {
		return h, err
	}
	var format uint32
	c := wire.Reader(data)
	if h.code(&c, &format); format > formatVersion {
		return h, fmt.Errorf("the backup has format version %d, and this Ferry reads up to version %d; use the newer Ferry that wrote it", format, formatVersion)
	}
	return h, c.Err()
}

// frame returns data that lasts until the next call.
func (r *reader) frame() ([]byte, error) {
	size, err := r.take(8)
	if err != nil {
		return nil, err
	}
	if size = bytes.Clone(size); le.Uint64(size) > maxFrameBytes {
		return nil, errDamaged
	}
	rest, err := r.take(int64(le.Uint64(size)) + crc32.Size)
	if err != nil {
		return nil, err
	}
	data := rest[:len(rest)-crc32.Size]
	if !bytes.HasSuffix(rest, frameChecksum(size, data)) {
		return nil, errDamaged
	}
	return data, nil
}

func (r *reader) take(size int64) ([]byte, error) {
	r.buf.Reset()
	_, err := io.CopyN(&r.buf, r.in, size)
	if errors.Is(err, io.EOF) {
		err = errCutShort
	}
	return r.buf.Bytes(), err
}
