//go:build !linux

package disk

func (f osFile) Allocate(size int64) error { return f.Truncate(size) }

func (osFile) Evict(int64, int64) {}

// Append implements FS.
func (OS) Append(path string, offset int64, _ Caching) (Appender, error) {
	return AppendTo(OS{}, path, offset)
}
