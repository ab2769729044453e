package disktest

import (
	"io"
	"io/fs"
	"slices"
)

// A write puts data at offset. One that resizes instead ends the file there.
type write struct {
	offset  int
	data    []byte
	resizes bool
}

func (w write) apply(data []byte) []byte {
	if missing := w.offset + len(w.data) - len(data); missing > 0 {
		data = append(data, make([]byte, missing)...)
	}
	if w.resizes {
		return data[:w.offset]
	}
	copy(data[w.offset:], w.data)
	return data
}

type file struct {
	fs     *FS
	node   *node
	path   string
	closed bool
}

func (f *FS) open(path string) *file {
	f.openFiles++
	return &file{fs: f, node: f.find(path), path: path}
}

func (f *file) do(op Op, call func(*node)) error {
	return f.fs.do(op, f.path, func() error {
		if f.closed {
			return fs.ErrClosed
		}
		call(f.node)
		return nil
	})
}

func (f *file) write(op Op, w write) error {
	return f.do(op, func(n *node) { n.data, n.writes = w.apply(n.data), append(n.writes, w) })
}

func (f *file) ReadAt(buf []byte, offset int64) (count int, err error) {
	err = f.do(Read, func(n *node) { count = copy(buf, n.data[min(int(offset), len(n.data)):]) })
	if err == nil && count < len(buf) {
		err = io.EOF
	}
	return count, err
}

func (f *file) WriteAt(buf []byte, offset int64) (int, error) {
	if err := f.write(Write, write{offset: int(offset), data: slices.Clone(buf)}); err != nil {
		return 0, err
	}
	return len(buf), nil
}

func (f *file) Allocate(size int64) error { return f.Truncate(size) }

func (f *file) Truncate(size int64) error {
	return f.write(Resize, write{offset: int(size), resizes: true})
}

func (f *file) Sync() error {
	return f.do(Sync, func(n *node) {
		for _, w := range n.writes {
			n.syncedData = w.apply(n.syncedData)
		}
		n.writes = nil
	})
}

func (f *file) Size() (size int64, err error) {
	err = f.do(Read, func(n *node) { size = int64(len(n.data)) })
	return size, err
}

func (*file) Evict(int64, int64) {}

func (f *file) Close() error {
	f.fs.mu.Lock()
	defer f.fs.mu.Unlock()
	if f.closed {
		return fs.ErrClosed
	}
	f.closed = true
	f.fs.openFiles--
	return nil
}

// An appender's sync covers its own write and no other, as on Linux.
type appender struct {
	*file
	offset int
}

func (a *appender) Append(parts ...[]byte) error {
	w := write{offset: a.offset, data: slices.Concat(parts...)}
	if err := a.write(Write, w); err != nil {
		return err
	}
	a.offset += len(w.data)
	return a.do(Sync, func(n *node) { n.syncedData = w.apply(n.syncedData) })
}
