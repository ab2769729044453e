package disk

import (
	"io"
	"slices"
	"unsafe"
)

// An Appender writes to a file in order. It may put zeros in the rest of the last block that it reaches.
type Appender interface {
	// Append returns once the parts are durable. It need not make any other write to the file so.
	Append(parts ...[]byte) error
	io.Closer
}

// Caching says whether appended bytes are worth a place in the system's cache.
type Caching bool

// Filling the cache costs about as much as all the rest of a large write, and pushes out what others keep there.
const (
	Cached   Caching = true
	Uncached Caching = false
)

// maxKeptBuffer is above all but the appends of outsize messages.
const maxKeptBuffer = 6 << 20

type appender struct {
	io.Closer
	write      func(blocks []byte, offset int64) error
	blockBytes int

	buf    []byte // It starts with what has been written of the last block.
	offset int64  // Of that block.
}

// AppendTo is FS.Append by way of Open, WriteAt and Sync.
func AppendTo(files FS, path string, offset int64) (Appender, error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	return &appender{Closer: file, blockBytes: 1, offset: offset, write: func(data []byte, offset int64) error {
		if _, err := file.WriteAt(data, offset); err != nil {
			return err
		}
		return file.Sync()
	}}, nil
}

func (a *appender) Append(parts ...[]byte) error {
	size := len(a.buf)
	for _, part := range parts {
		size += len(part)
	}
	buf, padded := a.buf, (size+a.blockBytes-1)/a.blockBytes*a.blockBytes
	if cap(buf) < padded {
		buf = append(aligned(padded+padded/4, a.blockBytes), buf...)
	}
	for _, part := range parts {
		buf = append(buf, part...)
	}
	clear(buf[size:padded])
	if err := a.write(buf[:padded], a.offset); err != nil {
		return err
	}
	whole := size - size%a.blockBytes
	if cap(buf) <= maxKeptBuffer {
		a.buf = buf
	}
	a.buf, a.offset = append(a.buf[:0], buf[whole:]...), a.offset+int64(whole)
	return nil
}

// aligned returns an empty buffer with room for size bytes, at an address that is a multiple of blockBytes.
func aligned(size, blockBytes int) []byte {
	buf := slices.Grow([]byte{}, size+blockBytes)
	skip := int(-uintptr(unsafe.Pointer(unsafe.SliceData(buf))) % uintptr(blockBytes))
	return buf[skip:skip]
}
