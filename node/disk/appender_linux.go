package disk

import (
	"errors"
	"os"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
)

// Append implements FS.
func (OS) Append(path string, offset int64, caching Caching) (Appender, error) {
	file, blockBytes, err := openDurable(path, caching)
	if err != nil {
		return nil, err
	}
	memory, err := takeMapping()
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	begun := offset % int64(blockBytes)
	a := &appender{blockBytes: blockBytes, buf: memory.bytes, filled: int(begun), offset: offset - begun}
	a.write = func(blocks []byte, offset int64) error {
		_, err := file.WriteAt(blocks, offset)
		return err
	}
	a.close = sync.OnceValue(func() error {
		a.buf = nil
		mappings.Put(memory)
		return file.Close()
	})
	if n, err := file.ReadAt(a.buf[:blockBytes], a.offset); n < a.filled {
		return nil, errors.Join(err, a.Close())
	}
	return a, nil
}

// openDurable uses O_DSYNC, with which a write waits for its own blocks and for no others of the file.
func openDurable(path string, caching Caching) (file *os.File, blockBytes int, err error) {
	flags, blockBytes := os.O_RDWR|unix.O_DSYNC, 1
	if caching == Uncached && takesDirectWrites(path) {
		flags, blockBytes = flags|unix.O_DIRECT, BlockBytes
	}
	file, err = os.OpenFile(path, flags, 0)
	return file, blockBytes, err
}

// takesDirectWrites is true only where the file system says so, as ext4 and XFS do from Linux 6.1 on.
func takesDirectWrites(path string) bool {
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_DIOALIGN, &stat) == nil && stat.Mask&unix.STATX_DIOALIGN != 0 &&
		stat.Dio_offset_align > 0 && max(stat.Dio_offset_align, stat.Dio_mem_align) <= BlockBytes
}

// A mapping is aligned, as a direct write needs. In huge pages, it also has a large one take half as long.
type mapping struct{ bytes []byte }

// mappings passes one from each appender to the next, since finding huge pages can take a while.
var mappings sync.Pool

func takeMapping() (*mapping, error) {
	if kept, found := mappings.Get().(*mapping); found {
		return kept, nil
	}
	bytes, err := unix.Mmap(-1, 0, bufferBytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	if err != nil {
		return nil, os.NewSyscallError("mmap", err)
	}
	_ = unix.Madvise(bytes, unix.MADV_HUGEPAGE) // Small pages will do.
	made := &mapping{bytes}
	runtime.AddCleanup(made, func(bytes []byte) { _ = unix.Munmap(bytes) }, bytes)
	return made, nil
}
