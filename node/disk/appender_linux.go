package disk

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const directBlockBytes = 4096

// Append implements FS. With O_DSYNC a write waits for its own blocks, and for no others of the file.
func (OS) Append(path string, offset int64, caching Caching) (Appender, error) {
	flags, blockBytes := os.O_RDWR|unix.O_DSYNC, 1
	if caching == Uncached && takesDirectWrites(path) {
		flags, blockBytes = flags|unix.O_DIRECT, directBlockBytes
	}
	file, err := os.OpenFile(path, flags, 0)
	if err != nil {
		return nil, err
	}
	begun := offset % int64(blockBytes)
	a := &appender{Closer: file, blockBytes: blockBytes, buf: aligned(blockBytes, blockBytes)[:begun], offset: offset - begun}
	a.write = func(blocks []byte, offset int64) error {
		_, err := file.WriteAt(blocks, offset)
		return err
	}
	if begun > 0 {
		if n, err := file.ReadAt(a.buf[:blockBytes], a.offset); n < len(a.buf) {
			return nil, errors.Join(err, file.Close())
		}
	}
	return a, nil
}

// takesDirectWrites is true only where the file system says so, as ext4 and XFS do from Linux 6.1 on.
func takesDirectWrites(path string) bool {
	var stat unix.Statx_t
	return unix.Statx(unix.AT_FDCWD, path, 0, unix.STATX_DIOALIGN, &stat) == nil && stat.Mask&unix.STATX_DIOALIGN != 0 &&
		stat.Dio_offset_align > 0 && max(stat.Dio_offset_align, stat.Dio_mem_align) <= directBlockBytes
}
