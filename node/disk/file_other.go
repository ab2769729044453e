//go:build !linux

package disk

func (f osFile) Allocate(size int64) error { return f.Truncate(size) }
