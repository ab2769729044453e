package disk

import (
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func (f osFile) Allocate(size int64) error {
	err := f.call("fallocate", func(fd int) error { return syscall.Fallocate(fd, 0, 0, size) })
	if errors.Is(err, errors.ErrUnsupported) {
		return f.Truncate(size) // Some network file systems cannot reserve space.
	}
	return err
}

// Sync leaves out the file's times, which would cost a journal commit on every write.
func (f osFile) Sync() error { return f.call("fdatasync", syscall.Fdatasync) }

func (f osFile) Evict(offset, size int64) {
	_ = unix.Fadvise(int(f.Fd()), offset, size, unix.FADV_DONTNEED)
}

func (f osFile) call(name string, call func(fd int) error) error {
	for {
		switch err := call(int(f.Fd())); {
		case err == nil:
			return nil
		case !errors.Is(err, syscall.EINTR):
			return &os.PathError{Op: name, Path: f.Name(), Err: err}
		}
	}
}
