//go:build unix

package disk

import "golang.org/x/sys/unix"

// Space implements FS.
func (OS) Space(folder string) (free, total int64, err error) {
	var stat unix.Statfs_t
	err = unix.Statfs(folder, &stat)
	return bytesOf(stat.Bavail, stat.Bsize), bytesOf(stat.Blocks, stat.Bsize), err
}

// bytesOf takes whichever types the system has for these.
func bytesOf[Count int64 | uint64, Size int32 | uint32 | int64 | uint64](blocks Count, size Size) int64 {
	return int64(blocks) * int64(size)
}
