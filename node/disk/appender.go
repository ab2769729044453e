package disk

import "io"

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

const (
	// BlockBytes is the most to which an append is padded.
	BlockBytes = 4096
	// bufferBytes is the most for one write. Only outsize messages, and followers that catch up, take more than one.
	bufferBytes = 4 << 20
)

type appender struct {
	write      func(blocks []byte, offset int64) error
	close      func() error
	blockBytes int

	buf    []byte
	filled int
	offset int64 // Where in the file buf starts.
}

// AppendTo is FS.Append by way of Open, WriteAt and Sync.
func AppendTo(files FS, path string, offset int64) (Appender, error) {
	file, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	write := func(data []byte, offset int64) error {
		if _, err := file.WriteAt(data, offset); err != nil {
			return err
		}
		return file.Sync()
	}
	return &appender{write: write, close: file.Close, blockBytes: 1, buf: make([]byte, bufferBytes), offset: offset}, nil
}

func (a *appender) Append(parts ...[]byte) error {
	for _, part := range parts {
		for len(part) > 0 {
			if a.filled == len(a.buf) {
				if err := a.flush(); err != nil {
					return err
				}
			}
			n := copy(a.buf[a.filled:], part)
			a.filled, part = a.filled+n, part[n:]
		}
	}
	return a.flush()
}

// flush keeps the start of a block that is not full, which the next write repeats.
func (a *appender) flush() error {
	begun, padded := a.filled%a.blockBytes, (a.filled+a.blockBytes-1)/a.blockBytes*a.blockBytes
	clear(a.buf[a.filled:padded])
	if err := a.write(a.buf[:padded], a.offset); err != nil {
		return err
	}
	a.offset += int64(a.filled - begun)
	a.filled = copy(a.buf, a.buf[a.filled-begun:a.filled])
	return nil
}

func (a *appender) Close() error { return a.close() }
