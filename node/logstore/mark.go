package logstore

import "github.com/ferrymq/ferry/node/disk"

// The end mark says how far the tail is durable, which keeps damage to its last writes from being taken for a torn one.
// It ends the file, in a block of its own, so that it is not lost with theirs.

// markRoom is the part of a segment that entries leave free: the mark, and a block before it unless the segment is tiny.
func markRoom(segmentBytes int64) int64 {
	return min(disk.BlockBytes, segmentBytes/16) + recordHeaderBytes
}

// markEnd does not wait for the disk.
func (t *tail) markEnd(segmentBytes int64) error {
	t.headers, t.markUnsynced = appendEndMark(t.headers[:0], t.salt, t.end), true
	_, err := t.file.WriteAt(t.headers, max(segmentBytes, t.end+markRoom(segmentBytes))-recordHeaderBytes)
	return err
}

// SyncMark makes the end mark durable, if it has moved. Appends go on meanwhile.
func (s *Store) SyncMark() error {
	s.writeMu.Lock()
	s.markMu.Lock()
	defer s.markMu.Unlock()
	file, due := s.tail.file, s.tail.markUnsynced && s.failed() == nil
	s.tail.markUnsynced = false
	s.writeMu.Unlock()
	if !due {
		return nil
	}
	return s.writeInTime(file.Sync)
}
