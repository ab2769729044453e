//go:build !linux

package disk

func (f osFile) Allocate(size int64) error { return f.Truncate(size) }

func (osFile) Evict(int64, int64) {}
